"""Which rows train and which are scored."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sortal.core.audit.checks import Audit
from sortal.core.data.dataset import Dataset
from sortal.core.data.options import DataOptions
from sortal.core.errors import SortalError, count, some
from sortal.core.scoring.splits import Subset, groups_per_class


class Fold(NamedTuple):
    name: str
    train: np.ndarray
    scored: np.ndarray
    """The clean rows: the one place that decides what any figure rests on."""
    leaked: np.ndarray
    """Held out too, but with a copy, a subject or a stretch in training."""


@dataclass(frozen=True)
class Plan:
    classes: list[str]
    subset: Subset
    """Over all rows."""
    folds: list[Fold]
    protocol: str
    is_given: bool = False

    @property
    def with_leaks(self) -> "Plan":
        """This plan as given, for the figures that stand apart from the score."""
        folds = [
            one._replace(scored=np.union1d(one.scored, one.leaked), leaked=one.leaked[:0])
            for one in self.folds
        ]
        return replace(self, folds=folds)

    @property
    def clean_rows(self) -> np.ndarray:
        return np.concatenate([fold.scored for fold in self.folds])

    @property
    def refits(self) -> bool:
        """Whether the shipped model is fitted on everything, rather than being the one scored."""
        return len(self.folds) > 1


def make_plan(dataset: Dataset, audit: Audit, options: DataOptions, *, costly: bool) -> Plan:
    if dataset.scored_part and options.split == "auto":
        return _given_plan(dataset, audit, options)
    is_random = options.split == "random"
    rows = np.arange(len(dataset))
    groups = rows if is_random else audit.groups
    subset = Subset.of(dataset, dataset.classes, groups, options.seed)
    if not subset.learnable().any():
        raise SortalError(_why_no_split(dataset, audit, is_random))

    # With more folds than any class has groups, each row would be scored by a model that is short
    # of just its class, and that can make a good model score 0%.
    most = options.folds if costly else int(groups_per_class(subset.targets, groups).max())
    numbers = subset.folds(min(options.folds, most))
    borders = audit.borders & (not is_random)
    folds = [_fold(str(n + 1), subset, numbers == n, borders) for n in range(numbers.max() + 1)]
    folds = [fold for fold in folds if len(fold.scored)]
    if not folds:
        raise SortalError(_why_no_split(dataset, audit, is_random))
    noun, parts = dataset.noun, numbers.max() + 1
    if costly:
        # One group can be most of the data, and its fold would leave little to train on.
        folds = [min(folds, key=lambda fold: abs(len(fold.scored) - len(rows) / parts))]
        how = f"{count(len(folds[0].scored), noun)}, one of {parts} folds, held out from training"
    else:
        how = f"{parts}-fold cross-validation: each {noun} is scored by a model that never saw it"
    if is_random:
        protocol = f"{how}. The split is random, which is leaky: copies and subjects cross it"
    else:
        protocol = f"{how}, with {audit.grouped_by} kept in one group"
    return Plan(dataset.classes, subset, folds, protocol)


def inner_plan(plan: Plan, folds: int) -> Plan:
    """Cross-validation within the training rows of a plan that has one fold."""
    (outer,) = plan.folds
    subset = plan.subset.take(outer.train)
    numbers = subset.folds(folds)
    inner = [
        _fold(str(number + 1), subset, numbers == number, False)
        for number in range(numbers.max() + 1)
    ]
    kept = [fold for fold in inner if len(fold.scored)]
    if not kept:
        raise SortalError("The training part has too few independent examples to cross-validate.")
    return replace(plan, folds=kept)


def _fold(name: str, subset: Subset, held_out: np.ndarray, leaks: np.ndarray | bool) -> Fold:
    """Rows of a class that training lacks say nothing of the model, and are not scored."""
    learnt = subset.targets[~held_out].any(axis=0)
    scored = held_out & subset.targets[:, learnt].any(axis=1)
    return Fold(
        name,
        *(subset.rows[marks] for marks in (~held_out, scored & ~np.asarray(leaks), scored & leaks)),
    )


def _given_plan(dataset: Dataset, audit: Audit, options: DataOptions) -> Plan:
    part = dataset.scored_part
    held_out = dataset.parts == part
    classes = dataset.take(np.flatnonzero(~held_out)).classes
    if len(classes) < 2:
        raise SortalError(
            f"The training part has a single class, {classes[0]!r}. Add examples of another."
        )
    subset = Subset.of(dataset, classes, audit.groups, options.seed)
    fold = _fold(part, subset, held_out, audit.leaks)
    if not len(fold.scored) + len(fold.leaked):
        raise SortalError(
            f"No class in the {part} part is among those in training ({some(classes)}). "
            "Give the classes the same names in both."
        )
    protocol = given_protocol(
        f"the given {part} split", dataset.noun, len(fold.scored), len(fold.leaked)
    )
    return Plan(classes, subset, [fold], protocol, is_given=True)


def given_protocol(source: str, kind: str, clean: int, leaked: int) -> str:
    if not leaked:
        return f"{source} of {count(clean, kind)}, which had no part in training or in any choice"
    if not clean:
        return f"none, since {source} is leaky: all {leaked:,} have a copy or subject in training"
    return (
        f"{count(clean, kind)} of {source}, leaving out {leaked:,} that "
        f"{'has' if leaked == 1 else 'have'} a copy or subject in training"
    )


def _why_no_split(dataset: Dataset, audit: Audit, is_random: bool) -> str:
    if is_random or len(dataset) == len(dataset.classes):
        return "No score is possible: each class has one example. Add more examples of each."
    return (
        f"No honest split exists: with {audit.grouped_by} kept together, every class lies inside "
        "one group, so holding it out leaves nothing to learn it from.\n"
        "Add independent examples of each class, or accept a leaky score with --split random."
    )


def random_twin(dataset: Dataset, audit: Audit, options: DataOptions, plan: Plan) -> Plan | None:
    """The leaky plan that most tools would use, where it could give another score."""
    sizes = np.bincount(plan.subset.groups)
    if not plan.refits or sizes[sizes > 1].sum() < 0.02 * len(dataset):
        return None
    return make_plan(dataset, audit, replace(options, split="random"), costly=False)
