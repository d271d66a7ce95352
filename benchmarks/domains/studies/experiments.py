"""The paired test's error rates, tuning on shuffled labels, tune's cost, and the reproductions."""

import numpy as np

import sortal
from benchmarks.measuring import SORTAL, build_graphs, forget_features, run_parts, timed, train
from sortal.core.scoring.paired import LEVEL, paired_difference

SIMULATIONS = 1000
HYBRID = "--set", "backbones=vgg16.tv_in1k,efficientnet_b0.ra_in1k"
REPRODUCTIONS = [
    ("manipulation-detection", "mediaeval/labels.csv", "--group", "event"),
    ("feature-aggregation", "indoor_outdoor.csv", *HYBRID),
    ("feature-aggregation", "cartoons", *HYBRID),
    ("dropout-elu", "weeds"),
    ("half-gaussian-pooling", "mnist.npz"),
    ("half-gaussian-pooling", "cifar10.zip"),
    ("half-gaussian-pooling", "heartbeats"),
    ("half-gaussian-pooling", "mitdb/records.csv"),
    ("earprint", "ears", "--pattern", r"(?P<label>\d+)_"),
]


def paired_test(data, folder):
    random, rows = np.random.default_rng(0), np.arange(1000)
    folds = rows % 5

    def rate(draw):
        found = (
            paired_difference(*draw(), rows, folds, stochastic=True) for _ in range(SIMULATIONS)
        )
        return f"{np.mean([one.p < LEVEL for one in found]):.1%}"

    def trained_alike():
        """Two nearest-mean classifiers, on their own equally good features and on random
        samples.
        """
        signs, right = random.choice([-1, 1], 1000), np.zeros((2, 1, 1000), dtype=bool)
        features = 0.2 * signs[:, None] + random.normal(size=(2, 1000, 30))
        for method in range(2):
            for fold in range(5):
                learnt = random.choice(rows[folds != fold], 200, replace=False)
                scores = features[method, folds == fold] @ (
                    signs[learnt] @ features[method, learnt]
                )
                right[method, 0, folds == fold] = scores * signs[folds == fold] > 0
        return right

    def lucky_fits():
        return random.random((2, 1, 1000)) < 0.85 + random.normal(0, 0.03, (2, 1, 5))[..., folds]

    def five_points_apart():
        kind = random.choice(4, (1, 1000), p=[0.8, 0.1, 0.05, 0.05])
        return kind <= 1, kind % 2 == 0

    yield "equal methods trained on overlapping folds, called different", rate(trained_alike)
    yield "equal methods whose fits vary by 3 points, called different", rate(lucky_fits)
    yield "85% against 90%, disagreeing on 15%, found", rate(five_points_apart)


def tuning(data, folder):
    photos = sorted((data / "cartoons/train").glob("*/*"))[::4]
    shuffles = (np.random.default_rng(seed).permutation(60) % 2 for seed in range(10))
    scores = [
        sortal.tune(photos, labels, out=folder / "run").metrics["accuracy"]["value"]
        for labels in shuffles
    ]
    yield "tune on ten shuffles of 60 labels (chance 50%)", f"{np.mean(scores):.1%}"
    build_graphs()
    forget_features()
    cold = train(data / "weeds", folder / "run")[0].seconds
    forget_features()
    tuned = timed(*SORTAL, "tune", data / "weeds", "--out", folder / "tuned").seconds
    yield (
        "cold tune of weeds, 20 trials on 5 folds",
        f"{tuned:.0f} s, {tuned / cold:.1f}x a cold train",
    )


def reproduction(paper):
    def part(data, folder):
        for name, *flags in (one[1:] for one in REPRODUCTIONS if one[0] == paper):
            out = folder / paper / name.partition("/")[0]
            timing = timed(
                *SORTAL, "reproduce", paper, data / name, "--quick", "--out", out, *flags
            )
            yield f"{paper} on {name}", f"{timing.seconds:.0f} s\n\n{timing.output}\n"

    part.__name__ = paper
    return part


if __name__ == "__main__":
    papers = dict.fromkeys(one[0] for one in REPRODUCTIONS)
    run_parts(__doc__, paired_test, tuning, *map(reproduction, papers))
