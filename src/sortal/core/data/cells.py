"""The labels that a column's cells hold: plain, as lists or dictionaries, or several in a row."""

import ast
import json
import re
from collections.abc import Sequence
from typing import Any

from sortal.core.data.labels import plain_word, split_labels, whole_number
from sortal.core.errors import SortalError, some

Labels = tuple[str, ...]

NO_LABEL = "none"
"""The class of an example to which, as its row says, no label applies."""

_BLANK_MARKS = {"#N/A", "#REF!", "#VALUE!", "#NAME?"}
_LITERAL = re.compile(r"""\[\s*([\]\[{"'].*)?\]|\[\s*\]|\{\s*(["'\d].*)?\}|\(\s*["'].*\)""", re.S)
_FLAT_LIST = re.compile(r"\[([^\[\]{}]*)\]")
_QUOTED = r"""'[^'\\]*'|"[^"\\]*\""""
_LABEL_KEYS = ("labels", "label", "choices", "class", "classes", "category", "tags", "taxonomy")


def read_label_cells(cells: Sequence[str], where: str) -> tuple[list[Labels], list[str]]:
    """Each cell's labels, and notes on how they were read. `where` names the column."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell and cell not in _BLANK_MARKS]
    all_lists = all(cell[0] + cell[-1] == "[]" for cell in distinct)
    values = {cell: _value(cell, where, all_lists) for cell in distinct}
    values = dict(zip(values, _without_ticks(list(values.values()), where), strict=True))
    meaning = {}
    for cell, value in values.items():
        texts = _texts(value)
        if texts is None:
            raise SortalError(
                f"{where} holds {some([cell])}, and it is not clear which part of that is the "
                "label. Put the labels in a column of their own, with ; between several."
            )
        found = (whole_number(one) for text in texts or [NO_LABEL] for one in split_labels(text))
        meaning[cell] = tuple(dict.fromkeys(found))

    notes = []
    if any(isinstance(value, dict) and _has_weights(value) for value in values.values()):
        notes.append(f"{where} holds dictionaries: their keys are the labels, whatever the values.")
    plain = [cell for cell in distinct if isinstance(values[cell], str)]
    parts, more = _composed({label for cell in plain for label in meaning[cell]}, where)
    for cell in plain if parts else ():
        found = (one for label in meaning[cell] for one in parts.get(label, [label]))
        meaning[cell] = tuple(dict.fromkeys(found))
    return [meaning.get(cell, ()) for cell in cells], notes + more


def _value(cell: str, where: str, all_lists: bool) -> Any:
    """The list or dictionary that JSON, Python or NumPy wrote; else the cell itself."""
    if flat := _FLAT_LIST.fullmatch(cell):
        inside = flat[1].strip()
        # NumPy puts no commas between items, and Python would join such strings into one.
        if re.fullmatch(rf"(({_QUOTED})\s*)+", inside):
            return [item[1:-1] for item in re.findall(_QUOTED, inside)]
        if re.fullmatch(r"[-\d.,\s]+", inside):
            return inside.replace(",", " ").split()
        if inside and inside[0] not in "'\"":
            return inside.split(",") if all_lists or "," in inside else cell
    if not _LITERAL.fullmatch(cell):
        return cell
    try:
        try:
            return json.loads(cell)
        except ValueError:
            return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise SortalError(
            f"{where} holds {some([cell])}, which starts like a list or a dictionary but is "
            "neither. Mend that cell."
        ) from error


def _has_weights(value: dict[Any, Any]) -> bool:
    numbers = all(isinstance(one, int | float) for one in value.values())
    return numbers and not _label_keys(value)


def _label_keys(value: dict[Any, Any]) -> list[Any]:
    return [key for key in value if plain_word(str(key)).endswith(_LABEL_KEYS)]


def _without_ticks(values: list[Any], where: str) -> list[Any]:
    """[0, 1, 0] and {'rust': 1, 'scab': 0} name what they tick, if the whole column is so."""
    if all(isinstance(one, list) and len(one) == len(values[0]) > 1 for one in values):
        marks = [[whole_number(str(item).rstrip(".")) for item in one] for one in values]
        if all(set(one) <= {"0", "1"} for one in marks):
            return [[at for at, mark in enumerate(one) if mark == "1"] for one in marks]
    if values and all(isinstance(one, dict) and _has_weights(one) for one in values):
        if {weight for one in values for weight in one.values()} <= {0, 1}:
            return [[key for key in one if one[key]] for one in values]
        if len(values) > 1 and len({frozenset(one) for one in values}) == 1 < len(values[0]):
            raise SortalError(
                f"{where} holds dictionaries with a score for each of {some(values[0])}, and "
                "Sortal learns from labels. Add a column that names each row's class."
            )
    return values


def _texts(value: Any) -> list[str] | None:
    """The labels in a value; None where that is unclear."""
    if isinstance(value, dict):
        if _has_weights(value):
            return list(map(str, value))
        keys = _label_keys(value) or [key for key in ("value", "name") if key in value][:1]
        if len(keys := keys or list(value)) != 1:
            return None
        return _texts(value[keys[0]])
    if isinstance(value, list | tuple | set):
        found = [_texts(one) for one in (sorted(value, key=str) if type(value) is set else value)]
        return None if None in found else [text for texts in found for text in texts or ()]
    return ["" if value is None else str(value)]


def _composed(classes: set[str], where: str) -> tuple[dict[str, list[str]], list[str]]:
    """The parts of the classes that plainly are several labels, and a note on any that may be.

    'tench, Tinca tinca' and 'sea lion' are one class each, so a mark alone proves nothing.
    """
    for mark in (",", "+", " "):
        parts = {
            name: [whole_number(one.strip()) for one in name.split(mark) if one.strip()]
            for name in sorted(classes)
            if mark in name
        }
        parts = {name: own for name, own in parts.items() if len(own) > 1}
        made = [name for name, own in parts.items() if set(own) <= classes]
        overlapping = [name for name, own in parts.items() if set(own) & classes]
        reordered = len({frozenset(own) for own in parts.values()}) < len(parts)
        words = {one for own in parts.values() for one in own}
        lengths = {len(own) for own in parts.values()}
        combined = len(parts) > max(20, 2 * len(words)) and len(lengths) > 2
        if mark == "," and all(re.fullmatch(r"-?\d+,\d+", name) for name in parts):
            is_plain = False  # 1,5 may be one and a half.
        elif mark == ",":
            is_plain = bool(made) or len(overlapping) > max(1, len(parts) / 2)
        else:
            is_plain = len(made) > max(1, len(parts) / 2) or (bool(made) and reordered)
        if is_plain or combined:
            shown = some(made or parts, 2)
            return parts, [f"In {where}, cells such as {shown} were read as several labels."]
        if made or reordered:
            return {}, [
                f"In {where}, {some(made or parts, 3)} may be made of other classes, but each "
                "was read as one class. If they are several labels, put ; between them."
            ]
    return {}, []
