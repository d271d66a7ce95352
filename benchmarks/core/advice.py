"""Whether a run's interval and advice hold on the pictures that it did not use.

Each draw takes some classes of a photo set, and 2 to 50 pictures of each. Features are extracted
once a set. A cut is refuted if under 99% of the unused pictures that it accepts are right. More
labels are four times as many, or as many as leave a third of the unused pictures to check on.
"""

import logging
from collections import defaultdict
from copy import copy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from benchmarks.measuring import PHOTO_SETS, parser_for, print_table
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.methods.base import Workspace
from sortal.core.methods.probe import Probe
from sortal.core.runs.classifier import fit_classifier
from sortal.core.runs.plan import make_plan
from sortal.core.runs.protocol import learning_curve, score_and_ship
from sortal.core.scoring.advice import (
    ACCEPTED_ACCURACY,
    LITTLE_GAIN,
    MORE_LABELS,
    MoreLabels,
    judge_more_labels,
)
from sortal.core.scoring.splits import Subset
from sortal.core.workers import blas_threads


def prepared(path):
    """The learner, and each class's rows without exact copies."""
    learner = Probe().prepare(read_dataset(path, DataOptions()), Workspace())
    dataset, by_class = learner.feature_set.dataset, defaultdict(list)
    for row in {info.digest: row for row, info in enumerate(learner.feature_set.infos)}.values():
        by_class[dataset.examples[row].labels[0]].append(row)
    return learner, by_class


def draw(learner, by_class, seed, least, most):
    random = np.random.default_rng(seed)
    number = min(random.choice([2, 4, len(by_class), len(by_class)]), len(by_class))
    classes = random.choice(sorted(by_class), number, replace=False)
    shuffled = [random.permutation(by_class[name]) for name in classes]
    smallest = min(map(len, shuffled))
    most = min(most, smallest * 4 // 5)
    # Half the draws are spread evenly, and half favour the tiny sizes.
    size = random.uniform(least, most) if seed % 2 else least * (most / least) ** random.random()
    size = round(size)
    larger = min(MORE_LABELS * size, size + (smallest - size) * 2 // 3)
    parts = [
        np.concatenate([rows[span] for rows in shuffled])
        for span in (slice(size), slice(size, larger), slice(larger, None))
    ]
    used, learnt_later, _ = np.cumsum([len(part) for part in parts])
    learner = copy(learner)
    whole, rows = learner.feature_set, np.concatenate(parts)
    dataset = whole.dataset.take(rows)
    learner.feature_set = replace(whole, dataset=dataset, features=whole.features[rows])

    plan = make_plan(
        dataset.take(np.arange(used)), _no_groups(used), DataOptions(split="groups"), costly=False
    )
    scored, shipped = score_and_ship(learner, plan)
    everything = Subset.of(dataset, plan.classes, np.arange(len(rows)), 0)
    unused = everything.take(np.arange(used, len(rows)))
    answers = shipped.answers(unused.rows)
    right = (answers.chosen == unused.targets).all(axis=1)
    stated = scored.metrics.overall["accuracy"]
    found = {
        "size": size,
        "held": stated.low <= right.mean() <= stated.high,
        "width": stated.high - stated.low,
        "verdict": None,
    }
    if shipped.accept_from is not None:
        found["refuted"] = right[answers.accepted].mean() < ACCEPTED_ACCURACY
        found["errors"], found["passed"] = (~right[answers.accepted]).sum(), answers.accepted.sum()
        found["accepted"] = answers.accepted.mean()
    if curve := learning_curve(learner, plan, scored):
        found["verdict"] = judge_more_labels(curve, scored.metrics)
        better = fit_classifier(
            learner, everything.take(np.arange(learnt_later)), plan.classes, None
        )
        check = everything.take(np.arange(learnt_later, len(rows)))
        later = (better.answers(check.rows).chosen == check.targets).all(axis=1)
        found["gain"] = later.mean() - right[learnt_later - used :].mean()
    return found


def _no_groups(size):
    nothing = np.zeros(size, bool)
    return SimpleNamespace(groups=np.arange(size), grouped_by="copies", borders=nothing)


def share(marks):
    return f"{sum(marks)} of {len(marks)}"


def gained(gains):
    mean = f", mean {100 * np.mean(gains):+.1f}" if gains else ""
    return share([gain > LITTLE_GAIN for gain in gains]) + mean


def summary(name, draws):
    cuts = [one for one in draws if "refuted" in one]
    errors, passed = (sum(one[name] for one in cuts) for name in ("errors", "passed"))
    gains = {
        verdict: [one["gain"] for one in draws if one["verdict"] is verdict]
        for verdict in MoreLabels
    }
    return (
        name,
        share([one["held"] for one in draws]),
        f"{100 * np.mean([one['width'] for one in draws]):.0f}",
        share([one["refuted"] for one in cuts]),
        f"{np.mean([one['accepted'] for one in cuts]):.0%}" if cuts else "–",
        f"{errors:,} of {passed:,}",
        *(gained(found) for found in gains.values()),
    )


def rows(paths, draws, first_seed, sizes):
    everything = []
    for place, path in enumerate(paths):
        learner, by_class = prepared(path)
        seeds = range(first_seed + place * draws, first_seed + (place + 1) * draws)
        with blas_threads(1):
            found = [draw(learner, by_class, seed, *sizes) for seed in seeds]
        everything += found
        yield summary(path.name, found)
    for least, most in ((2, 4), (5, 15), (16, 50), sizes):
        if found := [one for one in everything if least <= one["size"] <= most]:
            yield summary(f"{least} to {most} a class", found)


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("sets", nargs="*", default=PHOTO_SETS, help="folders within --data")
    parser.add_argument("--draws", type=int, default=50, help="from each set")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sizes", type=int, nargs=2, default=(2, 50), help="of a class")
    given = parser.parse_args()
    logging.getLogger("sortal").setLevel(logging.ERROR)
    header = ["draws", "interval holds", "its width in points", "cuts refuted", "share accepted"]
    header += ["wrong among the accepted"]
    header += [f"{verdict.replace('_', ' ')}: gains over 3 points" for verdict in MoreLabels]
    paths = [given.data / name for name in given.sets]
    print_table(header, rows(paths, given.draws, given.seed, given.sizes))
