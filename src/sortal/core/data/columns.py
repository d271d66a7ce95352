"""Finding a table's header, and its path, label, split and group columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sortal.core.data.cells import NO_LABEL, Labels, read_label_cells
from sortal.core.data.dataset import BOX_COLUMNS, Part
from sortal.core.data.group_columns import GROUP_NAMES, ORIGIN_NAMES, choose_groups
from sortal.core.data.labels import COUNTED_PARTS, clean_label, part_named, plain_word, whole_number
from sortal.core.data.options import DataOptions
from sortal.core.data.roles import Role, TableUse
from sortal.core.data.tables import Row, Table
from sortal.core.errors import SortalError, count, some

PATH_NAMES = tuple(
    "path filepath imagepath imgpath filename file imagefile imagename fname image img imageid "
    "photo picture filenamelr filenamehr record recordname id name".split()
)
LABEL_NAMES = tuple(
    "label labels class classes classname category target species diagnosis tags breed scpcodes "
    "findinglabels findinglabel labelname classid labelid y".split()
)
SPLIT_NAMES = ("split", "set", "subset", "partition", "usage", "isvalid", "istest")

_BACKGROUND_NAMES = set(
    "sex gender age date time timestamp site hospital device camera author photographer note "
    "notes comment comments fold width height url license licence bbox bboxes box boxes".split()
)
"""What tables tell of an example besides its class."""
_BOX_NAMES = (
    BOX_COLUMNS,
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("x", "y", "width", "height"),
    ("x", "y", "w", "h"),
    ("left", "top", "width", "height"),
)
_HEADER_SEARCH_ROWS = 30
_MOST_PART_NAMES = 4
_YES, _NO, _UNSURE = {"1", "true", "yes", "1.0"}, {"0", "false", "no", "0.0", ""}, "-1"


def box_columns(names: Iterable[str]) -> list[str]:
    """The four columns that give a box in a picture, if a table has them."""
    spelt = {plain_word(name): name for name in names}
    return [
        spelt[name] for name in next((four for four in _BOX_NAMES if set(four) <= set(spelt)), ())
    ]


def header_position(rows: list[Row], options: DataOptions) -> int | None:
    """The row with the most usual column names; title rows may stand above it."""
    flagged = (options.path_column, options.label_column)
    known = {*PATH_NAMES, *LABEL_NAMES, *SPLIT_NAMES, *(plain_word(n) for n in flagged if n)}
    hits = [
        len({plain_word(cell) for cell in cells} & known) * (2 if len(cells) > 1 else 1)
        for _, cells in rows[:_HEADER_SEARCH_ROWS]
    ]
    return hits.index(max(hits)) if any(hits) else None


@dataclass(frozen=True)
class Annotations:
    """What a table says of each of its rows."""

    labels: list[tuple[str, ...]]
    parts: list[Part]
    columns: list[dict[str, str]]
    group_columns: tuple[str, ...]
    description: str
    use: TableUse
    """The table's encoding, and the role of each of its columns."""
    notes: tuple[str, ...] = ()
    """What the user should know of how the cells were read, for `Dataset.notes`."""


def read_annotations(table: Table, options: DataOptions, content: list[str]) -> Annotations:
    """Read the columns other than `content`, which are those that hold the example itself.

    The first of these is the path, and a second is the mask.
    """
    split = _choose(table, options.split_column, "--split-column", SPLIT_NAMES)
    split = split or _column_of_parts(table, options, content)
    parts = _parts(table, split, named=options.split_column is not None)
    box = box_columns(table.header)
    taken = {"", *content, *box, split if any(parts) else None, *options.groups}
    free = [name for name in table.header if name not in taken]
    is_place = any(plain_word(name) in ("x", "w", "h") for name in [*free, *box])
    usual = tuple(name for name in LABEL_NAMES if name != "y" or not is_place)
    label = _choose(table, options.label_column, "--label-column", usual)
    is_guess = label is None
    ticked: list[str] = []
    if is_guess:
        label, ticked = _leftover_labels(table, [n for n in free if n != options.by], content)

    if label is not None:
        labels, notes = read_label_cells(table.column(label), f"column {label!r} of {table.name}")
        notes = [note[0].upper() + note[1:] for note in notes]
        labels, denied = _without_denied(table, labels, label)
        notes += denied
        description = f"labels in {label!r}"
        if is_guess:
            notes.append(
                f"{table.name} has no column named label or class, so Sortal learns {label!r}. "
                "To learn another column, name it with --label-column."
            )
    else:
        labels, notes = _ticked_labels(table, ticked)
        description = "a column per label" if ticked else "no labels"
    grouping = {
        name: table.column(name)
        for name in free
        if plain_word(name) in GROUP_NAMES and name != label and name not in ticked
    }
    groups, set_aside = choose_groups(grouping, labels, parts)
    if any(parts):
        description += f", parts in {split!r}"

    kept = [(i, name) for i, name in enumerate(table.header) if name and name not in content]
    columns = [{name: cells[index] for index, name in kept} for _, cells in table.rows]
    used: dict[Role, Sequence[str | None]] = {
        "box": box,
        "group": [*groups, *options.groups],
        "split": [split] if any(parts) else [],
        "label": ticked if label is None else [label],
        "mask": content[1:],
        "path": content[:1],
    }
    role_of = {name: role for role, names in used.items() for name in names}
    roles: dict[str, Role] = {name: role_of.get(name, "kept") for name in table.header if name}
    use = TableUse(table.name, table.encoding, roles, is_guess and label is not None)
    notes += set_aside.values()
    return Annotations(labels, parts, columns, groups, description, use, tuple(notes))


