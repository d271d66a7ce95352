"""run.json: the call that made a run, from which the run can be made again."""

import functools
import inspect
import json
import os
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, ParamSpec

from sortal.core.api.run import Run
from sortal.core.errors import SortalError
from sortal.core.files import PathLike, atomic_text

FORMAT_VERSION = 1
_HOMES = {"train": "core.api.training"} | dict.fromkeys(
    ("compare", "tune", "reproduce"), "domains.studies.commands"
)
_Call = ParamSpec("_Call")


def repeatable(command: Callable[_Call, Run]) -> Callable[_Call, Run]:
    @functools.wraps(command)
    def recording(*arguments: _Call.args, **keywords: _Call.kwargs) -> Run:
        given = dict(inspect.signature(command).bind(*arguments, **keywords).arguments)
        given |= given.pop("options", {})
        run = command(*arguments, **keywords)
        for name in ("out", "cluster"):  # Where it ran is no part of what it was.
            given.pop(name, None)
        for name in ("data", "weights", "space"):
            if isinstance(given.get(name), str | os.PathLike):
                given[name] = str(Path(given[name]).expanduser().absolute())
        in_memory = [
            n
            for n, v in given.items()
            if not _is_plain(v) or (n == "data" and not isinstance(v, str))
        ]
        record = {
            "format_version": FORMAT_VERSION,
            "command": command.__name__,
            "arguments": {name: value for name, value in given.items() if name not in in_memory},
            "in_memory": in_memory,
            **{name: run.metrics[name] for name in ("fingerprint", "versions")},
        }
        with atomic_text(run.folder / "run.json") as stream:
            json.dump(record, stream, indent=2)
        return run

    return recording


def _is_plain(value: Any) -> bool:
    try:
        return len(json.dumps(value)) < 100_000
    except (TypeError, ValueError):
        return False


def repeat(run: PathLike, *, out: PathLike, **changes: Any) -> Run:
    """Make a run again. `changes` give what has moved, such as `data`, or was only in memory."""
    path = Path(run) / "run.json"
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        if record["format_version"] > FORMAT_VERSION:
            raise SortalError(f"{path} is of a newer Sortal. Upgrade Sortal.")
        command = getattr(import_module(f"sortal.{_HOMES[record['command']]}"), record["command"])
        arguments, missing = dict(record["arguments"]), set(record["in_memory"]) - set(changes)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise SortalError(
            f"Cannot read {path}. Give the folder of a finished train or study."
        ) from error
    if missing:
        raise SortalError(
            f"That run took {', '.join(sorted(missing))} from Python. Pass them to sortal.repeat."
        )
    again: Run = command(**arguments | changes, out=out)
    differences = [
        f"The {what} differ from the first run's, so the results may too."
        for name, what in (("fingerprint", "data"), ("versions", "library versions"))
        if again.metrics[name] != record.get(name)
    ]
    return replace(again, summary="\n".join([again.summary, *differences]))
