"""Groups that the files' own paths give away."""

import re
from dataclasses import replace

from sortal.core.data.columns import box_columns
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.group_columns import choose_groups

_ROBOFLOW_VARIANT = re.compile(r"([^/]+)\.rf\.[0-9a-zA-Z]{8,}\.\w+$")
_SUBJECT_FOLDER = re.compile(r"(?:^|/)((?:patient|subject|participant)[-_ ]?\d+)/", re.IGNORECASE)


def with_name_groups(dataset: Dataset) -> Dataset:
    if any(".rf." in name for name in dataset.names):
        dataset = _grouped(dataset, "original", list(map(_original, dataset.examples)))
    subjects = list(map(_subject, dataset.examples))
    if any(subjects):
        labels, parts = [one.labels for one in dataset.examples], dataset.parts.tolist()
        # The subjects may be the very classes.
        if choose_groups({"folder": subjects}, labels, parts)[0]:
            dataset = _grouped(dataset, "subject folder", subjects)
    return dataset


def _original(example: Example) -> str:
    """Roboflow names the variants of x.jpg as x_jpg.rf.HASH.jpg. Each class may have its x.jpg."""
    found = _ROBOFLOW_VARIANT.search(example.name)
    if not found:
        return example.name
    return found[1] if box_columns(example.columns) else "/".join((*example.labels, found[1]))


def _subject(example: Example) -> str:
    """Each part may count its subjects from 1."""
    found = _SUBJECT_FOLDER.search(example.name)
    return f"{example.part} {found[1]}".strip() if found else ""


def _grouped(dataset: Dataset, column: str, cells: list[str]) -> Dataset:
    """As it was, unless the cells tie some files together and leave others apart."""
    if column in dataset.examples[0].columns or not 1 < len(set(cells)) < len(set(dataset.names)):
        return dataset
    examples = [
        replace(one, columns={**one.columns, column: cell})
        for one, cell in zip(dataset.examples, cells, strict=True)
    ]
    return replace(dataset, examples=examples, group_columns=(*dataset.group_columns, column))
