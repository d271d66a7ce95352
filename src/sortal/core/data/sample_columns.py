"""In a table with a signal in each row: which columns are samples, and in what order."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from sortal.core.data.columns import LABEL_NAMES, PATH_NAMES, SPLIT_NAMES
from sortal.core.data.group_columns import GROUP_NAMES
from sortal.core.data.labels import plain_word
from sortal.core.data.numbers import is_number, is_text, parse_numbers
from sortal.core.data.options import DataOptions
from sortal.core.data.step_roles import role_by_name
from sortal.core.data.tables import Row
from sortal.core.errors import SortalError, some

KNOWN_NAMES = {*LABEL_NAMES, *PATH_NAMES, *SPLIT_NAMES, *GROUP_NAMES, "index", "unnamed0"}

_NUMBERED = re.compile(r"(.*?)((?:(?<![^\W_])-)?\d+(?:[.,]\d+)?)(\D*)")


def find_header(name: str, peeked: list[Row]) -> tuple[list[str], int]:
    """The column names, if any, and the position of the first row of numbers."""
    start = next((i for i, (_, cells) in enumerate(peeked) if _is_data(cells)), None)
    if start is None:
        raise SortalError(f"{name} has no rows of numbers. Give a signal in each row.")
    width = len(peeked[start][1])
    wide = [cells for _, cells in reversed(peeked[:start]) if len(cells) >= width - 1]
    # A row of units may stand between the names and the numbers.
    header = max(wide, key=lambda cells: len(set(cells)), default=[])
    if len(header) == width - 1 and plain_word(header[-1]) in KNOWN_NAMES:
        return ["", *header], start  # R gives the column of row names no name.
    return header, start


def _is_data(cells: list[str]) -> bool:
    numbers = [cell for cell in cells if is_number(cell)]
    if len(numbers) < max(3, len(cells) / 2):
        return False
    if any(plain_word(cell) in KNOWN_NAMES for cell in set(cells) - set(numbers)):
        return False
    # pandas heads columns 0, 1, 2, ...
    counts = ({str(i + first) for i in range(len(numbers))} for first in (0, 1))
    return set(numbers) not in counts


def is_numbered(names: Sequence[str]) -> bool:
    return sum(bool(re.search(r"\d", name)) for name in names) > len(names) / 2


def named_columns(header: list[str], peeked: list[Row], options: DataOptions) -> dict[int, str]:
    """The columns that are not samples, by position."""
    asked = (options.label_column, options.split_column, *options.groups, options.by)
    flagged = {plain_word(name) for name in asked if name}
    numbered = is_numbered(header)
    stems = Counter(re.sub(r"\d", "", name) for name in header)
    named = {}
    for index, name in enumerate(header):
        cells = [row[index] for _, row in peeked if index < len(row)]
        has_text = sum(map(is_text, cells)) > sum(map(is_number, cells))
        word, stem = plain_word(name), re.sub(r"\d", "", name)
        is_known = word in flagged or word in KNOWN_NAMES or role_by_name(name) is not None
        # label_2 and fold1 stand out among t0, t1, t2.
        is_odd = stems[stem] < min(4, len(header) / 4) and (
            role_by_name(stem) in ("label", "group", "kept") or plain_word(stem) == "fold"
        )
        is_letter = not numbered and len(word) == 1 and word not in {*flagged, "y"}
        if has_text or (is_known and not is_letter) or is_odd or (numbered and stem == name):
            named[index] = name
    return named


def sample_order(table: str, names: list[str], learnt: Sequence[str]) -> list[int] | None:
    """The positions in `names` in the order of time; None if they stand in that order."""
    if learnt and names != list(learnt):
        if sorted(names) != sorted(learnt):
            odd = sorted(set(names) ^ set(learnt)) or names
            raise SortalError(
                f"{table} has other columns of samples than the training data ({some(odd)}). "
                "Give them the same names."
            )
        return [names.index(name) for name in learnt]
    series: dict[tuple[str, str], list[float]] = defaultdict(list)
    for name in names if is_numbered(names) else ():
        found = _NUMBERED.fullmatch(name)
        if is_number(name):
            series["", ""].append(float(parse_numbers([name.replace(",", ".")])[0]))
        elif found:
            series[found[1], found[3]].append(float(found[2].replace(",", ".")))
    if all(map(_is_in_order, series.values())):
        return None
    (numbers, *others) = series.values()
    if others or len(numbers) < len(names):
        raise SortalError(
            f"The columns of samples in {table} are not in order ({some(names, 8)}). "
            "Put them in the order of time."
        )
    return sorted(range(len(numbers)), key=numbers.__getitem__)


def _is_in_order(numbers: list[float]) -> bool:
    """Spectra often run from high to low, but a count of steps does not."""
    rising = sorted(numbers)
    is_count = len(rising) > 2 and rising[0] in (0, 1) and rising[-1] - rising[0] == len(rising) - 1
    falls = numbers == rising[::-1] and not is_count
    return numbers == rising or falls or len(set(numbers)) < len(numbers)
