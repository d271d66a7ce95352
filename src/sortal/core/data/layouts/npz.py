"""An .npz file of arrays, as Keras saves its sets."""

from pathlib import Path

from sortal.core.data.arrays import read_npz
from sortal.core.data.layouts import Reading
from sortal.core.data.options import DataOptions
from sortal.core.data.tree import Tree


def read(tree: Tree, options: DataOptions) -> Reading | None:
    found = tree.with_suffix(".npz")
    if len(found) != 1 or not isinstance(found[0].source, Path) or len(tree.examples) > 1:
        return None
    return Reading(read_npz(found[0].source, options.kind), {found[0].name: "examples"})
