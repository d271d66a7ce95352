"""Shuffled windows with a random label per recording: their score, and what finding them costs."""

import tempfile
import time
from unittest.mock import patch

import numpy as np

import sortal
from sortal.core.audit import checks


def trial(recordings, each, overlap, steps=128):
    random, hop = np.random.default_rng(0), round(steps * (1 - overlap))
    noise = random.normal(size=(recordings, steps + hop * each + 4)).cumsum(axis=1)
    whole = (noise[:, 4:] - noise[:, :-4]).round(4)
    windows = np.stack([whole[:, hop * n :][:, :steps] for n in range(each)], 1).reshape(-1, steps)
    order, labels = random.permutation(len(windows)), random.permutation(recordings) % 2
    find, spent = checks.find_overlaps, []

    def timed(*given):
        started = time.process_time()
        found = find(*given)
        spent.append(time.process_time() - started)
        return found

    started = time.process_time()
    with tempfile.TemporaryDirectory() as out, patch.object(checks, "find_overlaps", timed):
        metrics = sortal.train(windows[order], labels[order // each], out=out).metrics
    print(
        f"{len(windows):,} windows of {recordings:,} recordings, overlap {overlap:.0%}: "
        f"{metrics['findings']['overlap']:,} groups; accuracy {metrics['accuracy']['value']:.1%}, "
        f"random split {metrics['accuracy_under_random_split']['value']:.1%}; finding took "
        f"{sum(spent):.1f} of {time.process_time() - started:.1f} CPU seconds"
    )


if __name__ == "__main__":
    trial(100, 15, 0.5)
    trial(100, 15, 0.9)
    trial(1000, 100, 0.9)
