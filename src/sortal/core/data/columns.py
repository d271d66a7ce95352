"""Finding a table's header, and its path, label, split and group columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sortal.core.data.dataset import BOX_COLUMNS, Part
from sortal.core.data.labels import part_named, plain_word, split_labels
from sortal.core.data.options import DataOptions
from sortal.core.data.roles import Role, TableUse
from sortal.core.data.tables import Row, Table
from sortal.core.errors import SortalError, some

PATH_NAMES = tuple(
    "path filepath imagepath imgpath filename file imagefile imagename fname image img imageid "
    "photo picture record recordname id name".split()
)
LABEL_NAMES = tuple(
    "label labels class classes classname category target species diagnosis tags breed y".split()
)
SPLIT_NAMES = ("split", "set", "subset", "partition", "usage", "isvalid", "istest")
GROUP_NAMES = tuple(
    word + suffix
    for word in ("group", "patient", "subject", "participant", "lesion")
    for suffix in ("", "s", "id")
)


_BOX_NAMES = (
    BOX_COLUMNS,
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("x", "y", "width", "height"),
    ("x", "y", "w", "h"),
    ("left", "top", "width", "height"),
)
_HEADER_SEARCH_ROWS = 30
_BLANK_MARKS = {"#N/A", "#REF!", "#VALUE!", "#NAME?"}
_YES, _NO = {"1", "true", "yes", "1.0"}, {"0", "false", "no", "0.0", ""}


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
    parts = _parts(table, split, named=options.split_column is not None)
    groups = tuple(name for name in table.header if plain_word(name) in GROUP_NAMES)
    box = box_columns(table.header)
    taken = {*content, *box, split if any(parts) else None, *groups, *options.groups, options.by}
    others = [name for name in table.header if name and name not in taken]
    label = _choose(
        table, options.label_column, "--label-column", tuple(n for n in LABEL_NAMES if n not in box)
    )
    if label is None and len(others) == 1:
        label = others[0]

    if label is not None:
        cells = table.column(label)
        labels = [() if cell in _BLANK_MARKS else split_labels(cell) for cell in cells]
        description = f"labels in {label!r}"
    else:
        labels = _ticked_labels(table, others)
        description = "a column per label" if others else "no labels"
    if any(parts):
        description += f", parts in {split!r}"

    kept = [(i, name) for i, name in enumerate(table.header) if name and name not in content]
    columns = [{name: cells[index] for index, name in kept} for _, cells in table.rows]
    used: dict[Role, Sequence[str | None]] = {
        "box": box,
        "group": [*groups, *options.groups],
        "split": [split] if any(parts) else [],
        "label": others if label is None else [label],
        "mask": content[1:],
        "path": content[:1],
    }
    role_of = {name: role for role, names in used.items() for name in names}
    roles: dict[str, Role] = {name: role_of.get(name, "kept") for name in table.header if name}
    use = TableUse(table.name, table.encoding, roles)
    return Annotations(labels, parts, columns, groups, description, use)


def _choose(table: Table, named: str | None, flag: str, usual: tuple[str, ...]) -> str | None:
    return table.require(named, flag) if named else table.find(usual)


def _parts(table: Table, column: str | None, *, named: bool) -> list[Part]:
    if column is None:
        return [""] * len(table.rows)
    cells = table.column(column)
    meaning: dict[str, Part] = {cell: part_named(cell) for cell in set(cells)}
    if plain_word(column).startswith("is") and {c.lower() for c in meaning} <= _YES | _NO:
        held_out: Part = "test" if "test" in column.lower() else "val"
        meaning = {cell: held_out if cell.lower() in _YES else "train" for cell in meaning}
    if any(meaning.values()) or named or plain_word(column) == "split":
        for (number, _), cell in zip(table.rows, cells, strict=True):
            if cell and not meaning[cell]:
                raise SortalError(
                    f"{table.name}, row {number}: {column!r} is {cell!r}. Write train, val or "
                    "test there, or rename the column if it is not the split."
                )
    return [meaning[cell] for cell in cells]


def _ticked_labels(table: Table, names: list[str]) -> list[tuple[str, ...]]:
    """Labels from a column of 0 and 1 for each."""
    ticks = {name: [cell.lower() for cell in table.column(name)] for name in names}
    if not all(set(cells) <= _YES | _NO for cells in ticks.values()):
        raise SortalError(
            f"{table.name} has no column named label or class. "
            f"Name the one to learn with --label-column: {some(names, 12)}."
        )
    labels = [
        tuple(name for name in names if ticks[name][row] in _YES) for row in range(len(table.rows))
    ]
    # A row of zeros says that no label applies, which blank cells do not.
    said = [any(ticks[name][row] for name in names) for row in range(len(table.rows))]
    return [found or (("none",) if told else ()) for found, told in zip(labels, said, strict=True)]
