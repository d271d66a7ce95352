"""What a table's text was encoded in, and what each of its columns was used for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

Role: TypeAlias = Literal[
    "path", "mask", "label", "split", "group", "box", "channel", "sample", "time", "kept"
]
"""'sample' is one step of a signal that fills a row; 'kept' is kept for --by, but not learnt."""


@dataclass(frozen=True)
class TableUse:
    """How one table, or a set of signal files with the same columns, was read."""

    name: str
    encoding: str
    """Such as 'utf-8' or 'cp1251'; empty for a workbook or a data frame."""
    roles: Mapping[str, Role]
    """Every named column. A signal's samples are one entry, such as 't0 to t127'."""
    label_is_guess: bool = False
    """Whether the label column was taken only because no other column was left."""

    def columns(self, role: Role) -> list[str]:
        return [name for name, own in self.roles.items() if own == role]
