"""Whether the scores, the audit's alarms, confidence and familiarity hold on real data."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

import sortal
from benchmarks.alterations import ALTERATIONS
from benchmarks.measuring import (
    PHOTO_SETS,
    SORTAL,
    build_graphs,
    interval,
    run_parts,
    scratch,
    seconds_of,
    timed,
)
from sortal.core.audit.checks import run_checks
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.methods.base import Workspace
from sortal.core.methods.probe import Probe


def details(run, check):
    return [finding.detail for finding in run.findings if finding.check == check]


def leaks(data, folder):
    out = folder / "run"
    random = np.random.default_rng(0)
    photos = sorted((data / "scenes").glob("*/*/*"))
    labels = np.array([path.parent.name for path in photos])
    sources = [Image.open(photos[i]).convert("RGB") for i in random.choice(len(photos), 40, False)]
    copies = [alter(image, random) for image in sources for alter in ALTERATIONS.values()]
    metrics = sortal.train(copies, random.permutation(40).repeat(8) % 2, out=out).metrics
    claimed = metrics["accuracy_under_random_split"]["value"]
    yield (
        "40 sources x 8 copies, random labels (chance 50%)",
        f"{interval(metrics['accuracy'])}; a random split claims {claimed:.1%}",
    )
    metrics = sortal.train(photos, random.permutation(labels), out=out).metrics
    yield "scenes, labels shuffled (chance 6.7%)", interval(metrics["accuracy"])

    metrics = sortal.train(data / "mediaeval/labels.csv", out=out, group="event").metrics
    claimed = metrics["accuracy_under_random_split"]["value"]
    yield (
        "mediaeval by event",
        f"{interval(metrics['accuracy'])}; a random split claims {claimed:.1%}",
    )
    found = details(sortal.audit(data / "indoor_outdoor.csv", out=out), "shortcut")
    yield "indoor_outdoor shortcuts", " ".join(found)

    caught = []
    classes = sorted(set(labels))
    for _ in range(5):
        flipped, noisy = random.choice(len(photos), len(photos) // 20, False), labels.copy()
        noisy[flipped] = [random.choice([c for c in classes if c != labels[i]]) for i in flipped]
        findings = sortal.audit(photos, noisy, out=out).findings
        first = [one.path for one in findings if one.check == "wrong_label"][
            : len(photos) * 7 // 100
        ]
        caught += ["/".join(photos[i].parts[-3:]) in first for i in flipped]
    yield "flipped labels (5%) among the first 7%, over five draws", f"{np.mean(caught):.1%}"


def limits(data, folder):
    runs = {name: sortal.train(data / name, out=folder / name) for name in PHOTO_SETS}
    yield "weeds copies with conflicting labels", len(details(runs["weeds"], "conflicting_labels"))
    yield "seedlings shortcuts", len(details(runs["seedlings"], "shortcut"))
    errors = (f"{name} {run.metrics['calibration_error']:.3f}" for name, run in runs.items())
    yield "calibration error", ", ".join(errors)
    alarms, sizes = np.array(
        [(r.metrics["unfamiliar_share"], r.metrics["scored"]) for r in runs.values()]
    ).T
    yield "false alarms, pooled", f"{np.average(alarms, weights=sizes):.1%}"
    flagged = [
        np.mean(
            [not one.familiar for one in run.predict(sorted((data / other).glob("test/*/*"))[::4])]
        )
        for name, run in runs.items()
        for other in runs
        if other != name
    ]
    yield "other sets' pictures flagged", f"{np.mean(flagged):.1%}"


def audit_cost(data, folder):
    out = folder / "run"
    checks = whole = 0
    for name in PHOTO_SETS:
        with scratch():
            build_graphs()
            whole += timed(*SORTAL, "train", data / name, "--out", out).seconds
            Path(os.environ["SORTAL_CACHE"], "audits.sqlite").unlink()
            feature_set = (
                Probe().prepare(read_dataset(data / name, DataOptions()), Workspace()).feature_set
            )
            checks += seconds_of(run_checks, feature_set, None)
    yield "the audit adds to a cold train", f"{checks / (whole - checks):.1%}"


if __name__ == "__main__":
    run_parts(__doc__, leaks, limits, audit_cost)
