"""What the words that people use for labels and splits mean."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace

from sortal.core.data.dataset import Dataset, Part
from sortal.core.data.sources import Unavailable
from sortal.core.errors import SortalError, some

MAX_CLASSES = 10_000

_PART_WORDS: dict[str, Part] = {
    **dict.fromkeys(["train", "training", "trainset", "trainval", "trn"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "valset", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "testset", "eval", "evaluation", "holdout"], "test"),
}
_UNLABELLED = {"unlabelled", "unlabeled", "unsorted", "nolabel"}


def plain_word(text: str) -> str:
    """'Image ID', 'image_id' and 'image-id' are one word."""
    return re.sub(r"[\W_]+", "", text.casefold())


def part_named(text: str) -> Part:
    """The part that 'Test', 'seg_train' or 'Validation Set' names, if exactly one."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)
    parts = {_PART_WORDS[word.lower()] for word in words if word.lower() in _PART_WORDS}
    return parts.pop() if len(parts) == 1 else ""


def clean_label(text: str) -> tuple[str, ...]:
    """One label, or none for a blank or a word for 'unlabelled'."""
    label = " ".join(unicodedata.normalize("NFC", text).split())
    return (label,) if label and plain_word(label) not in _UNLABELLED else ()


def split_labels(cell: str) -> tuple[str, ...]:
    """The labels in a table cell: 'rust;blight' and 'rust|blight' are two."""
    return tuple(dict.fromkeys(one for text in re.split("[;|]", cell) for one in clean_label(text)))


def merge_spellings(dataset: Dataset, *, siblings_differ: bool) -> Dataset:
    """Make 'Cat' and 'cat' one class, under the spelling that training uses most.

    Single letters stay apart, as do, with `siblings_differ`, folders that lie side by side.
    """
    uses: dict[str, Counter[tuple[str, Part]]] = defaultdict(Counter)
    for example in dataset.examples:
        for label in example.labels:
            uses[label.casefold()][label, example.part] += 1

    spelling = {}
    for folded, counts in uses.items():
        side_by_side = len({part for _, part in counts}) < len(counts)
        if len(folded) > 1 and not (siblings_differ and side_by_side):
            usual = max(counts, key=lambda use: (use[1] == "train", counts[use]))[0]
            spelling.update({label: usual for label, _ in counts if label != usual})
    if not spelling:
        return dataset
    note = (
        f"{some(spelling)} differ from other labels by capitals alone, and were merged with them."
    )
    return replace(respell(dataset, spelling), notes=(*dataset.notes, note))


def respell(dataset: Dataset, spelling: dict[str, str]) -> Dataset:
    examples = [
        replace(one, labels=tuple(dict.fromkeys(spelling.get(name, name) for name in one.labels)))
        for one in dataset.examples
    ]
    return replace(dataset, examples=examples)


def require_classes(dataset: Dataset) -> None:
    """Refuse labels that cannot be the classes of a classifier."""
    classes = dataset.classes
    failed = [one for one in dataset.examples if isinstance(one.source, Unavailable)]
    if len(classes) < 2 and failed:
        cause = getattr(failed[0].source, "cause", "")
        raise SortalError(f"Too little in {dataset.title} is usable. {failed[0].name}: {cause}.")
    if not classes:
        raise SortalError(
            f"{dataset.title} has no labels. Put the files in a folder per class, "
            "give a table of paths and labels, or take labels from file names with --pattern."
        )
    if len(classes) == 1:
        raise SortalError(
            f"{dataset.title} has a single class, {classes[0]!r}, so there is nothing to tell "
            "apart or to score. Add examples of another class."
        )
    counts = Counter(label for example in dataset.examples for label in example.labels)
    lone = sum(number == 1 for number in counts.values())
    fractions = sum(bool(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", name)) for name in classes)
    if len(classes) > 20 and fractions > len(classes) / 2:
        raise SortalError(
            f"The labels look like measurements ({some(classes, 3)}), and Sortal predicts classes. "
            "Name another column with --label-column, or sort the values into a few ranges."
        )
    if len(classes) > 5 and lone > counts.total() / 2:
        raise SortalError(
            f"The labels look like ids: {lone:,} of {counts.total():,} examples have a label of "
            f"their own ({some(classes, 3)}). Name the column of classes with --label-column."
        )
    if len(classes) > MAX_CLASSES:
        raise SortalError(f"There are {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
