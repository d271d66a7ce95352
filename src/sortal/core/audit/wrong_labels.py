"""Labels that are likely wrong, and classes of very uneven size."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from sortal.core.audit.findings import Finding
from sortal.core.data.dataset import LABEL_SEPARATOR, Dataset
from sortal.core.scoring.targets import TargetType

_LEAST_ODDS = 6.0
_UNEVEN_RATIO = 5


def find_wrong_labels(
    names: list[str],
    classes: list[str],
    truth: np.ndarray,
    probabilities: np.ndarray,
    target_type: TargetType,
) -> Iterator[Finding]:
    """From the probabilities of models that never saw the row or its group; most suspect first."""
    given, rival, guess = target_type.dissent(truth, probabilities)
    odds = rival / np.maximum(given, 1e-9)
    # A model that mostly answers the commonest class has no opinion on the rare ones.
    recognised = (guess & truth).sum(axis=0) >= 0.3 * truth.sum(axis=0)
    suspects = np.flatnonzero((odds >= _LEAST_ODDS) & truth[:, recognised].any(axis=1))
    for row in suspects[np.argsort(-odds[suspects], kind="stable")]:
        labelled, likely = (
            LABEL_SEPARATOR.join(classes[index] for index in np.flatnonzero(marks[row]))
            for marks in (truth, guess)
        )
        detail = f"labelled {labelled}, but looks like {likely or 'no class'} ({rival[row]:.0%})"
        yield Finding("wrong_label", names[row], (), detail)


def find_imbalance(dataset: Dataset) -> Iterator[Finding]:
    counts = Counter(label for example in dataset.examples for label in example.labels)
    if counts:
        (largest, most), (smallest, least) = counts.most_common()[0], counts.most_common()[-1]
        if most >= _UNEVEN_RATIO * least:
            detail = f"{largest!r} has {most:,} examples and {smallest!r} has {least:,}."
            yield Finding("imbalance", "", (), detail)