def _choose(table: Table, named: str | None, flag: str, usual: tuple[str, ...]) -> str | None:
    return table.require(named, flag) if named else table.find(usual)


def _column_of_parts(table: Table, options: DataOptions, content: list[str]) -> str | None:
    """One of any name, such as 'phase', that puts each example in train, val or test."""
    label = table.require(options.label_column, "--label-column") if options.label_column else None
    for name in table.header if content and table.rows else ():
        if name in (*content, label) or plain_word(name) in LABEL_NAMES:
            continue
        cells = table.column(name)
        if part_named(cells[0]) and len(set(cells)) <= _MOST_PART_NAMES:
            parts, examples = set(map(part_named, set(cells))), table.column(content[0])
            is_one_split = len(set(zip(examples, cells, strict=True))) == len(set(examples))
            if all(parts) and {"train"} < parts and is_one_split:
                return name
    return None


def _parts(table: Table, column: str | None, *, named: bool) -> list[Part]:
    if column is None:
        return [""] * len(table.rows)
    cells = table.column(column)
    meaning: dict[str, Part] = {cell: part_named(cell) for cell in set(cells)}
    if plain_word(column).startswith("is") and {c.lower() for c in meaning} <= _YES | _NO:
        held_out: Part = "test" if "test" in column.lower() else "val"
        meaning = {cell: held_out if cell.lower() in _YES else "train" for cell in meaning}
    elif meaning.keys() == COUNTED_PARTS.keys() and 2 * cells.count("0") >= len(cells):
        meaning = COUNTED_PARTS  # Folds, which are numbered too, would be of one size.
    if any(meaning.values()) or named or plain_word(column) == "split":
        for (number, _), cell in zip(table.rows, cells, strict=True):
            if cell and not meaning[cell]:
                raise SortalError(
                    f"{table.name}, row {number}: {column!r} is {cell!r}. Write train, val or "
                    "test there, or rename the column if it is not the split."
                )
    return [meaning[cell] for cell in cells]


def _leftover_labels(
    table: Table, free: list[str], content: list[str]
) -> tuple[str | None, list[str]]:
    """The one column that is left, or else those with a tick for each label."""
    words = {name: plain_word(name) for name in free}
    others = [name for name in free if words[name] not in GROUP_NAMES]
    # In a list of patients or records, 'sex' tells of them, and is not what they are listed for.
    lists_subjects = len(others) < len(free) or any(plain_word(n) in ORIGIN_NAMES for n in content)
    if len(free) == 1 and not lists_subjects:
        return free[0], []
    ticks = {
        name: marks
        for name in free
        if (name in others or words[name] in ORIGIN_NAMES) and words[name] not in ("sex", "gender")
        if (marks := set(_marks(table, name))) <= {*_YES, *_NO, _UNSURE}
    }
    rest = [name for name in others if name not in ticks and words[name] not in _BACKGROUND_NAMES]
    # Only a table of findings has columns of yes, no and unsure.
    has_findings = any({"1", "0", _UNSURE} <= marks for marks in ticks.values())
    if len(ticks) > 1 and (not rest or has_findings):
        return None, list(ticks)
    left = [name for name in others if name in rest or name in ticks]
    if len(left) == 1 and (len(others) == 1 or lists_subjects):
        return left[0], []
    if len(free) == 1 and (ticks or words[free[0]] in ("source", "sources")):
        return free[0], []  # Which camera or generator made a picture is a usual task.
    if left or (others and not lists_subjects):
        raise SortalError(
            f"{table.name} has no column named label or class. "
            f"Name the one to learn with --label-column: {some(others, 12)}."
        )
    return None, []


def _without_denied(
    table: Table, labels: list[Labels], label: str
) -> tuple[list[Labels], list[str]]:
    """With a row for each label, a confidence of 0 among ones says that the label is absent."""
    column = table.find(("confidence",))
    if column in (None, label) or set(marks := _marks(table, str(column))) != {"0", "1"}:
        return labels, []
    note = (
        f"{count(marks.count('0'), 'row')} of {table.name} with 0 in {column!r} gave no label, "
        "as that marks a label as absent."
    )
    return [own if mark == "1" else () for own, mark in zip(labels, marks, strict=True)], [note]


def _marks(table: Table, name: str) -> list[str]:
    cells = table.column(name)
    plain = {cell: whole_number(cell.lower()) for cell in set(cells)}
    return [plain[cell] for cell in cells]


def _ticked_labels(table: Table, names: list[str]) -> tuple[list[Labels], list[str]]:
    """Labels from a column of 0 and 1 for each, and a note if some are -1."""
    ticks = {name: _marks(table, name) for name in names}
    labels = []
    for row in range(len(table.rows)):
        found = tuple(name for name in names if ticks[name][row] in _YES)
        # A row of zeros says that no label applies, which blank cells do not.
        is_told = any(ticks[name][row] for name in names)
        # Roboflow has a column named Unlabeled.
        labels.append(tuple(filter(clean_label, found or ((NO_LABEL,) if is_told else ()))))
    unsure = sum(marks.count(_UNSURE) for marks in ticks.values())
    note = (
        f"{table.name} has -1 in {count(unsure, 'cell')} of its label columns, which was read as "
        "no. To learn -1 as a class of its own, name one column with --label-column."
    )
    return labels, [note] if unsure else []
