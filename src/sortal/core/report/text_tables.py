"""A table of text, and its forms for a paper: CSV, Markdown and LaTeX."""

import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sortal.core.files import write_csv
from sortal.core.scoring.intervals import Estimate

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "–": "--",
    "\n": " ",
}


def with_interval(estimate: Estimate) -> str:
    if math.isnan(estimate.value):
        return "–"
    return "{:.1f} ({:.1f}–{:.1f})".format(*(100 * one for one in estimate))


@dataclass(frozen=True)
class TextTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""

    def csv(self) -> str:
        text = io.StringIO()
        write_csv(text, self.header, self.rows)
        return text.getvalue()

    def markdown(self) -> str:
        lines = [
            [re.sub(r"[\\`*_\[\]<>|&$]", r"\\\g<0>", " ".join(c.split())) for c in row]
            for row in (self.header, *self.rows)
        ]
        lines.insert(1, ["---"] * len(self.header))
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def latex(self) -> str:
        """It needs the booktabs package."""
        head, *body = (
            " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        start = rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}"
        return "\n".join(
            [start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
        )

    def plain(self, columns: int | None = None) -> str:
        """For a terminal."""
        rows = [row[:columns] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
