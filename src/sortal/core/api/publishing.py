"""The one publisher, which fills the folder of every kind of run."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from sortal.core.api.calls import Call
from sortal.core.audit.findings import Finding
from sortal.core.files import display_name, write_csv, writing_to
from sortal.core.model.model import MODEL_FILE, Model
from sortal.core.model.predictions import Predictions
from sortal.core.runs.folder import RunFolder

METRICS_VERSION = 1


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run. Printing it gives the summary."""

    folder: Path
    summary: str
    metrics: dict[str, Any] = field(default_factory=dict)
    """The content of metrics.json."""
    findings: list[Finding] = field(default_factory=list)

    def __repr__(self) -> str:
        return self.summary

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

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
    texts = {"report.html": report, "run.json": call.to_json(metrics)}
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
            export(folder.draft / "export")
        folder.publish()
    summary = [*summary, f"Report: {display_name(folder.path / 'report.html')}"]
    summary += [f"Next: {next_step}"] if next_step else []
    return Run(folder.path, "\n".join(summary), metrics, list(findings))
