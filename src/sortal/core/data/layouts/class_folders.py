"""A folder per class, or one flat folder."""

from dataclasses import replace

from sortal.core.data.folders import merely_store, read_folders
from sortal.core.data.layouts import Reading
from sortal.core.data.options import DataOptions
from sortal.core.data.patterns import gives_labels
from sortal.core.data.tree import Tree
from sortal.core.errors import some


def read(tree: Tree, options: DataOptions) -> Reading | None:
    if not tree.examples:
        return None
    dataset = read_folders(tree.examples, tree.title, has_pattern=options.pattern is not None)
    if dataset.classes[1:] and merely_store(dataset.classes) and not gives_labels(options.pattern):
        note = (
            f"The classes are the folders {some(dataset.classes)}. If those only store the files, "
            "put a table of paths and labels beside them."
        )
        dataset = replace(dataset, notes=(*dataset.notes, note))
    return Reading(dataset)
