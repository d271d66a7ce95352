"""Opening data for labelling."""

import os
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from sortal.core.api.run import data_options
from sortal.core.audit.checks import run_checks
from sortal.core.data.archives import is_archive
from sortal.core.data.dataset import Example
from sortal.core.data.options import DataOptions
from sortal.core.data.read import LABELS_FILE, local_path, read_dataset
from sortal.core.data.sources import Unavailable
from sortal.core.data.tiles import cut_dataset
from sortal.core.errors import SortalError, count
from sortal.core.files import PathLike, display_name, locked, require_replaceable
from sortal.core.methods.base import Workspace
from sortal.core.methods.probe import Probe
from sortal.core.workers import blas_threads, log
from sortal.domains.labelling.decisions import Decisions, labels_table
from sortal.domains.labelling.session import Session
from sortal.web import require_serve_extra

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def label(
    data: PathLike,
    *,
    task: Literal["label", "labels", "pixels"] | None = None,
    out: PathLike | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    **options: Any,
) -> None:
    """Serve the labelling page until stopped. Decisions go to `out`, or to a table in the data.

    With `task="pixels"` it is a page for painting, whose strokes go to sortal-masks/ in the data.
    """
    require_serve_extra()
    if data_options({"task": task}).task == "pixels":
        return _paint(data, host, port, token, out=out, **options)
    from sortal.domains.labelling.label_page import create_app
    from sortal.web.guards import Limits
    from sortal.web.hosting import listening, required_token, run_app

    token, table = required_token(host, token), table_for(data, out)
    with locked(table), listening(host, port) as listener:
        session, decisions = open_labelling(data, table, **options)
        log.warning("Each label is saved at once. Then: %s", decisions.train_command)
        run_app(create_app(session, decisions, Limits(token)), listener, token)


def _paint(
    data: PathLike,
    host: str,
    port: int,
    token: str | None,
    *,
    out: PathLike | None,
    ignore_folders: bool = False,
    weights: PathLike | None = None,
    **options: Any,
) -> None:
    from sortal.domains.labelling.paint_page import create_app
    from sortal.domains.labelling.painting import open_painting
    from sortal.web.guards import Limits
    from sortal.web.hosting import listening, required_token, run_app

    token, root, chosen = required_token(host, token), local_path(data), data_options(options)
    given = {"out": out, "ignore_folders": ignore_folders} | {
        name: getattr(chosen, name) != getattr(DataOptions, name) for name in options
    }
    if idle := [name for name, is_given in given.items() if is_given and name != "bands"]:
        raise SortalError(
            f"--{idle[0].replace('_', '-')} does nothing with --task pixels, where every picture "
            "in DATA is shown whole and the strokes are saved there. Leave the flag out."
        )
    if not root.is_dir():
        raise SortalError(f"Painting needs a folder of pictures, and {root.name} is a file.")
    with listening(host, port) as listener:
        easel = open_painting(root, bands=chosen.bands, weights=weights)
        with locked(easel.store.folder, remedy="Use its page, or stop it first."):
            log.warning("Each stroke is saved at once. Then: %s", easel.train_command)
            run_app(create_app(easel, Limits(token)), listener, token)


def table_for(data: PathLike, out: PathLike | None) -> Path:
    path = local_path(data)
    if is_archive(path) or (path.is_file() and path.suffix.lower() == ".npz"):
        raise SortalError("Labelling needs a folder or a table of paths. Unpack the archive.")
    table = (
        Path(out).expanduser() if out else (path if path.is_dir() else path.parent) / LABELS_FILE
    )
    if table.suffix.lower() in _WORKBOOKS:
        raise SortalError(
            f"Labels are saved as CSV, which {table.name} is not. Choose another --out."
        )
    # Sortal's own table may be given as the data; any other is the user's.
    require_replaceable(table, labels_table(table), [] if table.name == LABELS_FILE else [path])
    return table


def open_labelling(
    data: PathLike,
    table: Path,
    *,
    ignore_folders: bool = False,
    weights: PathLike | None = None,
    **options: Any,
) -> tuple[Session, Decisions]:
    """Labels that the data has already are the start, unless they are folders to be ignored."""
    # Told the task, the readers pass over any painted strokes.
    chosen, path = data_options({"task": "label"} | options), local_path(data)
    root = path if path.is_dir() else path.parent
    # Sortal's own table lists only what has been labelled, and the rest is in its folder.
    is_inside = path.is_dir() and table.is_file() and table.resolve().is_relative_to(path.resolve())
    if is_inside and table.name != LABELS_FILE:
        chosen = replace(chosen, layout=chosen.layout or "folders")
    dataset = read_dataset(root if path.name == LABELS_FILE else path, chosen, own_labels=False)
    if dataset.kind != "picture":
        raise SortalError("The labelling page is for pictures, and this data has signals.")
    examples = [_inside(one, root.resolve()) for one in dataset.examples]
    if ignore_folders:
        examples = [replace(one, labels=()) for one in examples]
    dataset = cut_dataset(replace(dataset, examples=examples), chosen)
    learner = Probe().prepare(dataset, Workspace(Path(weights) if weights else None))
    if unreadable := learner.feature_set.unreadable:
        example, cause = unreadable[0]
        log.warning(
            "Left out %s, such as %s: %s.", count(len(unreadable), "file"), example.name, cause
        )
    with blas_threads():
        audit = run_checks(learner.feature_set, chosen.groups)
    kept = [*dataset.group_columns, *chosen.groups]
    return Session(learner, audit, chosen.seed), Decisions(
        table, root, learner.feature_set.dataset.examples, kept, dataset.bands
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
