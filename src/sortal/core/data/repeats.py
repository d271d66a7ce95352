"""Downloads that hold themselves again, as chest_xray/ does in chest_xray/chest_xray/."""

from collections import Counter, defaultdict
from pathlib import Path

from sortal.core.data.labels import part_named
from sortal.core.data.listing import FileEntry
from sortal.core.data.sources import ZipMember, read_bytes
from sortal.core.errors import UnreadableError

_DEEPEST = 4
_TRIED_FILES = 5
_LEAST_SHARE = 0.9


def repeated_files(entries: list[FileEntry]) -> dict[str, str]:
    """Files in a folder that repeats the folders around it, by path and size; with the reason."""
    by_path = {entry.name.casefold(): entry for entry in reversed(entries)}
    held: Counter[tuple[str, ...]] = Counter()
    repeated = defaultdict(list)
    for entry in entries:
        parts = entry.name.casefold().split("/")
        if (twin := by_path["/".join(parts)]) is not entry:  # The same path but for capitals.
            repeated[entry.parts[:-1]].append((entry, twin))
        held[entry.parts[:-1]] += 1
        # A folder must be left below: a class may well hold copies of loose files.
        for end in range(1, min(_DEEPEST, len(parts) - 2) + 1):
            held[entry.parts[:end]] += 1
            twins = (by_path.get("/".join(parts[:start] + parts[end:])) for start in range(end))
            if found := next(filter(None, twins), None):
                repeated[entry.parts[:end]].append((entry, found))
    return {
        entry.name: f"{'/'.join(folder)}/ repeats files that lie above or beside it"
        for folder, pairs in repeated.items()
        if len(pairs) >= max(2, _LEAST_SHARE * held[folder]) and _are_copies(folder, pairs)
        for entry, twin in pairs
        if _size(entry) == _size(twin)
    }


def _are_copies(folder: tuple[str, ...], pairs: list[tuple[FileEntry, FileEntry]]) -> bool:
    """A split that was copied out of the classes is no repeat."""
    if not folder or part_named(folder[-1]):
        return False
    try:
        tried = pairs[:: len(pairs) // _TRIED_FILES + 1]
        return all(read_bytes(one.source) == read_bytes(twin.source) for one, twin in tried)
    except UnreadableError:
        return False


def _size(entry: FileEntry) -> int | None:
    if isinstance(entry.source, ZipMember):
        return entry.source.info.file_size
    is_file = isinstance(entry.source, Path) and entry.source.is_file()
    return entry.source.stat().st_size if isinstance(entry.source, Path) and is_file else None
