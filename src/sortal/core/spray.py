"""What the user asks of a sprayer's map, in `predict` and in a run's report."""

import math
from dataclasses import dataclass
from typing import Any

from sortal.core.errors import SortalError, some

SPRAY_KEYWORDS = ("spray", "cell", "least_cover", "margin", "spray_rate")


@dataclass(frozen=True)
class Spray:
    target: str
    cell: float
    """A cell's side, in metres."""
    least_cover: float = 0.0
    """The share of a cell from which it is sprayed. With 0, one pixel is enough."""
    margin: float = 0.0
    """The metres that are also sprayed around such a cell."""
    spray_rate: float = 100.0

    def __post_init__(self) -> None:
        if not 0 < self.cell < math.inf:
            raise SortalError(f"--cell is {self.cell}; give a cell's side in metres, such as 2.")
        if not 0 <= self.least_cover <= 1:
            raise SortalError(
                f"--least-cover is {self.least_cover}; give a share from 0 to 1: 0.02 is 2%."
            )
        if not 0 <= self.margin < math.inf:
            raise SortalError(f"--margin is {self.margin}; give 0 or more metres.")
        if not 0.001 <= self.spray_rate < 10**8:
            raise SortalError(f"--spray-rate is {self.spray_rate}; give 0.001 to 99,999,999.")

    def require_among(self, classes: list[str]) -> None:
        if self.target not in classes:
            raise SortalError(f"--spray is {self.target!r}; choose from {some(classes, 12)}.")


def spray_of(spray: str | None = None, cell: float | None = None, **more: Any) -> Spray | None:
    """From the keywords in SPRAY_KEYWORDS, each of which may be None."""
    given = {name: value for name, value in {"cell": cell, **more}.items() if value is not None}
    if spray is None:
        if given:
            raise SortalError(f"--{next(iter(given)).replace('_', '-')} needs --spray CLASS.")
        return None
    if cell is None:
        raise SortalError("--spray needs --cell METRES: the width that the sprayer can switch.")
    return Spray(str(spray), **given)
