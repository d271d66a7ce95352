"""Several tables or lists about the same files become one Dataset."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from sortal.core.data.columns import box_columns
from sortal.core.data.dataset import Dataset, Example, Part, with_relative_names
from sortal.core.data.folders import class_folders
from sortal.core.data.labels import merge_spellings, part_named, plain_word
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.path_table import read_path_table
from sortal.core.data.tables import Table
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, count, listed, some

_MOST_IN_TWO_PARTS = 0.2
"""Past this share, the tables are several ways to split the files, and no faulty one."""


def read_together(
    tables: Sequence[tuple[FileEntry, Table]],
    tree: Tree,
    options: DataOptions,
    left_out: Mapping[str, str] | None = None,
    replaces: tuple[str, ...] = (),
) -> Reading:
    """Tables about different files add rows, and tables about the same files add columns."""
    datasets, refusals = [], []
    has_class_folders = class_folders(tree.examples)
    for entry, table in tables:
        own = _flags_for(table, [table for _, table in tables], options)
        read = partial(read_path_table, table, tree.locator, own, entry.parts[:-1], part_of(entry))
        try:
            found = read(with_labels=own.label_column == options.label_column)
        except SortalError as error:
            if options.label_column:
                raise
            found = read(with_labels=False)
            refusals.append((found, error))
        # One column among others that merely could be a label does not rival class folders.
        if has_class_folders and found.tables[0].label_is_guess and table.header[2:]:
            found = read(with_labels=False)
        if tree.given and not found.tables[0].columns("split"):  # Alone, test.csv is no part.
            found = replace(found, examples=[replace(one, part="") for one in found.examples])
        datasets.append(found)
    # A table needs no labels if other tables or the folders give them, or if it is the test.
    labelled = {one.name for dataset in datasets for one in dataset.examples if one.labels}
    for found, refusal in refusals:
        is_spared = labelled and (found.examples[0].part == "test" or labelled & set(found.names))
        if not is_spared and (labelled or not has_class_folders):
            raise refusal
    names = [entry.name for entry, _ in tables]
    return Reading(
        joined(datasets, tree.title),
        {one.title: "labels" if one.classes else "columns" for one in datasets},
        left_out or {},
        f"not named in {listed(names) if len(names) < 4 else 'any table or list'}",
        replaces,
    )


def part_of(entry: FileEntry) -> Part:
    """The part that a table's own name gives, or else the nearest folder's."""
    names = (PurePosixPath(entry.name).stem, *reversed(entry.parts[:-1]))
    return next((part for name in names if (part := part_named(name))), "")


def _flags_for(table: Table, tables: list[Table], options: DataOptions) -> DataOptions:
    """A flag's column must be in one of the tables, and need not be in all."""

    def has(table: Table, name: str) -> bool:
        return plain_word(name) in map(plain_word, table.header)

    for flag in ("path_column", "label_column", "split_column"):
        name = getattr(options, flag)
        if name and not has(table, name) and any(has(other, name) for other in tables):
            options = replace(options, **{flag: None})  # type: ignore[arg-type]
    return options


def joined(datasets: Sequence[Dataset], title: str) -> Dataset:
    """One example for each file or box, however many rows are about it."""
    about: dict[tuple[str, ...], list[tuple[str, Example]]] = defaultdict(list)
    for dataset in datasets:
        box = box_columns(dataset.examples[0].columns)
        for one in dataset.examples:
            about[one.name, *(one.columns.get(name, "") for name in box)].append(
                (dataset.title, one)
            )
    parts = {key: _parts(rows) for key, rows in about.items()}
    notes = [note for dataset in datasets for note in dataset.notes]
    in_two = sum(len(found) > 1 for found in parts.values())
    if len(datasets) > 1 and in_two > _MOST_IN_TWO_PARTS * len(about):
        notes.append(
            f"The tables put {count(in_two, 'file')} in more than one part, so Sortal makes its "
            "own split."
        )
        parts = dict.fromkeys(about, [""])  # noqa: RUF024
    examples = [one for key, rows in about.items() for one in _merged(rows, parts[key])]
    main = max(datasets, key=lambda dataset: len(dataset.classes))
    layout = main.layout
    if len(datasets) > 1:
        layout = layout.replace("a table", count(len(datasets), "table"), 1)
    dataset = Dataset(
        with_relative_names(examples),
        title,
        layout,
        group_columns=tuple(dict.fromkeys(n for one in datasets for n in one.group_columns)),
        notes=tuple(dict.fromkeys(notes)),
        tables=tuple(use for one in datasets for use in one.tables),
    )
    return merge_spellings(dataset, siblings_differ=False)


def _parts(rows: list[tuple[str, Example]]) -> list[Part]:
    """A file in two parts stays in both, for the audit to name. trainval.txt yields to val.txt."""
    if len(rows) == 1:
        return [rows[0][1].part]
    exact = [one.part for table, one in rows if one.part and "trainval" not in plain_word(table)]
    return list(dict.fromkeys(exact or [one.part for _, one in rows if one.part])) or [""]


def _merged(rows: list[tuple[str, Example]], parts: list[Part]) -> list[Example]:
    first = rows[0][1]
    if len(rows) == 1 and parts == [first.part]:
        return [first]
    columns = {name: cell for _, one in reversed(rows) for name, cell in one.columns.items()}
    mask = next((one.mask for _, one in rows if one.mask is not None), None)
    examples = []
    for part in parts:
        said: dict[str, dict[str, None]] = defaultdict(dict)
        for table, one in rows:
            if one.labels and (len(parts) == 1 or one.part in (part, "")):
                said[table] |= dict.fromkeys(one.labels)
        if len({frozenset(map(str.casefold, labels)) for labels in said.values()}) > 1:
            shown = [f"{some(labels)} in {table}" for table, labels in said.items()]
            raise SortalError(
                f"{first.name} is {listed(shown)}. Give the table to learn from as DATA, or name "
                "its column with --label-column."
            )
        labels = tuple(next(iter(said.values()), ()))
        examples.append(replace(first, labels=labels, part=part, columns=columns, mask=mask))
    return examples
