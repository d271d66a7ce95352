"""Opening data for labelling."""

import os
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

from sortal.api.run import data_options
from sortal.checks.audit import run_checks
from sortal.data.dataset import Example
from sortal.data.read import LABELS_FILE, local_path, read_dataset
from sortal.data.sources import Unavailable
from sortal.data.tiles import cut_dataset
from sortal.errors import SortalError, count
from sortal.files import PathLike, display_name
from sortal.labelling.decisions import Decisions
from sortal.labelling.session import Session
from sortal.learners.base import Workspace
from sortal.learners.probe import Probe
from sortal.workers import blas_threads, log


def table_for(data: PathLike, out: PathLike | None) -> Path:
    path = local_path(data)
    if not path.is_dir() and path.suffix.lower() in (".zip", ".npz"):
        raise SortalError("Labelling needs a folder or a table of paths. Unpack the archive.")
    return Path(out).expanduser() if out else (path if path.is_dir() else path.parent) / LABELS_FILE


def open_labelling(
    data: PathLike,
    table: Path,
    *,
    ignore_folders: bool = False,
    weights: PathLike | None = None,
    **options: Any,
) -> tuple[Session, Decisions]:
    """Labels that the data has already are the start, unless they are folders to be ignored."""
    chosen, path = data_options(options), local_path(data)
    root = path if path.is_dir() else path.parent
    # Sortal's own table lists only what has been labelled, and the rest is in its folder.
    dataset = read_dataset(root if path.name == LABELS_FILE else path, chosen, own_labels=False)
    if dataset.kind != "picture":
        raise SortalError("The labelling page is for pictures, and this data has signals.")
    examples = [_inside(one, root.resolve()) for one in dataset.examples]
    if ignore_folders:
        examples = [replace(one, labels=()) for one in examples]
    dataset = cut_dataset(replace(dataset, examples=examples), chosen)
    learner = Probe().prepare(dataset, Workspace(Path(weights) if weights else None))
    if unreadable := learner.survey.unreadable:
        example, cause = unreadable[0]
        log.warning(
            "Left out %s, such as %s: %s.", count(len(unreadable), "file"), example.name, cause
        )
    with blas_threads():
        audit = run_checks(learner.survey, chosen.group)
    kept = [name for name in (dataset.group_column, chosen.group) if name]
    return Session(learner, audit, chosen.seed), Decisions(
        table, root, learner.survey.dataset.examples, kept
    )


def _inside(example: Example, root: Path) -> Example:
    """The page shows pictures, so a link or a table must not lead it to files elsewhere."""
    if not isinstance(example.source, Path):
        return example
    if not example.source.resolve().is_relative_to(root):
        return replace(example, source=Unavailable(f"lies outside {root.name}"))
    name = display_name(
        os.path.relpath(example.source.parent.resolve() / example.source.name, root)
    )
    return replace(example, name=unicodedata.normalize("NFC", Path(name).as_posix()))
