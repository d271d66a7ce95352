"""The table that `sortal label` writes. It wins for the files that it names."""

from dataclasses import replace

from sortal.core.data.columns import box_columns
from sortal.core.data.dataset import Example
from sortal.core.data.joining import joined
from sortal.core.data.labels import merge_spellings, respell
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.path_table import read_path_table, table_with_header
from sortal.core.data.patterns import apply_pattern
from sortal.core.data.tree import Tree


def with_own_labels(
    reading: Reading | None, entry: FileEntry, tree: Tree, options: DataOptions
) -> Reading:
    """Other files keep the label that `reading` gave them."""
    if reading and reading.dataset.tables:  # The flags are about the user's table.
        options = replace(options, path_column=None, label_column=None, split_column=None)
    table = table_with_header(entry, tree.locator, options)
    own = joined([read_path_table(table, tree.locator, options)], tree.title)
    unnamed = f"not named in {entry.name}"
    if reading is None:
        own = apply_pattern(own, options.pattern) if options.pattern else own
        return Reading(own, {entry.name: "labels"}, unnamed=unnamed)

    own = respell(own, reading.dataset.class_numbers)
    given, named = reading.dataset, set(map(_key, own.examples))
    before = {_key(one): one for one in given.examples}
    examples = [
        replace(one, part=one.part or old.part, columns={**old.columns, **one.columns})
        if (old := before.get(_key(one)) or before.get((one.name,)))
        else one
        for one in own.examples
    ]
    # Labelling starts from the given labels. If none of them is left, they were set aside.
    kept = {name.casefold() for name in own.classes} & {name.casefold() for name in given.classes}
    others = [one for one in given.examples if one.labels and _key(one) not in named]
    # Tiles cannot stand beside whole pictures.
    is_cut_alike = len({bool(box_columns(one.columns)) for one in [examples[0], *others[:1]]}) == 1
    if (own.classes[1:] and not kept) or not is_cut_alike:
        others = []
    dataset = replace(
        given,
        examples=examples + others,
        layout=f"{entry.name}, and for other files {given.layout}" if others else own.layout,
        group_columns=tuple(dict.fromkeys([*given.group_columns, *own.group_columns])),
        notes=(*own.notes, *given.notes) if others else own.notes,
        tables=(*own.tables, *given.tables),
    )
    return replace(
        reading,
        dataset=merge_spellings(dataset, siblings_differ=False) if others else dataset,
        used={**reading.used, entry.name: "labels"},
        unnamed=unnamed,
    )


def _key(example: Example) -> tuple[str, ...]:
    """A file, or one box in it. Labelling rounds boxes to whole pixels."""
    cells = (str(example.columns[name]) for name in box_columns(example.columns))
    return example.name, *(
        str(round(float(c))) if c.replace(".", "", 1).isdecimal() else c for c in cells
    )
