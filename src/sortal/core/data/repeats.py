"""Downloads that hold themselves again, as chest_xray/ does in chest_xray/chest_xray/."""

from collections import Counter, defaultdict
from pathlib import Path

from sortal.core.data.labels import part_named
from sortal.core.data.listing import FileEntry
from sortal.core.data.masks import names_masks
from sortal.core.data.sources import ZipMember

_DEEPEST = 4
_LEAST_SHARE = 0.9


def repeated_files(entries: list[FileEntry]) -> dict[str, str]:
    """Files in a folder that repeats the folders around it, by path and size; with the reason."""
    by_path = {entry.name.casefold(): entry for entry in reversed(entries)}
    held: Counter[tuple[str, ...]] = Counter()
    repeated = defaultdict(list)
    for entry in entries:
        parts = entry.name.casefold().split("/")
        # A folder must be left below: a class may well hold copies of loose files.
        for end in range(1, min(_DEEPEST, len(parts) - 2) + 1):
            held[entry.parts[:end]] += 1
            twins = (by_path.get("/".join(parts[:start] + parts[end:])) for start in range(end))
            if any(twin and _size(twin) == _size(entry) for twin in twins):
                repeated[entry.parts[:end]].append(entry.name)
    return {
        name: f"{'/'.join(folder)}/ repeats files that lie above it"
        for folder, names in repeated.items()
        if len(names) >= max(2, _LEAST_SHARE * held[folder])
        and not part_named(folder[-1])
        and not names_masks(folder[-1])
        for name in names
    }


def _size(entry: FileEntry) -> int | None:
    if isinstance(entry.source, ZipMember):
        return entry.source.info.file_size
    is_file = isinstance(entry.source, Path) and entry.source.is_file()
    return entry.source.stat().st_size if isinstance(entry.source, Path) and is_file else None
