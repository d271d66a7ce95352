"""Which files of a folder are a run's. Its run.json lists them; all others are the user's."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sortal.core.files import Kind, starts_like

RECORD, REPORT, EXPORT = "run.json", "report.html", "export"

_BEFORE_LISTS = {
    "model.onnx": rb"(?s).{0,8}\x12\x06sortal",
    "metrics.json": rb'\{\s*"format_version": 1,\s*"command"',
    "predictions.csv": rb"\W*path\W+truth\W+label\W",
    "findings.csv": rb"\W*check\W+path\W+related\W",
    "scores.csv": rb"\W*round\W+path\W+truth\W",
}
_FIXED_EXPORTS = ("folds.csv", "embeddings.npz", "methods.txt", "references.bib")
_TABLE_FORMS = (".csv", ".md", ".tex")
_CHART = Kind("a chart", starts_like(rb'<svg xmlns="[^"]+" viewBox="[^"]+" role="img" aria-label='))


@dataclass(frozen=True)
class Contents:
    command: str
    names: frozenset[str]
    """Of the run's files that are still there."""


def digests_of(folder: Path, names: list[str]) -> dict[str, str]:
    """The list for run.json. The digests tell a run from another that the same call made."""

    def digest(name: str) -> str:
        with (folder / name).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    return {name: digest(name) for name in sorted(names)}


def read_record(folder: Path) -> dict[str, Any] | None:
    """The folder's run.json, if Sortal wrote it."""
    if not (folder / RECORD).is_file():
        return None
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    keys = {"format_version", "command", "arguments", "in_memory"}
    return record if isinstance(record, dict) and keys <= record.keys() else None


def contents_of(folder: Path) -> Contents | None:
    if (record := read_record(folder)) is None:
        return None
    # Taken from the folder, so that no list can lead outside it.
    found = [path for path in (*folder.glob("*"), *folder.glob(f"{EXPORT}/*")) if path.is_file()]
    names = {path.relative_to(folder).as_posix() for path in found}
    if isinstance(listed := record.get("files"), dict):
        names &= {RECORD, *listed}
    else:
        names = {name for name in names if _was_written(folder, name, names)}
    return Contents(record["command"], frozenset(names))


def _was_written(folder: Path, name: str, names: set[str]) -> bool:
    """The first release kept no list, so its files are known by their names and how they start."""
    path = folder / name
    if path.parent == folder:
        if name in _BEFORE_LISTS:
            return Kind(name, starts_like(_BEFORE_LISTS[name])).includes(path)
        return name in (RECORD, REPORT)
    if f"{EXPORT}/methods.txt" not in names:  # Such a run exported nothing.
        return False
    forms = {f"{EXPORT}/{path.stem}{suffix}" for suffix in _TABLE_FORMS}
    return (
        path.name in _FIXED_EXPORTS or (name in forms and forms <= names) or _CHART.includes(path)
    )
