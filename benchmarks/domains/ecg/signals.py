"""Signals: the UCR sets and MIT-BIH, beside aeon's MiniRocketClassifier."""

import subprocess

import numpy as np

from benchmarks.measuring import interval, parser_for, print_table, scratch, timed, train
from sortal.core.data.options import DataOptions
from sortal.core.data.read import cut_up, read_dataset

AEON = """
import sys, numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
data = np.load(sys.argv[1])
model = MiniRocketClassifier(n_jobs=-1, random_state=0).fit(data["x_train"], data["y_train"])
print(model.score(data["x_test"], data["y_test"]))
"""
PATIENCE = 5
"""The peer is stopped at this many times Sortal's time."""


def beside_aeon(python, data, folder, our_seconds):
    """The peer starts from ready arrays, so its time has no reading or beat cutting in it."""
    if not python:
        return "–", "–"
    dataset = cut_up(read_dataset(data, DataOptions()), DataOptions(), None)
    arrays = {}
    for part in ("train", "test"):
        examples = [one for one in dataset.examples if one.part == part]
        arrays[f"x_{part}"] = np.array([one.source.samples[:1] for one in examples])
        arrays[f"y_{part}"] = np.array([one.labels[0] for one in examples])
    np.savez(folder / "arrays.npz", **arrays)
    command = [python, "-c", AEON, folder / "arrays.npz"]
    try:  # The first run also warms numba's cache.
        subprocess.run(command, capture_output=True, timeout=max(90, PATIENCE * our_seconds))
    except subprocess.TimeoutExpired as stopped:
        return "–", f"stopped after {stopped.timeout:.0f} s"
    timing = timed(*command)
    return f"{float(timing.output):.1%}", f"{timing.seconds:.1f} s"


def scores(given, folder):
    sets = [*sorted((given.data / "ucr").iterdir()), given.data / "mitdb/records.csv"]
    for data in sets:
        timing, metrics = train(data, folder / "run")
        ours = (
            interval(metrics["accuracy"]),
            f"{timing.seconds:.1f} s",
            f"{timing.megabytes:.0f} MB",
        )
        yield (
            data.relative_to(given.data),
            *ours,
            *beside_aeon(given.aeon_python, data, folder, timing.seconds),
        )


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--aeon-python", help="a Python that has aeon")
    given = parser.parse_args()
    with scratch() as folder:
        print_table(
            ["data", "accuracy", "time", "memory", "aeon", "aeon's time"], scores(given, folder)
        )
