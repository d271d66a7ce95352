"""The values that a search may give to settings."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from sortal.core.errors import SortalError
from sortal.core.files import PathLike

_GRID_STEPS = 5


@dataclass(frozen=True)
class Range:
    """Of whole numbers if both ends are; searched by ratio if it spans a factor of ten or more."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not self.low < self.high:
            raise ValueError(f"{self.low} is not below {self.high}")

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    @property
    def log(self) -> bool:
        return self.low > 0 and self.high >= 10 * self.low

    def steps(self) -> list[float]:
        values = (np.geomspace if self.log else np.linspace)(self.low, self.high, _GRID_STEPS)
        return list(dict.fromkeys(round(v) if self.whole else float(f"{v:.3g}") for v in values))


Space: TypeAlias = Mapping[str, Sequence[Any] | Range]


def read_space(given: Mapping[str, Any] | PathLike) -> Space:
    """Each value is a list, or text such as '16,32' or '1e-4..1e-2'; in a mapping or a TOML
    file.
    """
    if isinstance(given, Sequence) and not isinstance(given, str):
        raise SortalError("In Python, space is a mapping, such as {'penalty': '0.01..10'}.")
    if not isinstance(given, Mapping):
        try:
            given = tomllib.loads(Path(given).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError, RecursionError) as error:
            raise SortalError(f"Cannot read the space in {given}: {error}.") from error
    return {name.replace("-", "_"): _values(name, value) for name, value in given.items()}


def _values(name: str, value: Any) -> Sequence[Any] | Range:
    try:
        if isinstance(value, str) and ".." in value:
            ends = [
                int(end) if end.strip().isdecimal() else float(end) for end in value.split("..")
            ]
            return Range(*ends)
        if isinstance(value, Range):
            return value
        values = value.split(",") if isinstance(value, str) else value
        if not isinstance(values, list | tuple | range) or not values:
            raise ValueError(values)
        return list(values)
    except (ValueError, TypeError) as error:
        raise SortalError(f"The space of {name} is {value!r}. Write A,B,C or LOW..HIGH.") from error
