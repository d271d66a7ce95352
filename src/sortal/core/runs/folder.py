"""A run's folder: locked while in use, and changed whole or not at all."""

import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sortal.core.errors import SortalError
from sortal.core.files import (
    EARLIER,
    LOCK,
    OUTPUT_MARKER,
    locked,
    make_output_folder,
    not_ours,
    writing_to,
)
from sortal.core.model.model import MODEL_FILE
from sortal.core.runs.contents import EXPORT, RECORD, REPORT, contents_of
from sortal.core.runs.switch import Switch, copy_files, names_in
from sortal.core.workers import log

_SCORED = ("metrics.json", "predictions.csv", "findings.csv")
_FORESEEN = {
    "train": (MODEL_FILE, *_SCORED),
    "compare": _SCORED,
    "tune": _SCORED,
    "audit": ("findings.csv",),
    "evaluate": ("metrics.json",),
    "biometrics": ("metrics.json", "scores.csv"),
}
"""What a command is sure to write, so that a clash is refused before the long work."""
_LEAST_FREE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def switch(self) -> Switch:
        return Switch(self.path, [EXPORT], leading=[MODEL_FILE, REPORT, RECORD])

    @property
    def draft(self) -> Path:
        """Where the new files are written. All that lies here becomes the run."""
        return self.switch.new

    def replaceable(self, command: str | None, names: Iterable[str]) -> frozenset[str]:
        """The files of the run that is there. Refuses if `names` would take anything else."""
        there = contents_of(self.path)
        if there and command not in (None, *there.commands):
            raise SortalError(
                f"{self.path} holds a run of `sortal {there.commands[0]}`, which "
                f"`sortal {command}` does not replace. Choose another --out."
            )
        own = there.names if there else frozenset()
        for name in sorted({*names} - own):
            path = self.path / name
            if os.path.lexists(path):
                raise not_ours(path, "a part of a run")
            if path.parent != self.path:
                _require_folder(path.parent)
        if own:
            for name in (EARLIER, EXPORT) if any("/" in name for name in own) else (EARLIER,):
                _require_folder(self.path / name)
        return own

    def publish(self, command: str) -> None:
        """Keep the run that is there under earlier/, and put the draft in its place."""
        old = self.replaceable(command, names_in(self.draft))
        had_earlier = (self.path / EARLIER).exists()
        kept = self._keep_earlier(old) if old else None
        try:
            self.switch.turn(old)
        except (OSError, SortalError):
            self.switch.settle()
            if kept:  # The run is still in its place.
                shutil.rmtree(kept if had_earlier else kept.parent, ignore_errors=True)
            raise
        self.switch.settle()
        if kept:
            log.info("The earlier run is kept in %s.", kept)

    def _keep_earlier(self, names: Iterable[str]) -> Path:
        make_output_folder(self.path / EARLIER)
        kept = self.switch.stage / EARLIER
        copy_files(names, self.path, kept)
        places = (self.path / EARLIER / str(number) for number in itertools.count(1))
        return kept.rename(next(place for place in places if not os.path.lexists(place)))


def _require_folder(path: Path) -> None:
    if path.is_symlink() or (path.exists() and not path.is_dir()):
        raise SortalError(
            f"A run needs {path} as a plain folder. Move it away, or choose another --out."
        )


@contextmanager
def open_run_folder(out: str | os.PathLike[str], command: str | None = None) -> Iterator[RunFolder]:
    """Refuses now, before the long work, if the folder cannot take a run of `command`."""
    folder = RunFolder(Path(out).expanduser())
    with writing_to(folder.path):
        existed = folder.path.exists()
        if existed and not folder.path.is_dir():
            raise SortalError(f"{folder.path} is a file. Give --out a folder.")
        make_output_folder(folder.path)
        if shutil.disk_usage(folder.path).free < _LEAST_FREE_BYTES:
            raise SortalError(f"The disk that holds {folder.path} is full. Make room there.")
    with locked(folder.path):
        try:
            with writing_to(folder.path):
                folder.switch.settle()  # What a killed run left.
                folder.replaceable(command, [RECORD, REPORT, *_FORESEEN.get(command or "", ())])
                folder.draft.mkdir(parents=True)
            yield folder
        finally:
            with writing_to(folder.path):
                folder.switch.settle()
            if not existed and {p.name for p in folder.path.iterdir()} <= {OUTPUT_MARKER, LOCK}:
                shutil.rmtree(folder.path, ignore_errors=True)
