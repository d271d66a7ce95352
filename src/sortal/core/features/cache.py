"""A bounded store of bytes by key. Losing it costs time and nothing else."""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from platformdirs import user_cache_path

from sortal.core.errors import SortalError
from sortal.core.workers import log

DEFAULT_GIGABYTES = 4.0
_FLUSH_SECONDS = 2.0
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = TRUNCATE;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, checksum INTEGER, value BLOB);
CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, time REAL, size INTEGER) WITHOUT ROWID;
"""


def cache_folder() -> Path:
    return Path(os.environ.get("SORTAL_CACHE") or user_cache_path("sortal")).expanduser()


def _size_limit() -> int:
    given = os.environ.get("SORTAL_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return int(float(given) * 2**30)
    except (ValueError, OverflowError) as error:
        raise SortalError(f"SORTAL_CACHE_GB is {given!r}; it must be a number.") from error


class Cache:
    """One SQLite file, shared by threads and processes. Least recently used entries go first."""

    def __init__(self, name: str) -> None:
        self._path = cache_folder() / f"{name}.sqlite"
        self._limit = _size_limit()
        self._lock = threading.RLock()
        self._unsaved: dict[bytes, bytes] = {}
        self._used: dict[bytes, int] = {}
        self._flushed = time.monotonic()
        self._rebuilt = False
        self._database: sqlite3.Connection | None = None
        self._open()

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """A cluster's worker uses its own cache of this name."""
        return Cache, (self._path.stem,)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Also on Ctrl-C, so that finished work is kept."""
        with self._lock:
            self._flush()
            self._close()

    def get(self, key: bytes) -> bytes | None:
        with self._lock, self._surviving_failure():
            if key in self._unsaved or self._database is None:
                return self._unsaved.get(key)
            query = "SELECT checksum, value FROM entries WHERE key = ?"
            checksum, value = self._database.execute(query, (key,)).fetchone() or (None, None)
            if isinstance(value, bytes) and checksum == zlib.crc32(value, zlib.crc32(key)):
                self._used[key] = len(value)
                return value
        return None

    def put(self, key: bytes, value: bytes) -> None:
        with self._lock:
            self._unsaved[key] = value
            self._used[key] = len(value)
            if time.monotonic() - self._flushed > _FLUSH_SECONDS:
                self._flush()

    def _open(self) -> None:
        with self._surviving_failure():
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            self._database = sqlite3.connect(self._path, timeout=30, check_same_thread=False)
            self._database.executescript(_SCHEMA)

    def _close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None

    def _flush(self) -> None:
        unsaved, used = self._unsaved, self._used
        self._unsaved, self._used, self._flushed = {}, {}, time.monotonic()
        if self._database is None or not used:
            return
        with self._surviving_failure(), self._database as database:
            database.executemany(
                "REPLACE INTO entries VALUES (?, ?, ?)",
                ((key, zlib.crc32(v, zlib.crc32(key)), v) for key, v in unsaved.items()),
            )
            now = time.time()
            database.executemany(
                "REPLACE INTO uses VALUES (?, ?, ?)", ((k, now, size) for k, size in used.items())
            )
            if self._path.stat().st_size + sum(map(len, unsaved.values())) > self._limit:
                _evict(database, keep_bytes=int(0.7 * self._limit))

    @contextmanager
    def _surviving_failure(self) -> Iterator[None]:
        """Rebuild a damaged file, once; after any other failure, go on without the cache."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self._close()
            is_damage = type(error) is sqlite3.DatabaseError or "no such" in str(error)
            if is_damage and not self._rebuilt:
                self._rebuilt = True
                with suppress(OSError):
                    self._path.unlink()
                self._open()
            else:
                log.info("The cache %s is not usable (%s); going on without.", self._path, error)


def _evict(database: sqlite3.Connection, keep_bytes: int) -> None:
    stale = database.execute(
        "SELECT key FROM (SELECT key, SUM(size) OVER (ORDER BY time DESC, key) AS newer FROM uses) "
        "WHERE newer > ?",
        (keep_bytes,),
    ).fetchall()
    database.executemany("DELETE FROM entries WHERE key = ?", stale)
    database.executemany("DELETE FROM uses WHERE key = ?", stale)
