"""The gallery file: one SQLite database of templates, and what was learnt from them."""

import io
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sortal.core.errors import SortalError
from sortal.core.files import writing_to
from sortal.domains.identity.strangers import Strangers, learn
from sortal.domains.identity.whitening import Metric

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"SRTL")
_WAIT_SECONDS = 60
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE templates "
    "(picture BLOB PRIMARY KEY, person TEXT NOT NULL, features BLOB NOT NULL)",
    "CREATE INDEX by_person ON templates (person)",
)


class Store:
    """A gallery within one transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, name: str) -> Any:
        row = self._database.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        if row is None:
            return None
        return json.loads(row[0]) if isinstance(row[0], str) else np.load(io.BytesIO(row[0]))

    def put(self, name: str, value: Any) -> None:
        """Arrays are kept in NumPy's format, and all else as JSON."""
        packed = io.BytesIO()
        if isinstance(value, np.ndarray):
            np.save(packed, value)
        stored = packed.getvalue() or json.dumps(value)
        self._database.execute("REPLACE INTO facts VALUES (?, ?)", [name, stored])

    def people(self) -> list[str]:
        return [row[0] for row in self._database.execute("SELECT DISTINCT person FROM templates")]

    def pictures(self) -> set[bytes]:
        return {row[0] for row in self._database.execute("SELECT picture FROM templates")}

    def owner(self, picture: bytes) -> str | None:
        query = "SELECT person FROM templates WHERE picture = ?"
        return next((row[0] for row in self._database.execute(query, [picture])), None)

    def add(self, picture: bytes, person: str, features: np.ndarray) -> None:
        row = picture, person, features.astype("<f2").tobytes()
        self._database.execute("INSERT INTO templates VALUES (?, ?, ?)", row)

    def remove(self, person: str) -> int:
        return self._database.execute("DELETE FROM templates WHERE person = ?", [person]).rowcount

    def templates(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The people; and by person, each template's owner and features."""
        query = "SELECT COUNT(*), IFNULL(MAX(LENGTH(features)), 0) / 2 FROM templates"
        features = np.empty(self._database.execute(query).fetchone(), dtype=np.float16)
        owners = np.empty(len(features), dtype=int)
        numbers: dict[str, int] = {}
        rows = self._database.execute("SELECT person, features FROM templates ORDER BY person")
        for row, (person, stored) in enumerate(rows):
            owners[row] = numbers.setdefault(person, len(numbers))
            features[row] = np.frombuffer(stored, "<f2")
        return list(numbers), owners, features

    def refit(self) -> None:
        self._database.execute("DELETE FROM facts WHERE name LIKE '%.%'")
        people, owners, features = self.templates()
        for learnt in learn(features, owners) if people else ():
            for field, value in zip(fields(learnt), astuple(learnt), strict=True):
                self.put(f"{type(learnt).__name__.lower()}.{field.name}", value)

    def learnt(self) -> tuple[Metric, Strangers]:
        metric = Metric(*(self.get(f"metric.{field.name}") for field in fields(Metric)))
        return metric, Strangers(
            *(self.get(f"strangers.{field.name}") for field in fields(Strangers))
        )


@contextmanager
def open_store(path: Path, mode: Literal["read", "write", "create"]) -> Iterator[Store]:
    """Changes land together or not at all, and a second writer waits for the first."""
    if mode == "create" and not path.exists():
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
    if not path.is_file():
        raise SortalError(f"There is no gallery file {path}. Make one with `sortal enroll`.")
    try:
        with closing(
            sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)
        ) as database:
            database.execute("PRAGMA trusted_schema = OFF")
            database.execute("PRAGMA secure_delete = ON")  # Deleted bytes are overwritten.
            database.execute("BEGIN" if mode == "read" else "BEGIN IMMEDIATE")
            _check_format(database, path, may_create=mode == "create")
            yield Store(database)
            database.execute("COMMIT")
            if mode == "write":
                database.execute("VACUUM")  # Rebuilding leaves no stale copy in any page.
    except sqlite3.OperationalError as error:
        raise SortalError(f"Cannot use the gallery {path}: {error}. It was not changed.") from error
    except sqlite3.DatabaseError as error:
        raise SortalError(f"{path} is not a gallery, or is damaged ({error}).") from error


def _check_format(database: sqlite3.Connection, path: Path, *, may_create: bool) -> None:
    application, version, tables = (
        database.execute(query).fetchone()[0]
        for query in (
            "PRAGMA application_id",
            "PRAGMA user_version",
            "SELECT COUNT(*) FROM sqlite_master",
        )
    )
    if may_create and not (application or tables):
        path.chmod(0o600)
        for statement in _SCHEMA:
            database.execute(statement)
    elif application != APPLICATION_ID:
        raise SortalError(
            f"{path} is not a Sortal gallery. Give the file that `sortal enroll` made."
        )
    elif version > FORMAT_VERSION:
        raise SortalError(
            f"{path} has format version {version}, newer than this Sortal reads "
            f"({FORMAT_VERSION}). Upgrade Sortal."
        )
