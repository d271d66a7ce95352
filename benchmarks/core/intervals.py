"""How often the 95% intervals cover the truth in seeded simulations, and how wide they are."""

import itertools

import numpy as np

from benchmarks.measuring import print_table
from sortal.core.scoring.intervals import wilson
from sortal.core.scoring.metrics import measure

TRIALS = 1000


def simulate(size, group_size, accuracy, random):
    """Two even classes. Each group has an accuracy of its own, correlating its rows by 0.3."""
    groups = np.arange(size) // group_size
    chances = random.beta(accuracy * 7 / 3, (1 - accuracy) * 7 / 3, groups.max() + 1)
    truth = np.eye(2, dtype=bool)[random.permutation(size) % 2]
    chosen = truth == (random.random(size) < chances[groups])[:, None]
    return measure(truth, chosen, chosen.astype(float), groups).overall


def rows():
    random = np.random.default_rng(0)
    for (size, group_size), truth in itertools.product(
        [(30, 1), (30, 5), (1000, 1), (1000, 50)], (0.7, 0.9, 0.97)
    ):
        trials = [simulate(size, group_size, truth, random) for _ in range(TRIALS)]
        covered = [
            np.mean([trial[name].low <= truth <= trial[name].high for trial in trials])
            for name in ("accuracy", "balanced_accuracy", "macro_f1", "roc_auc")
        ]
        value, low, high = np.array([trial["accuracy"] for trial in trials]).T
        width = np.mean((high - low) / np.diff(wilson(value, size), axis=0))
        yield (
            size,
            size // group_size,
            truth,
            *(f"{share:.1%}" for share in covered),
            f"{width:.2f}",
        )


if __name__ == "__main__":
    header = "rows, groups, truth, accuracy, balanced, macro F1, AUC, width against Wilson"
    print_table(header.split(", "), rows())
