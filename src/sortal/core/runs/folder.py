"""A run's folder: locked while in use, and changed only once every new file is complete."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sortal.core.errors import SortalError
from sortal.core.files import OUTPUT_MARKER, link_or_copy, locked, make_output_folder, writing_to
from sortal.core.workers import log

RUN_FILES = (
    "model.onnx",
    "metrics.json",
    "predictions.csv",
    "findings.csv",
    "report.html",
    "run.json",
)
_LEAST_FREE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def draft(self) -> Path:
        """Where the new files are written."""
        return self.path / ".draft"

    def publish(self) -> None:
        """Keep what is there under earlier/, then move the new files in."""
        new = sorted(
            file.relative_to(self.draft) for file in self.draft.rglob("*") if file.is_file()
        )
        if any((self.path / name).exists() for name in new):
            exported = [file.relative_to(self.path) for file in self.path.glob("export/*")]
            self._keep_earlier({*new, *exported, *map(Path, RUN_FILES)})
            # What the new run does not replace would otherwise pass for a part of it.
            for name in {*exported} - {*new} if (self.draft / "export").exists() else ():
                if (self.path / name).is_file():
                    (self.path / name).unlink()
        for name in new:
            with (self.draft / name).open("rb+") as stream:
                os.fsync(stream.fileno())
        for name in new:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.draft / name).replace(self.path / name)

    def _keep_earlier(self, names: set[Path]) -> None:
        make_output_folder(self.path / "earlier")
        kept = self.draft / ".earlier"
        for name in names:
            if (self.path / name).is_file():
                (kept / name).parent.mkdir(parents=True, exist_ok=True)
                link_or_copy(self.path / name, kept / name)
        places = (self.path / "earlier" / str(number) for number in itertools.count(1))
        place = kept.rename(next(place for place in places if not place.exists()))
        log.info("The earlier run is kept in %s.", place)


@contextmanager
def open_run_folder(out: str | os.PathLike[str]) -> Iterator[RunFolder]:
    """Refuses now, before the long work, if the folder cannot take a run."""
    folder = RunFolder(Path(out).expanduser())
    with writing_to(folder.path):
        existed = folder.path.exists()
        if existed and not folder.path.is_dir():
            raise SortalError(f"{folder.path} is a file. Give --out a folder.")
        make_output_folder(folder.path)
        if shutil.disk_usage(folder.path).free < _LEAST_FREE_BYTES:
            raise SortalError(f"The disk that holds {folder.path} is full. Make room there.")
    with locked(folder.path / ".lock", folder.path):
        try:
            with writing_to(folder.path):
                shutil.rmtree(folder.draft, ignore_errors=True)  # Left by a run that was killed.
                folder.draft.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder.draft, ignore_errors=True)
            if not existed and {p.name for p in folder.path.iterdir()} <= {OUTPUT_MARKER, ".lock"}:
                shutil.rmtree(folder.path, ignore_errors=True)
