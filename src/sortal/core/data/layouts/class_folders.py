"""A folder per class, or one flat folder."""

from sortal.core.data.folders import read_folders
from sortal.core.data.layouts import Reading
from sortal.core.data.options import DataOptions
from sortal.core.data.tree import Tree


def read(tree: Tree, options: DataOptions) -> Reading | None:
    if not tree.examples:
        return None
    return Reading(read_folders(tree.examples, tree.title, has_pattern=options.pattern is not None))
