"""Signals: the UCR sets and MIT-BIH, beside aeon's MiniRocketClassifier; and a 24-hour record."""

import csv
import shutil
import subprocess
from collections import Counter

import numpy as np
import wfdb

import sortal
from benchmarks.measuring import SORTAL, interval, parser_for, print_table, scratch, timed, train
from sortal.core.data.options import DataOptions
from sortal.core.data.read import cut_up, read_dataset
from sortal.domains.ecg.wfdb_records import WfdbRecord

AEON = """
import sys, numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
data = np.load(sys.argv[1])
model = MiniRocketClassifier(n_jobs=-1, random_state=0).fit(data["x_train"], data["y_train"])
print(model.score(data["x_test"], data["y_test"]))
"""
PATIENCE = 5
"""The peer is stopped at this many times Sortal's time."""
MATCH_SECONDS = 0.15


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


def by_class(metrics):
    f1 = ", ".join(f"{c} {metrics['per_class'][c]['f1']['value']:.2f}" for c in "NSV")
    return f"{interval(metrics['accuracy'])}; F1 {f1}"


def without_annotations(model, mitdb, folder):
    """A found beat matches a marked one within 150 ms."""
    tally = Counter()
    for row in csv.DictReader((mitdb / "records.csv").read_text().splitlines()):
        if row["split"] == "test":
            for suffix in (".hea", ".dat"):
                shutil.copy(mitdb / (row["path"] + suffix), folder)
            record = WfdbRecord(mitdb / f"{row['path']}.hea")
            marks = record.annotations("atr")
            found = [one for one in model.predict(folder / row["path"]) if one.label]
            samples = np.array([one.details["sample"] for one in found])
            nearest = abs(samples - marks.beats[:, None]).argmin(axis=1)
            near = abs(samples[nearest] - marks.beats) <= MATCH_SECONDS * record.rate
            matches = {int(nearest[i]): marks.classes[i] for i in np.flatnonzero(near)}
            right = sum(found[place].label == truth for place, truth in matches.items())
            tally.update(marked=len(near), found=len(found), matched=len(matches), right=right)
    yield "beat finder on DS2: sensitivity", f"{tally['matched'] / tally['marked']:.2%}"
    yield "beat finder on DS2: positive predictivity", f"{tally['matched'] / tally['found']:.2%}"
    all_beats = tally["marked"] + tally["found"] - tally["matched"]
    yield "end to end, with missed and false beats as errors", f"{tally['right'] / all_beats:.2%}"


def long_records(model, mitdb, folder):
    half_hour = wfdb.rdrecord(str(mitdb / "103"), physical=False).d_signal.astype("<i2")
    for hours in (2.5, 24):
        samples = np.tile(half_hour, (int(2 * hours), 1))
        samples.tofile(folder / "long.dat")
        header = f"long 1 360 {len(samples)}\nlong.dat 16 200(1024)/mV 12 0 0 0 0 MLII\n"
        (folder / "long.hea").write_text(header)
        timing = timed(
            *SORTAL, "predict", model.path, folder / "long", "--out", folder / "long.csv"
        )
        yield f"a record of {hours} hours", f"{timing.seconds:.1f} s, {timing.megabytes:.0f} MB"


def heartbeats(given, folder):
    mitdb = given.data / "mitdb"
    run = sortal.train(mitdb / "records.csv", out=folder / "run")
    yield "trained on DS1, scored on DS2", by_class(run.metrics)
    yield from without_annotations(run.model, mitdb, folder)
    yield from long_records(run.model, mitdb, folder)
    timing, metrics = train(mitdb / "records.csv", folder / "random", "--split", "random")
    yield "all beats under --split random", f"{by_class(metrics)}; {timing.seconds:.0f} s"


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--aeon-python", help="a Python that has aeon")
    given = parser.parse_args()
    with scratch() as folder:
        print_table(
            ["data", "accuracy", "time", "memory", "aeon", "aeon's time"], scores(given, folder)
        )
        print_table(["MIT-BIH", "result"], heartbeats(given, folder))
