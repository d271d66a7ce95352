"""What became of every file and column of the user's data."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Account:
    """Each file is in exactly one of the three, by its path below DATA."""

    layout: str = "python"
    """The layout's name, as --layout takes it."""
    used: Mapping[str, str] = field(default_factory=dict)
    """What each served as: 'example', 'mask', 'labels' and the like."""
    litter: tuple[str, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The reason for each."""
