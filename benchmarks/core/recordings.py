"""Long recordings: a log of pure drift, people's activities beside aeon, and a whole day.

`activities` is UCI's Activity Recognition from Single Chest-Mounted Accelerometer, in a folder of
that name in --data. For the peer, name a Python that has aeon in AEON_PYTHON. Everything runs on
one core, and times are processor seconds.
"""

import csv
import json
import os
import resource
import subprocess

import numpy as np

import sortal
from benchmarks.measuring import SORTAL, interval, run_parts, timed, train

_AEON = """
import resource, sys, time, numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from sklearn.linear_model import RidgeClassifier
x, y, folds = np.load(sys.argv[1]).values()
head = RidgeClassifier(1000, solver="cholesky") if sys.argv[2] == "fixed" else None
MiniRocketClassifier().fit(x[::400], y[::400]).predict(x[:2])  # numba compiles, off the clock.
started, right = time.process_time(), 0
if head is None:
    resource.setrlimit(resource.RLIMIT_CPU, (round(started + float(sys.argv[2])),) * 2)
for fold in np.unique(folds):
    model = MiniRocketClassifier(estimator=head, random_state=0)
    model.fit(x[folds != fold], y[folds != fold])
    right += (model.predict(x[folds == fold]) == y[folds == fold]).sum()
print(right / len(y), time.process_time() - started)
"""
PATIENCE = 3
"""The peer's default is stopped at this many times Sortal's time."""


def spent():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def step_per_row(data, folder):
    """Twenty stretches are few, so any one log's score is far from 50% by luck."""
    scores = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        drift, labels = random.normal(size=(4000, 12)).cumsum(0), random.integers(0, 2, 20)
        header = ",".join([*"ABCDEFGHIJKL", "class"])
        rows = np.c_[drift, labels.repeat(200)]
        np.savetxt(folder / "log.csv", rows, "%.4g", ",", header=header, comments="")
        scores.append(sortal.train(folder / "log.csv", out=folder / f"{seed}").metrics["accuracy"])
        if not seed:
            yield "drift with random labels", interval(scores[0])
    above = sum(one["low"] > 0.5 for one in scores)
    mean = np.mean([one["value"] for one in scores])
    yield "12 such logs", f"{mean:.1%} on average; {above} have an interval above 50%"


def activities(data, folder):
    started = spent()
    timing, metrics = train(data / "activities", folder / "run")
    ours, cutting = spent() - started, sortal.load(folder / "run").card.input.cutting
    yield f"Sortal, windows of {cutting.in_words}", interval(metrics["accuracy"])
    yield "the whole `train`", f"{ours:.0f} s, {timing.megabytes:.0f} MB"
    if not (python := os.environ.get("AEON_PYTHON")):
        return
    windows = sortal.inspect(data / "activities", window=cutting.window).dataset.examples
    samples = {one.name: one.source.samples for one in windows if one.labels}
    with (folder / "run" / "predictions.csv").open(encoding="utf-8-sig") as file:
        rows = [(samples[row["path"]], row["truth"], row["fold"]) for row in csv.DictReader(file)]
    np.savez(folder / "folds.npz", *map(np.array, zip(*rows, strict=True)))
    heads = {"fixed": "aeon, penalty fixed at 1,000", PATIENCE * ours: "aeon, as it comes"}
    for head, what in heads.items():
        command = [python, "-c", _AEON, folder / "folds.npz", str(head)]
        started, done = spent(), subprocess.run(command, stdout=subprocess.PIPE, text=True)
        if done.returncode:
            yield what, f"unfinished after {spent() - started:.0f} s (status {done.returncode})"
        else:
            yield what, "{:.1%}, {:.0f} s".format(*map(float, done.stdout.split()))


def day(data, folder):
    """The labels change each ten minutes, and the log repeats after twenty."""
    random, times = np.random.default_rng(0), np.arange(120_000) / 100
    is_fast = times >= 600
    waves = np.sin(2 * np.pi * np.where(is_fast, 7, 2) * times)[:, None]
    values = waves + random.normal(0, 0.5, (len(times), 3))
    header, rows = "time,x,y,z,label", np.c_[times, values, is_fast]
    np.savetxt(folder / "short.csv", rows, "%.6g", ",", header=header, comments="")
    sortal.train(folder / "short.csv", out=folder / "day", window=2)
    cells = [",{:.4f},{:.4f},{:.4f}\n".format(*row) for row in values]
    with (folder / "day.csv").open("w") as file:
        file.write("time,x,y,z\n")
        for start in range(0, 86_400, 1200):
            file.writelines(map("{:.2f}{}".format, (start + times).tolist(), cells))

    started = spent()
    timing = timed(*SORTAL, "predict", folder / "day", folder / "day.csv", "--segments", "--json")
    seconds, events = spent() - started, json.loads(timing.output)
    yield (
        f"24 hours of three channels at 100 Hz, {(folder / 'day.csv').stat().st_size >> 20} MB",
        f"{seconds:.0f} s ({86_400 / seconds:,.0f}x real time), {timing.megabytes:.0f} MB; "
        f"{len(events)} events, of 144",
    )


if __name__ == "__main__":
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # Waiting threads would count as work.
    run_parts(__doc__, step_per_row, activities, day)
