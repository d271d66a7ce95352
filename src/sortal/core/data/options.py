"""What the user can say about how to read and split their data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from sortal.core.data.layouts import LAYOUTS
from sortal.core.errors import SortalError
from sortal.core.spray import Spray, spray_of

CHOICES = {
    "layout": tuple(LAYOUTS),
    "task": ("label", "labels", "pixels"),
    "split": ("auto", "groups", "random"),
    "kind": ("picture", "signal"),
    "unit": ("beat", "window", "record"),
}


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """The keywords, and flags, that every command reading DATA takes."""

    layout: str | None = None
    task: Literal["label", "labels", "pixels"] | None = None
    legend: str | Mapping[str, int | str] | None = None
    pattern: str | None = None
    path_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    tile: int | None = None
    overlap: float = 0.0
    kind: Literal["picture", "signal"] | None = None
    bands: Sequence[int] | None = None
    unit: Literal["beat", "window", "record"] | None = None
    leads: Sequence[str] | None = None
    rate: float | None = None
    band: Sequence[float] | None = None
    window: float | None = None
    annotations: str = "atr"
    outside: str | None = None
    spray: str | None = None
    cell: float | None = None
    least_cover: float | None = None
    margin: float | None = None
    group: str | Sequence[str] | None = None
    by: str | None = None
    split: Literal["auto", "groups", "random"] = "auto"
    folds: int = 5
    seed: int = 0

    @property
    def groups(self) -> list[str]:
        """The names in `group`, which may be one, a list, or several with commas between."""
        given = [self.group] if isinstance(self.group, str) else self.group or ()
        return [name.strip() for text in given for name in text.split(",") if name.strip()]

    @property
    def spraying(self) -> Spray | None:
        """The prescription whose misses the report is to give."""
        return spray_of(self.spray, self.cell, least_cover=self.least_cover, margin=self.margin)

    @property
    def column_flags(self) -> list[str]:
        """Those that were given of the flags that name a table's columns."""
        given = {"path": self.path_column, "label": self.label_column, "split": self.split_column}
        return [f"--{name}-column" for name, value in given.items() if value]

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (*choices, None):
                raise SortalError(f"--{name} is {value!r}; choose from {', '.join(choices)}.")
        if self.rate is not None and not 0 < self.rate <= 1e6:
            raise SortalError(f"--rate is {self.rate}; it must be above 0, up to 1,000,000 Hz.")
        if self.window is not None and not 0 < self.window <= 1e8:
            raise SortalError(f"--window is {self.window}; give a number of seconds, or of steps.")
        if self.band and not (len(self.band) == 2 and 0 <= self.band[0] < self.band[1]):
            raise SortalError("--band takes a lower and a higher frequency, such as 0.5,40.")
        if not self.annotations.isalnum():
            raise SortalError("--annotations takes a file suffix, such as atr.")
        _ = self.spraying  # Refuses what does not fit together.
        if self.overlap and not self.tile:
            raise SortalError("--overlap needs --tile.")
        if self.folds < 2:
            raise SortalError(f"--folds is {self.folds}; it must be 2 or more.")
        if self.seed < 0:
            raise SortalError(f"--seed is {self.seed}; it must be 0 or more.")


def data_options(keywords: dict[str, Any]) -> DataOptions:
    known = [field.name for field in fields(DataOptions)]
    if strange := [name for name in keywords if name not in known]:
        raise SortalError(
            f"There is no option {strange[0]!r}. The options for data are {', '.join(known)}; "
            "a method's own go in settings={...}."
        )
    return DataOptions(**keywords)
