"""From text to numbers: by NumPy's compiled parser, and cell by cell only where that refuses."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sortal.core.errors import UnreadableError

BLOCK_CHARACTERS = 2**20
"""Text is parsed in blocks of this size, so that one odd cell slows only its own block."""

_MISSING = {"", "?", "na", "n/a", "#n/a", "null", "none", "-"}
_SPACES = " '\u2019\xa0\u202f"
_GROUPED = rf"[1-9]\d{{0,2}}((,\d{{3}})+\.\d+|(\.\d{{3}})+,\d+|([{_SPACES}]\d{{3}})+([.,]\d+)?)"
_NUMBER = re.compile(
    rf"[-+\u2212]?((\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|{_GROUPED})|nan", re.IGNORECASE
)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+|-?\d{1,3}")
_DECIMAL_COMMA = re.compile(r",(?!\d{3}(?!\d))\d|(?<!\d)0,\d|\d{4},\d")
_PLAIN_SIGNS = str.maketrans("\u2212", "-", _SPACES)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_text(cell: str) -> bool:
    return not (is_number(cell) or is_missing(cell))


def with_decimal_points(text: str, delimiter: str) -> str:
    """Commas become points, if one of them cannot mark thousands."""
    if delimiter != "," and "," in text and "." not in text and _DECIMAL_COMMA.search(text):
        return text.replace(",", ".")
    return text


def parse_lines(
    lines: list[str],
    delimiter: str,
    dtype: type = np.float32,
    converters: Mapping[Any, Callable[[str], float]] | None = None,
) -> np.ndarray | None:
    """A row of numbers for each line; None unless all are plain numbers, equally many."""
    if not lines[0].strip():
        return None
    try:
        values: np.ndarray = np.loadtxt(
            lines,
            dtype,
            comments=None,
            delimiter=None if delimiter == " " else delimiter,
            converters=converters,
            quotechar='"',
            ndmin=2,
        )
    except ValueError:
        return None
    return values if len(values) == len(lines) else None


def parse_numbers(cells: Sequence[str]) -> np.ndarray:
    """Floats, with NaN for missing values. Commas are read where they are unambiguous."""
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        pass
    for cell in cells:
        if is_text(cell) and not _THOUSANDS.fullmatch(cell):
            raise UnreadableError(f"{cell[:40]!r} is not a number")
    plain = ["nan" if is_missing(cell) else cell.translate(_PLAIN_SIGNS) for cell in cells]
    with_comma = [cell for cell in plain if "," in cell]
    # In 1,234.5 and 1.234,5 the last mark is the decimal one, which settles the other cells too.
    marks = {max(",.", key=cell.rfind) for cell in with_comma if "." in cell}
    unsure = all(_THOUSANDS.fullmatch(cell) for cell in plain if cell != "nan")
    if marks == {"."} and all("." in c or _THOUSANDS.fullmatch(c) for c in with_comma):
        plain = [cell.replace(",", "") for cell in plain]
    elif marks == {","} and all("," in cell for cell in plain if "." in cell):
        plain = [cell.replace(".", "") for cell in plain]
    elif with_comma and (unsure or any("." in c or c.count(",") > 1 for c in plain)):
        raise UnreadableError(
            f"the comma in {with_comma[0]!r} may mark decimals or thousands; save plain numbers"
        )
    return np.array([cell.replace(",", ".") for cell in plain], dtype=float)
