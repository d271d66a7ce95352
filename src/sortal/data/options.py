"""What the user can say about how to read and split their data."""

from dataclasses import dataclass
from typing import Literal

from sortal.errors import SortalError

SPLITS = ("auto", "groups", "random")


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """The keywords, and flags, that every command reading DATA takes."""

    pattern: str | None = None
    path_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    group: str | None = None
    by: str | None = None
    split: Literal["auto", "groups", "random"] = "auto"
    folds: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        if self.split not in SPLITS:
            raise SortalError(f"--split is {self.split!r}; choose from {', '.join(SPLITS)}.")
        if self.folds < 2:
            raise SortalError(f"--folds is {self.folds}; it must be 2 or more.")
        if self.seed < 0:
            raise SortalError(f"--seed is {self.seed}; it must be 0 or more.")
