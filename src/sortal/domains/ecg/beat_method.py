"""The default for heartbeats: boosted trees on each beat's context."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import scipy

from sortal.core.data.dataset import Dataset, Kind
from sortal.core.errors import SortalError
from sortal.core.features.feature_set import FeatureSet, unit_rows
from sortal.core.features.signal_features import readable_signals
from sortal.core.methods.base import Fit, Learner, Method, Workspace
from sortal.core.methods.boosting import DecisionTree, add_trees, boost, mean_of, tree_scores
from sortal.core.methods.head import inner_folds
from sortal.core.methods.spaces import Space
from sortal.core.model.graph import Graph
from sortal.core.model.signal_specs import spec_for_signals
from sortal.core.scoring.splits import Subset, renumber
from sortal.core.settings import setting
from sortal.core.workers import parallel_map
from sortal.domains.ecg.beat_context import intervals_of
from sortal.domains.ecg.planting import Beats, made_up_stretch
from sortal.domains.ecg.record_specs import CONTEXT_COLUMNS, BeatsSpec

_FIRST_MEASURE = CONTEXT_COLUMNS[1]
_FOLDS, _MOST_ROUNDS = 4, 150
_BEATS_PER_DRAW, _BEATS_PER_STRETCH, _MOST_COUNTED_BEATS = 3, 160, 75_000
_LEAST_BEATS_TO_LEND = 10
_STEADY = 0.08
"""The median change of the log interval, above which the atria may be fibrillating."""

Rows = tuple[np.ndarray, np.ndarray]
"""Measures and their targets."""


@dataclass(frozen=True, kw_only=True)
class BeatTrees(Method):
    kinds: ClassVar[tuple[Kind, ...]] = ("signal",)

    rounds: int | None = setting(
        None, "trees for each fold; by default up to 150, by the number of beats", least=1, most=600
    )
    made_up: float = setting(1.0, "beats in made-up rhythms for each real one", least=0, most=10)
    s_weight: float = setting(3.0, "what the odds of class S are multiplied by", least=0.01)
    v_weight: float = setting(1.5, "the same for class V", least=0.01)

    def prepare(self, dataset: Dataset, workspace: Workspace) -> "BeatLearner":
        spec = spec_for_signals(dataset)
        if not isinstance(spec, BeatsSpec):
            raise SortalError("Method beat-trees takes only the beats of ECG records. Use kernels.")
        return BeatLearner(self, replace(spec, description=2), readable_signals(spec, dataset))

    def space(self) -> Space:
        return {"made_up": [0.0, 0.5, 1.0, 2.0], "s_weight": [1.0, 2.0, 3.0, 5.0]}


class BeatLearner(Learner):
    licence = "none needed (no pretrained weights)"
    spec: BeatsSpec

    def __init__(self, method: BeatTrees, spec: BeatsSpec, readable: FeatureSet) -> None:
        self._method, self.spec = method, spec
        self.class_weights = {"S": method.s_weight, "V": method.v_weight}
        examples = readable.dataset.examples
        beats = [spec.signal(example) for example in examples]
        self._shapes = [beat.samples[0] for beat in beats]
        self.measures = np.array([beat.context for beat in beats])[:, _FIRST_MEASURE:].copy()
        self._records = renumber(np.array([one.columns["record"] for one in examples]))
        self.backbone = f"{self.measures.shape[1]} measures of rhythm and shape"
        # Squashed, or every ectopic beat's few extreme measures would make it an outlier.
        embeddings = scipy.special.expit(np.hstack([self._shapes, self.measures]))
        embeddings = embeddings.astype(np.float16)
        self.feature_set = FeatureSet(
            readable.dataset, readable.infos, embeddings, slice(0, None), readable.unreadable
        )

    def fit(self, subset: Subset) -> "BeatFit":
        """A model for each fold, which gives that fold's held-out scores. Their mean ships."""
        folds = inner_folds(subset, _FOLDS)
        each = range(folds.max() + 1)
        size = min(len(subset.rows), _MOST_COUNTED_BEATS)
        rounds = self._method.rounds or int(np.clip(0.7 * size**0.5, 20, _MOST_ROUNDS))
        randoms = np.random.default_rng(subset.seed).spawn(len(each))
        columns = self._columns(subset)
        stretches = int(np.ceil(self._method.made_up * size / _BEATS_PER_STRETCH / len(each)))
        made_up = [
            self._made_up(subset.take(folds == fold), columns, stretches, randoms[fold])
            for fold in each
        ]

        def fit_without(fold: int) -> list[DecisionTree]:
            kept = subset.take(folds != fold) if len(each) > 1 else subset
            count, random = max(size // _BEATS_PER_DRAW, min(size, 1000)), randoms[fold]
            parts = [self._drawn(kept, count, random)]
            if others := [rows for other in each if other != fold for rows in made_up[other]]:
                measures, targets = map(np.concatenate, zip(*others, strict=True))
                some = random.permutation(len(measures))[: int(self._method.made_up * count)]
                parts.append((measures[some], targets[some]))
            measures, targets = map(np.concatenate, zip(*parts, strict=True))
            return boost(measures, targets, rounds, random)

        models = list(parallel_map(fit_without, each))
        held_out = np.empty(subset.targets.shape, np.float32)
        for fold, trees in enumerate(models):
            held_out[folds == fold] = tree_scores(trees, self.measures[subset.rows[folds == fold]])
        return BeatFit(self, mean_of(models), held_out, rounds)

    def _columns(self, subset: Subset) -> dict[str, int]:
        """Each class's place in the targets, for those that are there to learn."""
        examples, firsts = self.feature_set.dataset.examples, subset.targets.argmax(axis=0)
        return {
            examples[subset.rows[first]].labels[0]: column
            for column, first in enumerate(firsts)
            if subset.targets[first, column]
        }

    def _drawn(self, subset: Subset, count: int, random: np.random.Generator) -> Rows:
        """A record's class counts by the root of its size: its beats repeat each other."""
        cells = self._records[subset.rows] * subset.targets.shape[1] + subset.targets.argmax(axis=1)
        odds = np.bincount(cells)[cells] ** -0.5
        places = random.choice(len(cells), count, p=odds / odds.sum())
        return self.measures[subset.rows[places]], subset.targets[places]

    def _made_up(
        self, subset: Subset, columns: Mapping[str, int], count: int, random: np.random.Generator
    ) -> list[Rows]:
        """Stretches built of these rows alone, less their beats of classes that the data lacks."""
        normal, wide = (self._by_record(subset, columns.get(name)) for name in "NV")
        steady = [b for b in normal if np.median(abs(np.diff(np.log(b.intervals[:, 0])))) < _STEADY]
        found = []
        for index in range(count if steady else 0):
            lender = wide[random.integers(len(wide))] if wide else None
            measures, classes = made_up_stretch(steady[index % len(steady)], lender, random)
            places = np.array([columns.get(name, -1) for name in classes])
            targets = places[:, None] == np.arange(subset.targets.shape[1])
            found.append((measures[places >= 0], targets[places >= 0]))
        return found

    def _by_record(self, subset: Subset, column: int | None) -> list[Beats]:
        if column is None:
            return []
        rows = np.sort(subset.rows[subset.targets[:, column]])
        records = self._records[rows]
        return [
            Beats(np.array([self._shapes[row] for row in own]), intervals_of(self.measures[own]))
            for own in (rows[records == record] for record in np.unique(records))
            if len(own) >= _LEAST_BEATS_TO_LEND
        ]


class BeatFit(Fit):
    def __init__(
        self, learner: BeatLearner, trees: list[DecisionTree], held_out: np.ndarray, rounds: int
    ) -> None:
        self._learner, self._trees, self.choices = learner, trees, {"rounds": rounds}
        self.held_out, self.held_out_scores = np.arange(len(held_out)), held_out

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return tree_scores(self._trees, self._learner.measures[rows])

    def embeddings(self, rows: np.ndarray) -> np.ndarray:
        return unit_rows(self._learner.feature_set.features[rows])

    def graph(self) -> tuple[Graph, bool]:
        graph, spec = Graph(), self._learner.spec
        signal = graph.input("signal", np.float32, ["batch", spec.channels, "steps"])
        context = graph.input("context", np.float32, ["batch", CONTEXT_COLUMNS[spec.description]])
        measures = graph("Gather", context, np.arange(_FIRST_MEASURE, CONTEXT_COLUMNS[2]), axis=1)
        add_trees(graph, self._trees, measures, "scores")
        joined = graph("Concat", graph("Gather", signal, 0, axis=1), measures, axis=1)
        graph("Sigmoid", joined, name="embedding")
        return graph, False


BEAT_TREES = BeatTrees()
