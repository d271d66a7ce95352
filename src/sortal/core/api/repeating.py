"""Making a run again from its run.json."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from sortal.core.api.calls import FORMAT_VERSION
from sortal.core.api.publishing import Run
from sortal.core.errors import SortalError
from sortal.core.files import PathLike
from sortal.core.lazy import resolve

COMMANDS = {
    "train": "core.api.training:train",
    "evaluate": "core.api.training:evaluate",
    "audit": "core.api.auditing:audit",
    "compare": "domains.studies.commands:compare",
    "tune": "domains.studies.commands:tune",
    "reproduce": "domains.studies.commands:reproduce",
    "biometrics": "domains.identity.biometrics:biometrics",
}


def repeat(run: PathLike, *, out: PathLike, **changes: Any) -> Run:
    """Make a run again. `changes` give what has moved, such as `data`, or was only in memory."""
    path = Path(run) / "run.json"
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        if record["format_version"] > FORMAT_VERSION:
            raise SortalError(f"{path} is of a newer Sortal. Upgrade Sortal.")
        command = resolve(COMMANDS[record["command"]])
        arguments, missing = dict(record["arguments"]), set(record["in_memory"]) - set(changes)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise SortalError(f"Cannot read {path}. Give the folder of a finished run.") from error
    if missing:
        raise SortalError(
            f"That run took {', '.join(sorted(missing))} from Python. Pass them to sortal.repeat."
        )
    again: Run = command(**arguments | changes, out=out)
    differences = [
        f"The {what} differ from the first run's, so the results may too."
        for name, what in (("fingerprint", "data"), ("versions", "library versions"))
        if again.metrics.get(name) != record.get(name)
    ]
    return replace(again, summary="\n".join([again.summary, *differences]))
