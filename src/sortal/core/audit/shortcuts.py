"""Whether something other than what a picture shows gives its label away."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from sortal.core.audit.copies import number_keys
from sortal.core.audit.findings import Finding
from sortal.core.data.dataset import LABEL_SEPARATOR
from sortal.core.features.feature_set import FeatureSet
from sortal.core.scoring.intervals import wilson
from sortal.core.scoring.splits import grouped_folds, renumber, sample_rows

PROPERTIES = {
    "format": "File format",
    "mode": "Colour mode (grey, RGB, ...)",
    "jpeg_tables": "JPEG quality (quantisation tables)",
    "camera": "Camera model",
    "software": "EXIF software",
}
_OF_SOUND = {"format": "File format", "rate": "Sampling rate", "channels": "The number of channels"}
_LEAST_GAIN = 0.25
"""The share of the way from chance to perfect that raises the alarm."""
_MOST_ROWS = 20_000


def find_shortcuts(feature_set: FeatureSet, groups: np.ndarray) -> Iterator[Finding]:
    labelled = np.flatnonzero([bool(example.labels) for example in feature_set.dataset.examples])
    rows = labelled[sample_rows(len(labelled), _MOST_ROWS)]
    candidates = {
        title: [renumber(values[rows]) for values in encodings if len(set(values[rows])) > 1]
        for title, encodings in _encodings(feature_set).items()
    }
    labels = [LABEL_SEPARATOR.join(feature_set.dataset.examples[row].labels) for row in rows]
    names, classes = np.unique(labels, return_inverse=True)
    if len(names) < 2 or not any(candidates.values()):
        return
    folds = grouped_folds(classes[:, None] == np.arange(len(names)), groups[rows], 5, seed=0)
    support = np.bincount(classes)
    chance = 1 / len(names)
    for title, encodings in candidates.items():
        if not encodings:
            continue
        guesses = [_guess(values, classes, folds) for values in encodings]
        guess = max(guesses, key=lambda one: (np.bincount(classes, one == classes) / support).sum())
        hits = np.bincount(classes, guess == classes)
        balanced = (hits / support).mean()
        # Half the sample size makes room for having tried several properties.
        low, _ = wilson(balanced, len(names) ** 2 / (1 / support).sum() / 2)
        called = np.bincount(guess[guess >= 0], minlength=len(names))
        marked = np.flatnonzero((2 * hits / (support + called) >= 0.9) & (support >= 10))
        if balanced >= chance + _LEAST_GAIN * (1 - chance) and low > chance:
            detail = (
                f"{title} alone predicts the label: {balanced:.0%} balanced accuracy, "
                f"where chance is {chance:.0%}."
            )
        elif len(marked) and low > chance:
            detail = (
                f"{title} alone gives away class {str(names[marked[0]])!r}: "
                f"{hits[marked[0]]:.0f} of its {support[marked[0]]} examples."
            )
        else:
            continue
        yield Finding("shortcut", "", (), detail)


def _encodings(feature_set: FeatureSet) -> dict[str, list[np.ndarray]]:
    """For each property, one or more ways to sort examples into kinds by it."""
    if feature_set.dataset.kind == "signal":
        lengths = np.array(feature_set.fact("length"))
        stored = {title: [number_keys(feature_set.fact(n))] for n, title in _OF_SOUND.items()}
        return {"Signal length": [lengths, _ranges(lengths)]} | stored
    width, height = np.array(feature_set.fact("width")), np.array(feature_set.fact("height"))
    sizes = [width * 2**20 + height, _ranges(width * height), _ranges(width / height)]
    tags = {title: [number_keys(feature_set.fact(name))] for name, title in PROPERTIES.items()}
    return {"Picture size": sizes} | tags


def _ranges(values: np.ndarray) -> np.ndarray:
    return np.digitize(values, np.quantile(values, np.linspace(0, 1, 9)[1:-1]))


def _guess(values: np.ndarray, classes: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The class that each row's value points to in the other folds; -1 if they lack the value."""
    weights = 1 / np.bincount(classes)[classes]
    guess = np.full(len(values), -1)
    for fold in np.unique(folds):
        out = folds != fold
        shape = values.max() + 1, classes.max() + 1
        votes = sparse.csr_array((weights[out], (values[out], classes[out])), shape)
        guess[~out] = np.where(votes.sum(axis=1) > 0, votes.argmax(axis=1), -1)[values[~out]]
    return guess
