"""Running the checks, and turning what they find into groups."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sortal.core.audit.copies import Copies, find_copies, number_keys
from sortal.core.audit.findings import Finding
from sortal.core.audit.outliers import find_outliers
from sortal.core.audit.overlaps import Overlaps, find_overlaps
from sortal.core.audit.quality import find_poor_pictures
from sortal.core.audit.shortcuts import find_shortcuts
from sortal.core.audit.subjects import require_column, shared_subjects, values_of
from sortal.core.audit.wrong_labels import find_imbalance
from sortal.core.errors import listed
from sortal.core.features.feature_set import FeatureSet
from sortal.core.scoring.splits import join_groups


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]
    groups: np.ndarray
    """What every split keeps whole."""
    group_names: list[str]
    grouped_by: str
    """In words, such as 'copies and each patient'."""
    leaks: np.ndarray
    """Marks the rows of a given test part whose copy or subject is in training."""
    borders: np.ndarray
    """Marks the rows that overlap a row of another group, and so can never be scored."""
    subjects: dict[str, list[str]]
    """By grouping, each row's value."""


def run_checks(feature_set: FeatureSet, named_groups: Sequence[str] = ()) -> Audit:
    """Every check that needs no classifier."""
    dataset = feature_set.dataset
    copies, overlaps = find_copies(feature_set), _overlaps(feature_set)
    findings = [Finding("unreadable", one.name, (), cause) for one, cause in feature_set.unreadable]
    findings += copies.findings + overlaps.findings

    subjects = subjects_of(feature_set, named_groups)
    for name, values in subjects.items() if dataset.scored_part else ():
        findings += shared_subjects(dataset, name, values)
    ties = {f"each {name}": values for name, values in subjects.items()}
    if dataset.examples[0].place.file:
        ties["each picture's tiles"] = [one.place.file or "" for one in dataset.examples]
    numbered = [number_keys(value or None for value in values) for values in ties.values()]
    groups = join_groups(copies.groups, overlaps.groups, *numbered)

    findings += find_shortcuts(feature_set, copies.groups)
    findings += find_outliers(feature_set, copies.certain)
    if dataset.kind == "picture":
        findings += find_poor_pictures(feature_set)
    findings += find_imbalance(dataset)

    scored = (dataset.parts == dataset.scored_part) & bool(dataset.scored_part)
    leaks = scored & _touching(~scored, copies, overlaps, *numbered)
    firsts = [next(filter(None, row), "") for row in zip(*ties.values(), strict=True)]
    names = _name_groups(groups, firsts or [""] * len(dataset))
    kinds = ["copies", "overlapping signals"] if overlaps.findings else ["copies"]
    return Audit(
        findings, groups, names, listed([*kinds, *ties]), leaks, overlaps.borders, subjects
    )


def copies_of_training(feature_set: FeatureSet) -> tuple[np.ndarray, list[Finding]]:
    """Marks the rows that are, or share their content with, one of the training part."""
    copies = find_copies(feature_set)
    marks = _touching(feature_set.dataset.parts == "train", copies, _overlaps(feature_set))
    copied = [one for one in copies.findings if one.check == "copy_across_splits"]
    return marks, copied + copies.moments_across


def _touching(
    marked: np.ndarray, copies: Copies, overlaps: Overlaps, *groupings: np.ndarray
) -> np.ndarray:
    shared = [np.isin(groups, groups[marked]) for groups in (copies.certain, *groupings)]
    return np.asarray(np.any([overlaps.touching(marked), *shared], axis=0))


def _overlaps(feature_set: FeatureSet) -> Overlaps:
    """What Sortal cut out of records itself is grouped by record already."""
    dataset = feature_set.dataset
    is_users_own = dataset.kind == "signal" and dataset.cutting is None
    return find_overlaps(dataset, [one.preview for one in feature_set.infos if is_users_own])


def subjects_of(feature_set: FeatureSet, named: Sequence[str]) -> dict[str, list[str]]:
    """Each grouping's values. What the user names adds to what the data has."""
    dataset = feature_set.dataset
    own = [n for n in dataset.group_columns if any(one.columns.get(n) for one in dataset.examples)]
    names = [require_column(dataset, name, "--group") or name for name in [*own, *named]]
    return {name: values_of(feature_set, name, "--group") for name in dict.fromkeys(names)}


def _name_groups(groups: np.ndarray, subjects: list[str]) -> list[str]:
    """A group's subject; 'a+b' where a copy ties two; a number where it has none."""
    inside: dict[int, dict[str, None]] = defaultdict(dict)
    for group, subject in zip(groups.tolist(), subjects, strict=True):
        if subject:
            inside[group][subject] = None
    names = {group: "+".join(list(found)[:4]) for group, found in inside.items()}
    return [names.get(group) or f"#{group + 1}" for group in groups.tolist()]
