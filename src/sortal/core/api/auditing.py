"""Auditing data without training."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sortal.core.api.calls import Call
from sortal.core.api.publishing import Run
from sortal.core.api.run import data_options, finish_run, read_and_tell
from sortal.core.files import PathLike
from sortal.core.methods.base import Workspace
from sortal.core.runs.folder import open_run_folder
from sortal.core.runs.jobs import audit_job


def audit(
    data: Any,
    labels: Any = None,
    *,
    out: PathLike = "sortal-audit",
    groups: Any = None,
    weights: PathLike | None = None,
    pictures: bool = True,
    **options: Any,
) -> Run:
    """Look for copies, leaks, shortcuts, wrong labels and poor examples. Labels are optional."""
    call = Call("audit", locals())
    chosen = data_options(options)
    dataset = read_and_tell(data, chosen, labels, groups, takes_pixels=True)
    if dataset.pixel_classes:  # The classes that occur in a picture are not its label.
        examples = [replace(one, labels=()) for one in dataset.examples]
        dataset = replace(dataset, examples=examples, pixel_classes=())
    with open_run_folder(out, call.command) as folder:
        record = audit_job(dataset, chosen, Workspace(Path(weights) if weights else None))
        return finish_run(call, record, None, folder, pictures=pictures)
