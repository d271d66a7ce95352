"""Running the checks, and turning what they find into groups."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from sortal.core.audit.copies import find_copies, number_keys
from sortal.core.audit.findings import Finding
from sortal.core.audit.outliers import find_outliers
from sortal.core.audit.quality import find_poor_pictures
from sortal.core.audit.shortcuts import find_shortcuts
from sortal.core.audit.subjects import shared_subjects, values_of
from sortal.core.audit.wrong_labels import find_imbalance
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


def run_checks(feature_set: FeatureSet, group: str | None) -> Audit:
    """Every check that needs no classifier."""
    dataset = feature_set.dataset
    copies = find_copies(feature_set)
    findings = [Finding("unreadable", one.name, (), cause) for one, cause in feature_set.unreadable]
    findings += copies.findings

    subjects, grouped_by = [""] * len(dataset), "copies"
    if group:
        subjects = values_of(feature_set, group, "--group")
    elif (group := dataset.group_column) is not None:
        subjects = [example.columns.get(group, "").casefold() for example in dataset.examples]
    if group and any(subjects):
        grouped_by = f"copies and each {group}"
        if dataset.scored_part:
            findings += shared_subjects(dataset, group, subjects)
    by_subject = number_keys(subject or None for subject in subjects)
    if dataset.examples[0].place.file:
        pictures = [example.place.file or "" for example in dataset.examples]
        by_subject = join_groups(by_subject, number_keys(pictures))
        subjects = [subject or picture for subject, picture in zip(subjects, pictures, strict=True)]
        grouped_by = grouped_by.replace("copies", "copies, each picture's tiles", 1)
    groups = join_groups(copies.groups, by_subject)

    findings += find_shortcuts(feature_set, copies.groups)
    findings += find_outliers(feature_set, copies.certain)
    if dataset.kind == "picture":
        findings += find_poor_pictures(feature_set)
    findings += find_imbalance(dataset)

    scored = (dataset.parts == dataset.scored_part) & bool(dataset.scored_part)
    leaks = scored & np.any([np.isin(g, g[~scored]) for g in (copies.certain, by_subject)], axis=0)
    return Audit(findings, groups, _name_groups(groups, subjects), grouped_by, leaks)


def _name_groups(groups: np.ndarray, subjects: list[str]) -> list[str]:
    """A group's subject; 'a+b' where a copy ties two; a number where it has none."""
    inside: dict[int, dict[str, None]] = defaultdict(dict)
    for group, subject in zip(groups.tolist(), subjects, strict=True):
        if subject:
            inside[group][subject] = None
    names = {group: "+".join(list(found)[:4]) for group, found in inside.items()}
    return [names.get(group) or f"#{group + 1}" for group in groups.tolist()]
