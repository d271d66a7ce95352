"""Several tables or lists about the same files become one Dataset."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sortal.core.data.columns import LABEL_NAMES, box_columns
from sortal.core.data.dataset import NAMES_CROPS, Dataset, Example, Part, with_relative_names
from sortal.core.data.folders import class_folders, read_folders
from sortal.core.data.labels import merge_spellings, part_named, plain_word
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.path_table import read_path_table
from sortal.core.data.tables import Table
from sortal.core.data.tree import LABELS_FILE, Tree
from sortal.core.errors import SortalError, count, listed, some
from sortal.core.files import display_name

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
    headers = [table for _, table in tables]
    folders = read_folders(tree.examples, "") if class_folders(tree.examples) else None
    if folders and not options.label_column:
        options = replace(options, label_column=_column_of_classes(headers, folders.classes))

    def read(entry: FileEntry, table: Table, with_labels: bool) -> Dataset:
        own, where = _flags_for(table, headers, options), (entry.parts[:-1], part_of(entry))
        with_labels = with_labels and own.label_column == options.label_column
        found = read_path_table(table, tree.locator, own, *where, with_labels=with_labels)
        if tree.given and len(tables) == 1 and not found.tables[0].columns("split"):
            return replace(found, examples=[replace(one, part="") for one in found.examples])
        return found

    datasets, refusals = [], {}
    for entry, table in tables:
        try:
            datasets.append(read(entry, table, True))
        except SortalError as error:
            if options.label_column:
                raise
            datasets.append(read(entry, table, False))
            refusals[entry.name] = error
    sure = [dataset for dataset in datasets if not dataset.tables[0].label_is_guess]
    homes = {one.name: one.labels for one in folders.examples if one.labels} if folders else {}
    # Folders tell nothing of files that all lie in one.
    folders_tell = len({homes[n] for one in datasets for n in one.names if n in homes}) > 1
    labelled = {one.name for dataset in sure for one in dataset.examples if one.labels}
    for index, (entry, table) in enumerate(tables):
        found = datasets[index]
        is_labelled = 2 * len(labelled.intersection(found.names)) > len(set(found.names))
        # A column that merely could be the label yields to another table, and to class folders.
        if found.tables[0].label_is_guess and (is_labelled or (folders_tell and table.header[2:])):
            datasets[index] = read(entry, table, False)
        is_test = found.examples[0].part == "test" and any(one.classes for one in datasets)
        is_aside = 10 * len(found) < len(tree.examples)
        if entry.name in refusals and not (is_labelled or is_test or is_aside or folders_tell):
            raise refusals[entry.name]
    datasets, unused = _boxes_or_wholes(datasets)
    names = [entry.name for entry, _ in tables]
    dataset = joined(datasets, tree.title)
    if dataset.tables[0].columns("box") and names != [LABELS_FILE]:
        dataset = replace(dataset, notes=(NAMES_CROPS, *dataset.notes), crop_notes=(NAMES_CROPS,))
    return Reading(
        dataset,
        {one.title: "labels" if one.classes else "columns" for one in datasets},
        {**(left_out or {}), **unused},
        f"not named in {listed(names) if len(names) < 4 else 'any table or list'}",
        replaces,
    )


def _column_of_classes(tables: list[Table], classes: list[str]) -> str | None:
    """A column that holds just the class folders' names, in tables without a usual label column."""
    if classes == ["0", "1"]:  # Any column of ticks would fit.
        return None
    if any(plain_word(name) in LABEL_NAMES for table in tables for name in table.header):
        return None
    fitting = (n for table in tables for n in table.header if set(table.column(n)) == set(classes))
    return next(filter(None, fitting), None)


def _boxes_or_wholes(datasets: list[Dataset]) -> tuple[list[Dataset], dict[str, str]]:
    """Labels of boxes and of whole pictures do not mix. Those for more files are kept."""
    boxes = [one for one in datasets if one.tables[0].columns("box")]
    wholes = [one for one in datasets if not one.tables[0].columns("box")]
    if not boxes:
        return datasets, {}
    of_boxes, of_wholes = (
        len({one.name for dataset in kind for one in dataset.examples if one.labels})
        for kind in (boxes, wholes)
    )
    kept, others = (boxes, wholes) if of_boxes >= of_wholes else (wholes, boxes)
    about = "whole pictures" if kept is boxes else "boxes"
    return kept, {
        one.title: f"it is about {about}; to learn those, give it as DATA" for one in others
    }


def part_of(entry: FileEntry) -> Part:
    """The part that a table's own name gives, or else the nearest folder's."""
    names = (PurePosixPath(entry.name).stem, *reversed(entry.parts[:-1]))
    # train_val.txt is about training, and eval_partition.txt about every part.
    names = tuple(re.sub(r"(?i)(?<=train)[-_ ](?=val)|eval.partition", "", name) for name in names)
    return next((part for name in names if (part := part_named(name))), "")


def with_other_parts(path: Path, words: Sequence[str]) -> list[FileEntry]:
    """X_TRAIN.ts brings X_TEST.ts along, where `words` has 'test'."""
    twins = [path]
    if part_named(path.stem) == "train":
        twins += [
            path.with_name(path.name.replace(spell("train"), spell(word)))
            for word in words
            for spell in (str.lower, str.title, str.upper)
            if spell("train") in path.name
        ]
    return [FileEntry((display_name(twin.name),), twin) for twin in twins if twin.is_file()]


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
