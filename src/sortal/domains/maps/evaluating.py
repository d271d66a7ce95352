"""Scoring a finished pixel model on those pictures that it has not learnt."""

import shlex
from dataclasses import replace

import numpy as np

from sortal.core.audit.subjects import values_of
from sortal.core.data.bands import require_own_bands
from sortal.core.data.dataset import Dataset
from sortal.core.data.drawings import Bounds, Size
from sortal.core.data.labels import spelling_key
from sortal.core.data.options import DataOptions
from sortal.core.errors import SortalError, some
from sortal.core.features.feature_set import FeatureSet
from sortal.core.features.picture_features import extract_picture_features
from sortal.core.lazy import resolve
from sortal.core.model.model import Model
from sortal.core.runs.evaluating import held_out_part
from sortal.core.runs.jobs import labelled_only
from sortal.core.runs.records import RunRecord
from sortal.domains.maps.answering import spec_of, window_model
from sortal.domains.maps.assessment import PixelAssessment
from sortal.domains.maps.choosing import truth_of
from sortal.domains.maps.judging import Judge, Scorer
from sortal.domains.maps.marks import BACKGROUND
from sortal.domains.maps.model_file import audit_extractor
from sortal.domains.maps.rasters import NO_CLASS, Truth
from sortal.domains.maps.training import as_decoded, audit_pixels, provenance_with_masks

WITHOUT_LEARNT_GROUND = "domains.maps.geo.layout:without_learnt_ground"


class Renumbered(Truth):
    """A truth in another list of classes."""

    def __init__(self, truth: Truth, positions: np.ndarray) -> None:
        self._truth, self._positions, self.size = truth, positions, truth.size

    def opened(self) -> Truth:
        return Renumbered(self._truth.opened(), self._positions)

    def read(self, box: Bounds, size: Size) -> np.ndarray:
        return np.asarray(self._positions[self._truth.read(box, size)])


def evaluate_pixels(
    model: Model, dataset: Dataset, options: DataOptions, *, new_subjects: bool = False
) -> RunRecord:
    spec, card = spec_of(model), model.card
    require_own_bands(dataset.bands, spec.bands)
    dataset = _in_the_models_terms(labelled_only(dataset, options), card.classes)
    extractor = audit_extractor(model)

    def features(some_rows: Dataset) -> FeatureSet:
        return extract_picture_features(
            as_decoded(replace(some_rows, bands=tuple(spec.bands))), extractor
        )[0]

    held_out = held_out_part(
        model, dataset, options, features, audit_pixels, new_subjects=new_subjects
    )
    if dataset.account.layout == "geo" and not new_subjects:
        held_out = resolve(WITHOUT_LEARNT_GROUND)(held_out)
    feature_set, audit = held_out.feature_set, held_out.audit
    dataset, rows = feature_set.dataset, np.arange(len(feature_set.infos))
    judge = Judge(dataset.examples, card.classes, set(rows[~audit.leaks].tolist()))
    judge.score(rows, Scorer(held_out.part or "all", spec, window_model(model), card.familiar_from))
    protocol, notes = held_out.in_words(rows)
    by = values_of(feature_set, options.by, "--by") if options.by else None
    return RunRecord(
        command="evaluate",
        feature_set=feature_set,
        audit=audit,
        notes=[*dataset.notes, *notes],
        provenance=provenance_with_masks(feature_set, options),
        protocol=protocol,
        learnt=held_out.learnt,
        card=card,
        assessment=PixelAssessment(judge, dataset, audit, options, f"on {protocol}", by),
    )


def _in_the_models_terms(dataset: Dataset, classes: list[str]) -> Dataset:
    """Pixels of a class that the model lacks are left out."""
    known = {spelling_key(name): name for name in classes} | {name: name for name in classes}
    own = {name: known.get(name) or known.get(spelling_key(name)) for name in dataset.classes}
    strange = [name for name, same in own.items() if same is None]
    absent = [name for name in classes if name not in own.values()]
    if BACKGROUND in strange and absent:
        raise SortalError(
            f"The model has no class {BACKGROUND!r}. Say which of its classes that is, as with "
            f"--outside {shlex.quote(absent[0])} for outlines, or with --legend for a mask's value."
        )
    if len(own) - len(strange) < min(2, len(own) or 1):
        raise SortalError(
            f"The data's classes ({some(own)}) are not the model's ({some(classes)}). "
            "Give them the model's names with --legend."
        )
    positions = np.full(NO_CLASS + 1, NO_CLASS, np.uint8)
    positions[: len(own)] = [classes.index(name) if name else NO_CLASS for name in own.values()]
    examples = [
        replace(
            one,
            mask=Renumbered(truth_of(one), positions),
            labels=tuple(own[name] or name for name in one.labels),
        )
        if one.labels
        else one
        for one in dataset.examples
    ]
    notes = list(dataset.notes)
    if strange:
        notes.append(f"The model has no class {some(strange)}, so those pixels are not scored.")
    if absent:
        notes.append(
            f"No pixel is labelled {some(absent)}. If the model answers such a class at all, its "
            "IoU is 0, which lowers the mean."
        )
    return replace(dataset, examples=examples, pixel_classes=tuple(classes), notes=tuple(notes))
