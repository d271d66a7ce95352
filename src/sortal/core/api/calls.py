"""run.json: the call that made a run."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1


class Call:
    def __init__(self, command: str, arguments: Mapping[str, Any]) -> None:
        """`arguments` are the function's `locals()` as it starts."""
        self.command, given = command, {**arguments, **arguments["options"]}
        for name in ("options", "out", "cluster"):  # Where it ran is no part of what it was.
            given.pop(name, None)
        for name in ("data", "model", "weights", "space"):
            if isinstance(given.get(name), str | os.PathLike):
                given[name] = str(Path(given[name]).expanduser().absolute())
        self._in_memory = [name for name, value in given.items() if not _is_plain(name, value)]
        self._plain = {name: given[name] for name in given if name not in self._in_memory}

    def to_json(self, metrics: Mapping[str, Any], files: Mapping[str, str]) -> str:
        """`files` are the run's others, with their digests."""
        stored = {
            "format_version": FORMAT_VERSION,
            "command": self.command,
            "arguments": self._plain,
            "in_memory": self._in_memory,
            **{name: metrics.get(name) for name in ("fingerprint", "versions")},
            "files": files,
        }
        return json.dumps(stored, indent=2)


def _is_plain(name: str, value: Any) -> bool:
    try:
        return isinstance(value, str) if name == "data" else len(json.dumps(value)) < 100_000
    except (TypeError, ValueError):
        return False
