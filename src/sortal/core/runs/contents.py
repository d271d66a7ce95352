"""Which files of a folder are a run's. Its run.json lists them; all others are the user's."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sortal.core.files import PAGE_START, Kind, starts_like

RECORD, REPORT, EXPORT = "run.json", "report.html", "export"

_BEFORE_LISTS = {
    "model.onnx": rb"(?s).{0,8}\x12\x06sortal",
    REPORT: PAGE_START.format(title="").encode(),
    "metrics.json": rb'\{\s*"format_version": \d+,\s*"(method|protocol|command)"',
    "predictions.csv": rb"\W*path\W+truth\W+label\W",
    "findings.csv": rb"\W*check\W+path\W+related\W",
    "scores.csv": rb"\W*round\W+path\W+truth\W",
}
_WITHOUT_RECORD = {
    "scores.csv": ("biometrics", "evaluate"),
    "model.onnx": ("evaluate", "train"),
    "findings.csv": ("audit",),
}
"""The first release wrote no run.json for some commands. The first of these files tells which."""
_FIXED_EXPORTS = ("folds.csv", "embeddings.npz", "methods.txt", "references.bib")
_TABLE_FORMS = (".csv", ".md", ".tex")
_CHART = Kind("a chart", starts_like(rb'<svg xmlns="[^"]+" viewBox="[^"]+" role="img" aria-label='))


@dataclass(frozen=True)
class RunContents:
    commands: tuple[str, ...]
    """That made it; more than one where the files do not tell."""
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


def contents_of(folder: Path) -> RunContents | None:
    """The run that is in the folder, if any."""
    record = read_record(folder)
    # Taken from the folder, so that no list can lead outside it.
    found = [path for path in (*folder.glob("*"), *folder.glob(f"{EXPORT}/*")) if path.is_file()]
    names = {path.relative_to(folder).as_posix() for path in found}
    if record and isinstance(listed := record.get("files"), dict):
        return RunContents((record["command"],), frozenset(names & {RECORD, *listed}))
    own = frozenset(name for name in names if _was_written(folder, name, names))
    if record:
        return RunContents((record["command"],), own | {RECORD})
    commands = next((found for name, found in _WITHOUT_RECORD.items() if name in own), None)
    return RunContents(commands, own) if commands and REPORT in own else None


def _was_written(folder: Path, name: str, names: set[str]) -> bool:
    """The first release kept no list, so its files are known by their names and how they start."""
    path = folder / name
    if path.parent == folder:
        start = _BEFORE_LISTS.get(name)
        return start is not None and Kind(name, starts_like(start)).includes(path)
    if f"{EXPORT}/methods.txt" not in names:  # Such a run exported nothing.
        return False
    forms = {f"{EXPORT}/{path.stem}{suffix}" for suffix in _TABLE_FORMS}
    return (
        path.name in _FIXED_EXPORTS or (name in forms and forms <= names) or _CHART.includes(path)
    )
