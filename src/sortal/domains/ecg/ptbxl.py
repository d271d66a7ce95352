"""PTB-XL (Wagner et al. 2020): a table of records with their SCP statements, and ten folds."""

import re
from dataclasses import replace

from sortal.core.data.dataset import LABEL_SEPARATOR
from sortal.core.data.joining import read_together
from sortal.core.data.labels import whole_number
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.tables import Table, make_table, rows_of
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError

_CODES, _FOLD, _LOW, _HIGH = "scp_codes", "strat_fold", "filename_lr", "filename_hr"
_STATEMENTS = "scp_statements.csv"
_CLASSES = ("diagnostic_class", "diagnostic_subclass")
_KINDS = ("diagnostic", "form", "rhythm")
_PARTS = {"9": "val", "10": "test"}
_LOW_RATE = 100
_KEY = re.compile(r"""['"]([^'"]+)['"]\s*:""")


def read(tree: Tree, options: DataOptions) -> Reading | None:
    found = [entry for entry in tree.indexes(".csv") if _is_database(entry)]
    if len(found) != 1 or not any(name.endswith(".hea") for name in tree.by_name):
        return None
    entry, notes, used = found[0], [], {}
    table = _table(entry)
    label, split = options.label_column or _CODES, options.split_column

    if statements := tree.by_name.get("/".join((*entry.parts[:-1], _STATEMENTS))):
        table, used[statements.name] = _with_statements(table, _table(statements)), "class names"
        if not options.label_column and _CLASSES[0] in table.header:
            label = _CLASSES[0]
            others = [name for name in (_CLASSES[1], *_KINDS, _CODES) if name in table.header]
            notes.append(
                f"The labels are the diagnostic classes of {_STATEMENTS}. For others, give "
                f"--label-column with one of {', '.join(others)}."
            )
    if _FOLD in table.header and split in (None, _FOLD) and "split" not in table.header:
        parts = [_PARTS.get(whole_number(fold), "train") for fold in table.column(_FOLD)]
        split = None
        cells = table.column(table.require(label, "--label-column"))
        rows = zip(cells, parts, strict=True)
        tested = {frozenset(_KEY.findall(cell) or [cell]) for cell, part in rows if part == "test"}
        # An excerpt's fold 10 may hold one class, which would score nothing.
        if "train" in parts and len(tested) > 1:
            table, split = _with_column(table, "split", parts), "split"
            notes.append(f"By {_FOLD}, fold 10 is the test part and fold 9 the validation part.")

    path = options.path_column or _path_column(table, entry, tree, options)
    chosen = replace(options, path_column=path, label_column=label, split_column=split)
    reading = read_together([(entry, table)], tree, chosen, replaces=("table", "folders"))
    dataset = reading.dataset
    return replace(
        reading,
        dataset=replace(dataset, notes=(*notes, *dataset.notes)),
        used={**reading.used, **used},
        unnamed=f"not named in column {path!r} of {entry.name}",
    )


def _is_database(entry: FileEntry) -> bool:
    try:
        _, header = next(rows_of(entry.source, entry.name), (0, []))
    except SortalError:
        return False
    return _CODES in header and (_LOW in header or _HIGH in header)


def _table(entry: FileEntry) -> Table:
    text = rows_of(entry.source, entry.name)
    (_, header), *rows = text
    return make_table(entry.name, header, rows, text.encoding)


def _with_column(table: Table, name: str, cells: list[str]) -> Table:
    rows = [(number, [*row, cell]) for (number, row), cell in zip(table.rows, cells, strict=True)]
    return replace(table, header=[*table.header, name], rows=rows)


def _with_statements(table: Table, statements: Table) -> Table:
    """A column for each of the makers' tasks. A statement counts whatever its likelihood."""
    codes = [cells[0] for _, cells in statements.rows]
    stated = [_KEY.findall(cell) for cell in table.column(_CODES)]
    for task in (*_CLASSES, *_KINDS):
        if task in statements.header and task not in table.header:
            meaning = {
                code: code if task in _KINDS else cell
                for code, cell in zip(codes, statements.column(task), strict=True)
                if whole_number(cell) not in ("", "0")
            }
            labels = [sorted({meaning[code] for code in own if code in meaning}) for own in stated]
            table = _with_column(table, task, list(map(LABEL_SEPARATOR.join, labels)))
    return table


def _path_column(table: Table, entry: FileEntry, tree: Tree, options: DataOptions) -> str:
    """Each record is there at 100 and at 500 Hz, though many download only one of them."""
    order = (_HIGH, _LOW) if (options.rate or 0) > _LOW_RATE else (_LOW, _HIGH)

    def present(column: str) -> int:
        cells = table.column(column)
        sampled = cells[:: len(cells) // 200 + 1]
        return sum(bool(tree.locator.candidates(cell, entry.parts[:-1])) for cell in sampled)

    return max((column for column in order if column in table.header), key=present)
