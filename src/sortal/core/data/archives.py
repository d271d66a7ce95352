"""Opening zip and tar archives, within limits."""

import lzma
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from functools import cache
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from sortal.core.errors import SortalError
from sortal.core.files import display_name
from sortal.core.workers import progress

MAX_UNPACKED_BYTES = 64 * 2**30
MAX_PACKING_RATIO = 200
MAX_TAR_HEADER_BYTES = 2**20
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_TRIAL_BYTES = 2**28


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVE_SUFFIXES) and os.path.isfile(path)  # noqa: PTH113


def open_archive(path: Path) -> zipfile.ZipFile:
    """A tar archive has no index to seek by, so it is copied once into a temporary zip archive."""
    if path.suffix.lower() != ".zip":
        return _open_zip(_tar_as_zip(path.absolute(), path.stat().st_mtime_ns))
    archive = _open_zip(path)
    _check_size(path, sum(info.file_size for info in archive.infolist()))
    for info in archive.infolist():
        _check_name(path, info.filename)
        if info.flag_bits & 1:
            raise SortalError(f"{path.name} needs a password. Unpack it and give the folder.")
    return archive


def member_parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(name.replace("\\", "/")).parts


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        # Archivers on macOS and Linux write UTF-8 names without saying so.
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError as error:
        raise SortalError(
            f"{path.name} has file names that are not UTF-8. Unpack it and give the folder."
        ) from error
    except (OSError, zipfile.BadZipFile, NotImplementedError) as error:
        raise SortalError(f"Cannot open {path} as a zip archive: {error}.") from error


def _check_size(path: Path, unpacked: int, how: str = "") -> None:
    if unpacked > 2**30 and unpacked > min(
        MAX_UNPACKED_BYTES, MAX_PACKING_RATIO * path.stat().st_size
    ):
        raise SortalError(
            f"{path.name} unpacks to {how}{unpacked / 2**30:,.0f} GB. The limit for an "
            f"archive is {MAX_UNPACKED_BYTES // 2**30} GB and {MAX_PACKING_RATIO} times its own "
            "size. If you trust it, unpack it and give the folder."
        )


def _check_name(path: Path, name: str) -> None:
    if name.startswith(("/", "\\")) or (".." in name and ".." in member_parts(name)):
        raise SortalError(
            f"{path.name} holds {name!r}, a path outside the archive. "
            "Paths in an archive must stay inside it; pack it again."
        )


class _BoundedHeader(tarfile.TarInfo):
    """tarfile reads a long name or an extended header whole, whatever size it declares."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_BoundedHeader":
        info = super().frombuf(buf, encoding, errors)
        if not info.isreg() and info.size > MAX_TAR_HEADER_BYTES:
            raise tarfile.TarError("a header is larger than the limit of 1 MB")
        return info


@cache
def _scratch() -> "tempfile.TemporaryDirectory[str]":
    """It is removed when Python exits."""
    return tempfile.TemporaryDirectory(prefix="sortal-", ignore_cleanup_errors=True)


@cache
def _tar_as_zip(path: Path, _version: int) -> Path:
    copy = Path(tempfile.mkdtemp(dir=_scratch().name), "members.zip")
    try:
        with (
            path.open("rb") as packed,
            tarfile.open(fileobj=packed, tarinfo=_BoundedHeader, encoding="utf-8") as tar,
            zipfile.ZipFile(copy, "w") as archive,
        ):
            _copy_members(tar, _checked_members(tar, path, packed), archive)
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        copy.unlink(missing_ok=True)
        cause = str(error).splitlines()[0].rstrip(":")
        raise SortalError(
            f"Cannot read {display_name(path)} as a tar archive ({cause}). "
            "Download it again, or unpack it and give the folder."
        ) from error
    return copy


def _checked_members(
    tar: tarfile.TarFile, path: Path, packed: BinaryIO
) -> dict[str, tarfile.TarInfo]:
    """All of them first, so that nothing is written for an archive that is refused."""
    members: dict[str, tarfile.TarInfo] = {}
    unpacked = 0
    for member in tar:
        name = "/".join(member_parts(member.name))
        if member.islnk():  # tar stores a file's second name as a link to its first.
            member = members.get("/".join(member_parts(member.linkname)), member)
        unpacked += member.size + tarfile.BLOCKSIZE
        _check_size(path, unpacked, "at least ")
        # The whole size is known only at the end, so a start that is packed too tightly counts.
        if member.offset > max(_TRIAL_BYTES, MAX_PACKING_RATIO * packed.tell()):
            _check_size(path, member.offset * path.stat().st_size // packed.tell(), "about ")
        _check_name(path, name)
        if name and not member.isdir():
            members[name] = member
    return members


def _copy_members(
    tar: tarfile.TarFile, members: dict[str, tarfile.TarInfo], archive: zipfile.ZipFile
) -> None:
    """Only ever forwards: to go back, a compressed stream starts again from its beginning."""
    in_order = sorted(members.items(), key=lambda named: named[1].offset)
    first_names: dict[int, str] = {}
    for name, member in progress(in_order, "Unpacking", len(members)):
        name = display_name(name)
        if (first := first_names.setdefault(member.offset, name)) != name:
            archive.writestr(name, archive.read(first))
        elif member.isreg() and (content := tar.extractfile(member)):
            with archive.open(name, "w", force_zip64=True) as target:
                shutil.copyfileobj(content, target)
        else:  # A link is never followed. As an empty file, it is named among the unreadable.
            archive.writestr(name, b"")
