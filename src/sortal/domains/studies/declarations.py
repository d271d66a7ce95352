"""The five papers' experiments, declared. The figures are the papers' own, on their data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sortal.core.methods import papers


@dataclass(frozen=True)
class Variant:
    title: str
    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    published: Sequence[float] = ()
    """Accuracy in percent, on each of the paper's data sets."""
    tuned: bool = False
    """Its method's space is searched, inside the training part, before the variant is scored."""
    backbone: int | None = None
    """Use only this one of the hybrid's backbones."""


@dataclass(frozen=True)
class Declaration:
    paper: papers.Paper
    data_sets: Sequence[str]
    folds: int
    """The paper scores on one of this many random parts."""
    variants: Sequence[Variant]
    claims: Sequence[tuple[str, str]]
    """Pairs of titles, of which the paper has the first ahead."""
    tuned_by: str = "accuracy"
    trials: int = 10


_POOLING_RESULTS = {
    "max": (99.48, 72.59, 93.27),
    "average": (99.42, 72.41, 94.01),
    "hgt1": (99.68, 73.67, 94.51),
    "hgt1+max": (99.72, 72.20, 93.92),
    "hgt1+average": (99.96, 72.70, 93.97),
    "hgt2": (99.52, 72.21, 94.94),
    "hgt2+max": (99.72, 72.42, 94.54),
    "hgt2+average": (99.52, 72.70, 94.30),
    "hgt3": (99.04, 72.41, 92.35),
    "hgt3+max": (99.52, 72.33, 92.13),
    "hgt3+average": (99.96, 72.38, 92.24),
}
_EARPRINT_CHANGES: dict[str, tuple[dict[str, Any], float]] = {
    "kernel 11": ({"kernel": 11}, 85),
    "kernel 15": ({"kernel": 15}, 86),
    "8 filters": ({"filters": 8}, 89),
    "12 filters": ({"filters": 12}, 86),
    "pool 3": ({"pool_size": 3}, 87),
    "pool 7": ({"pool_size": 7}, 84),
    "average pool": ({"pooling": "average"}, 89),
    "padding 1": ({"padding": 1}, 83),
    "padding 2": ({"padding": 2}, 86),
    "pool padding 1": ({"pool_padding": 1}, 85),
    "pool padding 2": ({"pool_padding": 2}, 87),
    "SGD": ({"optimiser": "sgd"}, 71),
    "RMSProp": ({"optimiser": "rmsprop"}, 93),
    # A second 13 x 13 kernel would not fit the pooled maps without padding.
    "two blocks": ({"filters": "10,10", "padding": "0,6"}, 82),
    "two convolutions": ({"filters": "10,10", "pool_after": 2}, 83),
}

DECLARATIONS = {
    "manipulation-detection": Declaration(
        papers.MANIPULATION,
        ["MediaEval", "CASIA v2"],
        folds=5,
        variants=[
            Variant("bayar-resnet", "bayar-resnet", published=(87.8, 70.5)),
            Variant("bayar-resnet, tuned", "bayar-resnet", tuned=True),
            Variant("bayar-efficientnet", "bayar-efficientnet", published=(85.1, 68.4)),
            Variant("ela-efficientnet", "ela-efficientnet", published=(71.6, 66.5)),
            Variant("bayar", "bayar"),
        ],
        claims=[
            ("bayar-resnet", other) for other in ("bayar-efficientnet", "ela-efficientnet", "bayar")
        ],
        tuned_by="roc_auc",
    ),
    "feature-aggregation": Declaration(
        papers.AGGREGATION,
        ["indoor / outdoor", "animated / natural"],
        folds=5,
        variants=[
            Variant("CNN", "small-cnn", published=(91.49, 93.01)),
            Variant("AlexNet", "alexnet", published=(57.71, 95.13)),
            Variant("first backbone", "hybrid", published=(98.94, 97.88), backbone=0),
            Variant("second backbone", "hybrid", published=(97.61, 98.09), backbone=1),
            Variant("max", "hybrid", {"aggregation": "max"}, (89.36, 98.31)),
            Variant("concat", "hybrid", {"aggregation": "concat"}),
            Variant("average", "hybrid", published=(99.20, 98.52)),
            Variant("average, tuned", "hybrid", published=(92.29, 98.73), tuned=True),
        ],
        claims=[
            ("average", other)
            for other in ("CNN", "AlexNet", "first backbone", "second backbone", "max")
        ],
    ),
    "dropout-elu": Declaration(
        papers.DROPOUT,
        ["four weeds"],
        folds=5,
        variants=[
            Variant(
                "no dropout",
                "dropout-cnn",
                {"activation": "relu", "pool_dropout": 0, "dense_dropout": 0},
            ),
            Variant("dropout, ReLU", "dropout-cnn", {"activation": "relu"}, (85,)),
            Variant("dropout, ELU", "dropout-cnn", published=(97,)),
            Variant("dropout after the pool only", "dropout-cnn", {"dense_dropout": 0}),
            Variant("dropout in dense layers only", "dropout-cnn", {"pool_dropout": 0}),
        ],
        claims=[("dropout, ReLU", "no dropout"), ("dropout, ELU", "dropout, ReLU")],
    ),
    "half-gaussian-pooling": Declaration(
        papers.POOLING,
        ["digits", "CIFAR-10", "MIT-BIH beats"],
        folds=5,
        variants=[
            Variant(kind, "pooling-cnn", {"pooling": kind}, found)
            for kind, found in _POOLING_RESULTS.items()
        ],
        claims=[("hgt1", "max"), ("hgt1", "average"), ("hgt2", "max"), ("hgt1+average", "max")],
    ),
    "earprint": Declaration(
        papers.EARPRINT,
        ["IIT Delhi"],
        folds=3,
        variants=[
            Variant("del", "del", published=(94,)),
            *(
                Variant(title, "del", changes, (found,))
                for title, (changes, found) in _EARPRINT_CHANGES.items()
            ),
        ],
        claims=[("del", title) for title in _EARPRINT_CHANGES],
    ),
}
