"""Laying data out, for the tests of layouts."""

from helpers import touch_all

from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset


def lay(root, *pictures, **texts):
    """Empty pictures, and text files; give the latter as **{"train/labels.csv": text}."""
    touch_all(root, *pictures, *texts)
    for name, text in texts.items():
        (root / name).write_text(text)
    return root


def read(data, **options):
    return read_dataset(data, DataOptions(**options))


def said(dataset):
    return {one.name: (one.part, *one.labels) for one in dataset.examples}
