"""The innermost folders as classes, as in site1/healthy/ and Fruit/Apple/."""

from dataclasses import replace

from sortal.core.data.folders import are_a_series, is_store, read_folders
from sortal.core.data.labels import clean_label, merge_spellings, part_named
from sortal.core.data.layouts import Reading
from sortal.core.data.options import DataOptions
from sortal.core.data.tree import Tree

OUTER = "outer folder"
_LEAST_GROUPS = 5


def read(tree: Tree, options: DataOptions) -> Reading | None:
    """Only when asked for: it reads the same folders as a folder per class does."""
    if options.layout != "inner-folders":
        return None
    outer = read_folders(tree.examples, tree.title)
    examples = []
    for one in outer.examples:
        named = (name for name in reversed(one.name.split("/")[:-1]) if not is_store(name))
        inner = next((name for name in named if not one.part or part_named(name) != one.part), "")
        columns = {**one.columns, OUTER: "".join(one.labels)}
        examples.append(replace(one, labels=one.labels and clean_label(inner), columns=columns))
    # Many numbered folders, each with its own class folders, are patients or plots.
    are_groups = len(outer.classes) >= _LEAST_GROUPS and are_a_series(outer.classes)
    dataset = replace(
        outer,
        examples=examples,
        layout="a class for each innermost folder",
        group_columns=(OUTER,) if are_groups else (),
    )
    dataset = merge_spellings(dataset, siblings_differ=False)
    return None if dataset.classes in ([], outer.classes) else Reading(dataset)
