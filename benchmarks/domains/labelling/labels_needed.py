"""Labelling by the page's choice against random order."""

import numpy as np

from benchmarks.measuring import forget_features, run_parts, seconds_of, train
from sortal.core.audit.checks import run_checks
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.methods.base import Workspace
from sortal.core.methods.probe import Probe
from sortal.domains.labelling.session import SCREEN_SIZE, Head, Session

DRAWS = 3


def labels_needed(learner, groups, order, goal):
    """How many of these labels, in this order, first reach the goal on the test part."""
    dataset = learner.feature_set.dataset
    test = np.flatnonzero(dataset.parts == "test")
    truth = [dataset.examples[row].labels[0] for row in test]
    labels = {}
    for rows in order:
        labels |= {row: dataset.examples[row].labels for row in rows}
        head = Head(learner, labels, groups)
        accuracy = np.mean(np.equal(head.suggestions(head.fit.scores(test)), truth))
        if accuracy >= goal:
            break
    return len(labels), accuracy


def screens(learner, audit, draw, times):
    """The page's screens, with the true labels standing in for the person."""
    dataset = learner.feature_set.dataset
    session, labels = Session(learner, audit, seed=draw), {}
    test = [one.name for one in dataset.examples if one.part == "test"]
    while True:
        found = []
        times.append(seconds_of(lambda: found.extend(session.screen(labels, test).items)))  # noqa: B023
        if not found:
            return
        labels |= {dataset.names[item.row]: dataset.examples[item.row].labels[0] for item in found}
        yield [item.row for item in found]


def labelling(data, folder):
    for name in ("weeds", "scenes"):
        forget_features()
        cold = train(data / name, folder / "run")[0].seconds
        learner = Probe().prepare(read_dataset(data / name, DataOptions()), Workspace())
        audit, times = run_checks(learner.feature_set), []
        pool = np.flatnonzero(learner.feature_set.dataset.parts == "train")
        goal = labels_needed(learner, audit.groups, [pool.tolist()], 1)[1] - 0.01
        ours, at_random = [], []
        for draw in range(DRAWS):
            shuffled = np.random.default_rng(draw).permutation(pool).tolist()
            order = (
                shuffled[start : start + SCREEN_SIZE] for start in range(0, len(pool), SCREEN_SIZE)
            )
            at_random.append(labels_needed(learner, audit.groups, order, goal)[0])
            ours.append(
                labels_needed(learner, audit.groups, screens(learner, audit, draw, times), goal)[0]
            )
        yield (
            f"{name}: labels to reach {goal:.1%}",
            f"{ours} against {at_random} at random: {sum(ours) / sum(at_random):.2f}",
        )
        yield f"{name}: slowest next screen", f"{max(times):.2f} s; a cold train takes {cold:.1f} s"


if __name__ == "__main__":
    run_parts(__doc__, labelling)
