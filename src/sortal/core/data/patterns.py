"""--pattern: labels, groups and other columns from file names."""

import re
from dataclasses import replace

from sortal.core.data.dataset import Dataset
from sortal.core.data.labels import clean_label, merge_spellings, part_named
from sortal.core.errors import SortalError, count, some

_USUAL_PATTERNS = (r"^(?P<label>\D+?)[-_. ]*\d+\.\w+$", r"^(?P<label>[^-_. ]+)[-_. ].*\.")


def suggest_pattern(paths: list[str]) -> tuple[str, list[str]] | None:
    """A pattern that would sort these files into a few classes, and those classes."""
    names = [path.rpartition("/")[2] for path in paths]
    for pattern in _USUAL_PATTERNS:
        labels = [found["label"] for name in names if (found := re.search(pattern, name))]
        classes = sorted(set(labels))
        is_few = 1 < len(classes) <= len(names) / 3 and not all(map(part_named, classes))
        if is_few and len(labels) > 0.9 * len(names):
            return pattern, classes
    return None


def compiled(pattern: str) -> re.Pattern[str]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise SortalError(f"--pattern is not a regular expression: {error}.") from error
    if not expression.groupindex:
        raise SortalError(
            "--pattern needs a group named label or group, "
            r"such as '(?P<label>[a-z]+)_(?P<group>\d+)'."
        )
    return expression


def gives_labels(pattern: str | None) -> bool:
    return pattern is not None and "label" in compiled(pattern).groupindex


def apply_pattern(dataset: Dataset, pattern: str) -> Dataset:
    """It is searched in the files' names; if it fits none of them, in their paths."""
    expression, takes_labels = compiled(pattern), gives_labels(pattern)
    paths = [one.place.file or one.name for one in dataset.examples]
    names = [path.rpartition("/")[2] for path in paths]
    matches = list(map(expression.search, names))
    if not any(matches):
        matches = list(map(expression.search, paths))
    missed = [name for name, match in zip(names, matches, strict=True) if not match]
    if len(missed) == len(names):
        raise SortalError(f"--pattern matches none of the file names, such as {some(missed, 3)}.")

    # A table's own column of that name stays, so that both groupings hold.
    taken = {name for one in dataset.examples for name in one.columns} - {"folder"}
    column = {n: f"{n} in name" if n in taken else n for n in expression.groupindex}
    examples = []
    for example, match in zip(dataset.examples, matches, strict=True):
        found = match.groupdict("") if match else {}
        labels = clean_label(found.pop("label", "")) if takes_labels else example.labels
        columns = {**example.columns, **{column[name]: text for name, text in found.items()}}
        examples.append(replace(example, labels=labels, columns=columns))
    note = f"--pattern does not match {count(len(missed), 'file name')}: {some(missed, 3)}."
    groups = (column["group"],) if "group" in column else ()
    dataset = replace(
        dataset,
        examples=examples,
        layout="labels from file names" if takes_labels else dataset.layout,
        group_columns=(*dataset.group_columns, *groups),
        notes=(*dataset.notes, note) if missed else dataset.notes,
    )
    return merge_spellings(dataset, siblings_differ=False) if takes_labels else dataset
