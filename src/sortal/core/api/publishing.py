"""The one publisher, which fills the folder of every kind of run."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from sortal.core.api.calls import Call
from sortal.core.audit.findings import Finding
from sortal.core.errors import SortalError
from sortal.core.files import display_name, places_of_run, write_csv, writing_to
from sortal.core.model.model import MODEL_FILE, Model
from sortal.core.model.predictions import Predictions
from sortal.core.runs.contents import EXPORT, RECORD, REPORT, digests_of, read_record
from sortal.core.runs.folder import RunFolder
from sortal.core.runs.switch import names_in

METRICS_VERSION = 1


@dataclass(frozen=True)
class Whereabouts:
    """Where a run was published, and how to know it once a later one has taken that place."""

    given: Path
    resolved: Path
    files: dict[str, str]

    def find(self) -> Path:
        for place in places_of_run(self.given, self.resolved):
            if (read_record(place) or {}).get("files") == self.files:
                return place
        raise SortalError(
            f"This run is no longer in {self.given}, nor among the earlier ones there."
        )


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run. Printing it gives the summary."""

    whereabouts: Whereabouts
    summary: str
    metrics: dict[str, Any] = field(default_factory=dict)
    """The content of metrics.json."""
    findings: list[Finding] = field(default_factory=list)

    def __repr__(self) -> str:
        return self.summary

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def folder(self) -> Path:
        """Where its files are now: under earlier/, once a later run has the same `out`."""
        return self.whereabouts.find()

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @cached_property
    def model(self) -> Model:
        return Model(self.folder / MODEL_FILE)

    def predict(self, inputs: Any) -> Predictions:
        return self.model.predict(inputs)


def publish(
    call: Call,
    folder: RunFolder,
    *,
    summary: list[str],
    report: str,
    metrics: dict[str, Any],
    tables: Mapping[str, Iterable[Sequence[Any]]],
    export: Callable[[Path], None] | None = None,
    findings: Sequence[Finding] = (),
    next_step: str | None = None,
) -> Run:
    """Each of `tables` is a header and then rows. `export` fills the folder of that name."""
    texts = {REPORT: report}
    if metrics:
        metrics = {"format_version": METRICS_VERSION, "command": call.command, **metrics}
        texts["metrics.json"] = json.dumps(metrics, indent=2, ensure_ascii=False)
    with writing_to(folder.path):
        for name, text in texts.items():
            (folder.draft / name).write_text(text, encoding="utf-8")
        for name, table in tables.items():
            with (folder.draft / name).open("w", encoding="utf-8", newline="") as stream:
                write_csv(stream, next(rows := iter(table)), rows)
        if export is not None:
            export(folder.draft / EXPORT)
        files = digests_of(folder.draft, list(names_in(folder.draft)))
        (folder.draft / RECORD).write_text(call.to_json(metrics, files), encoding="utf-8")
        folder.publish(call.command)
    summary = [*summary, f"Report: {display_name(folder.path / REPORT)}"]
    summary += [f"Next: {next_step}"] if next_step else []
    whereabouts = Whereabouts(folder.path, folder.path.resolve(), files)
    return Run(whereabouts, "\n".join(summary), metrics, list(findings))
