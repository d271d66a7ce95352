"""Brief events in noise: the accuracy of `kernels`, and its time, with and without peaks."""

import logging
import time
from unittest.mock import patch

import numpy as np

import sortal
from benchmarks.measuring import parser_for, print_table, scratch
from sortal.core.features import kernel_transform

SIGNALS = 60
CASES = [(1000, 1), (2000, 3), (40_000, 3), (40_000, 1), (400_000, 3)]


def trial(steps, width, folder):
    random = np.random.default_rng(0)
    signals = random.normal(size=(SIGNALS, steps)).astype(np.float32)
    for signal in signals[::2]:
        at = random.integers(steps - width)
        signal[at : at + width] += 12
    started = time.process_time()
    run = sortal.train(signals, ["fault", "ok"] * (SIGNALS // 2), out=folder, kind="signal")
    return f"{run.metrics['accuracy']['value']:.1%}", f"{time.process_time() - started:.1f} s"


def rows(folder):
    trial(100, 1, folder)  # The first run loads the libraries.
    for steps, width in CASES:
        with patch.object(kernel_transform, "_MOST_STEPS_WITHOUT_PEAKS", steps):
            without = trial(steps, width, folder)
        yield f"{width} in {steps:,}", *trial(steps, width, folder), *without


if __name__ == "__main__":
    parser_for(__doc__).parse_args()
    logging.disable(logging.INFO)
    with scratch() as folder:
        columns = ["samples of 12 sigma", "accuracy", "CPU time", "shares alone", "their CPU time"]
        print_table(columns, rows(folder / "run"))
