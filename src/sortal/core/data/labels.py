"""What the words that people use for labels and splits mean."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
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
COUNTED_PARTS: dict[str, Part] = {"0": "train", "1": "val", "2": "test"}
_UNLABELLED = {"unlabelled", "unlabeled", "unsorted", "nolabel"}
_QUANTITY = re.compile(
    r"(?P<whole>[-+]?(0|[1-9]\d{0,17}))([.,](?P<fraction>\d+))?(e[-+]\d+)?"
    r" ?(?P<unit>%|°.?|[cmk][mg])?"
)
_MEASURES = set(
    "% percent percentage pct age count weight mass height length area cover coverage price "
    "score severity temperature yield moisture".split()
)


def plain_word(text: str) -> str:
    """'Image ID', 'image_id' and 'image-id' are one word."""
    return re.sub(r"[\W_]+", "", text.casefold())


def words_of(text: str) -> list[str]:
    """In small letters: 'trainImages_2' has train and images."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]


def part_named(text: str) -> Part:
    """The part that 'Test', 'seg_train' or 'Validation Set' names, if exactly one."""
    parts = {_PART_WORDS[word] for word in words_of(text) if word in _PART_WORDS}
    return parts.pop() if len(parts) == 1 else ""


def clean_label(text: str) -> tuple[str, ...]:
    """One label, or none for a blank or a word for 'unlabelled'."""
    label = " ".join(unicodedata.normalize("NFC", text).split())
    return (label,) if label and plain_word(label) not in _UNLABELLED else ()


def split_labels(cell: str) -> tuple[str, ...]:
    """The labels in a table cell: 'rust;blight' and 'rust|blight' are two."""
    return tuple(dict.fromkeys(one for text in re.split("[;|]", cell) for one in clean_label(text)))


def whole_number(label: str) -> str:
    """pandas writes 1.0 for class 1 in a column that has a blank. 007 and 1.10 stay."""
    found = re.fullmatch(r"(-?\d+)(\.0+|,00?|\.0+e\+00)", label)
    return found[1] if found else label


def spelling_key(label: str) -> str:
    """What two spellings of one class have in common."""
    return whole_number(label).casefold()


def merge_spellings(dataset: Dataset, *, siblings_differ: bool) -> Dataset:
    """Make 'Cat' and 'cat' one class, under the spelling that training uses most.

    Single letters stay apart, as do, with `siblings_differ`, folders that lie side by side.
    """
    uses: dict[str, Counter[tuple[str, Part]]] = defaultdict(Counter)
    found = Counter((label, one.part) for one in dataset.examples for label in one.labels)
    for use, times in found.items():
        uses[spelling_key(use[0])][use] = times

    spelling = {}
    for folded, counts in uses.items():
        side_by_side = len({part for _, part in counts}) < len(counts)
        if (len(folded) > 1 or folded.isdigit()) and not (siblings_differ and side_by_side):
            usual = max(counts, key=lambda use: (use[1] == "train", counts[use]))[0]
            spelling.update({label: usual for label, _ in counts if label != usual})
    if not spelling:
        return dataset
    how = (
        "capitals" if all(a.casefold() == b.casefold() for a, b in spelling.items()) else "spelling"
    )
    note = f"{some(spelling)} differ from other labels by {how} alone, and were merged with them."
    return replace(respell(dataset, spelling), notes=(*dataset.notes, note))


def respell(dataset: Dataset, spelling: Mapping[str, str]) -> Dataset:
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
    kept = [name for table in dataset.tables for name in table.columns("kept")]
    if not classes and kept and not any(table.columns("label") for table in dataset.tables):
        raise SortalError(
            f"{dataset.title} has no labels: no column is named label or class. "
            f"Name the one to learn with --label-column: {some(kept, 12)}."
        )
    if not classes:
        raise SortalError(
            f"{dataset.title} has no labels. Put the files in a folder per class, "
            "give a table of paths and labels, or take labels from file names with --pattern. "
            f"{dataset.account.advice}".strip()
        )
    if len(classes) == 1:
        raise SortalError(
            f"{dataset.title} has a single class, {classes[0]!r}, so there is nothing to tell "
            f"apart or to score. Add examples of another class. {dataset.account.advice}".strip()
        )
    counts = Counter(label for example in dataset.examples for label in example.labels)
    lone = sum(number == 1 for number in counts.values())
    columns = [name for table in dataset.tables for name in table.columns("label")]
    if _are_measurements(counts, columns[0] if columns else ""):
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


def _are_measurements(counts: Counter[str], column: str) -> bool:
    """Class numbers run on without gaps, or have several examples each; measurements do neither."""
    found = [match for label in counts if (match := _QUANTITY.fullmatch(label))]
    if len(found) <= max(5, 0.8 * len(counts)):
        return False
    lone = sum(number == 1 for number in counts.values())
    fractions = sum(bool((match["fraction"] or "").strip("0")) for match in found)
    is_plain = max(fractions, sum(bool(match["unit"]) for match in found)) > len(found) / 2
    words = set(re.findall("[a-z]+|%", re.sub("(?<=[a-z])(?=[A-Z])", " ", column).lower()))
    if words & {"id", "class", "code", "category"} and not is_plain:
        return False
    if is_plain or words & _MEASURES:
        return len(found) > 20 or lone > counts.total() / 2
    wholes = {int(match["whole"]) for match in found}
    has_gaps = len(wholes) < 0.9 * (max(wholes) - min(wholes) + 1)
    return len(found) > 20 and max(wholes) <= 100 and has_gaps and lone > len(found) / 10
