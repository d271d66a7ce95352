"""What became of every file of the user's data."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from sortal.core.data.roles import TableUse
from sortal.core.errors import count, listed, some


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
    advice: str = ""
    """For data without classes: what was found, and what would give it some."""

    def __len__(self) -> int:
        return len(self.used) + len(self.litter) + len(self.left_out)

    def totals(self) -> str:
        """How many files were used, and as what; left out; and litter."""
        roles = ", ".join(f"{role}: {n:,}" for role, n in Counter(self.used.values()).most_common())
        shares = {
            f"used ({roles})": self.used,
            "left out": self.left_out,
            "litter (hidden files and documents)": self.litter,
        }
        told = [f"{len(files):,} {what}" for what, files in shares.items() if files]
        return f"{count(len(self), 'file')}: {listed(told)}"

    def reasons(self, most: int) -> list[str]:
        """A line for each of the commonest reasons to leave a file out."""
        names = defaultdict(list)
        for name, reason in self.left_out.items():
            names[reason].append(name)
        ranked = sorted(names.items(), key=lambda group: -len(group[1]))
        lines = [
            f"{count(len(all_), 'file')} ({some(all_, 2)}): {why}" for why, all_ in ranked[:most]
        ]
        if rest := sum(len(all_) for _, all_ in ranked[most:]):
            lines.append(f"{rest:,} more for other reasons; `sortal inspect --json` names them all")
        return lines


def table_lines(tables: tuple[TableUse, ...]) -> list[str]:
    """One for each set of tables that were read alike."""
    names: dict[tuple[str, str], list[str]] = {}
    for use in tables:
        roles = sorted(dict.fromkeys(use.roles.values()), key=lambda role: role == "kept")
        told = [
            f"{'not learnt' if role == 'kept' else role} {some(use.columns(role), 8)}"
            for role in roles
        ]
        names.setdefault((use.encoding, "; ".join(told)), []).append(use.name)
    return [
        f"{', '.join(alike[:3])}{' and others' if alike[3:] else ''}"
        f"{f' ({encoding})' if encoding else ''}: {told}"
        for (encoding, told), alike in names.items()
    ]
