"""Training a model that gives each pixel a class: the core's audit and plan, around its own fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sortal.core.audit.checks import Audit, run_checks
from sortal.core.audit.subjects import values_of
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.options import DataOptions
from sortal.core.errors import SortalError, count, some
from sortal.core.features.cache import Cache
from sortal.core.features.familiarity import FALSE_ALARM_RATE, Familiarity, fit_familiarity
from sortal.core.features.feature_set import FeatureSet, unit_rows
from sortal.core.features.picture_features import extract_picture_features
from sortal.core.methods.base import Workspace
from sortal.core.model.card import Card
from sortal.core.runs.jobs import labelled_only, provenance
from sortal.core.runs.learnt import Learnt, narrowed
from sortal.core.runs.plan import Plan, make_plan
from sortal.core.runs.records import RunRecord
from sortal.core.scoring.splits import Subset
from sortal.core.settings import setting, settings_of, with_settings
from sortal.core.workers import blas_threads, parallel_map
from sortal.domains.maps.assessment import PixelAssessment
from sortal.domains.maps.backbone import PatchBackbone
from sortal.domains.maps.choosing import Sampler, choose_scale, truth_of, viewed
from sortal.domains.maps.head import STEPS, PixelHead, fit_head
from sortal.domains.maps.judging import Judge, Scorer
from sortal.domains.maps.model_file import audit_extractor, model_file
from sortal.domains.maps.rasters import open_raster
from sortal.domains.maps.target import PIXELS, PixelSpec
from sortal.domains.maps.windows import View, usual_view

_MOST_TO_CROSS_VALIDATE = 150
"""With more pictures, one fold is enough for a score, and its model is the one that ships."""
_LEAST_WINDOWS_A_PICTURE, _MOST_WINDOWS_A_PICTURE = 3, 64


@dataclass(frozen=True, kw_only=True)
class PixelSettings:
    detail: float | None = setting(
        None, "a patch's side in the pictures' pixels; by default cross-validated", least=7
    )
    windows: int = setting(480, "how many windows to learn from, at most", least=8)
    steps: int = setting(STEPS, "of training", least=20)


EFFORTS = {"fast": PixelSettings(), "best": PixelSettings(windows=2400, steps=6 * STEPS)}


class Fitted(NamedTuple):
    spec: PixelSpec
    head: PixelHead
    familiarity: Familiarity
    choices: dict[str, Any]


def train_pixels(
    dataset: Dataset,
    options: DataOptions,
    effort: str,
    given: Mapping[str, Any],
    workspace: Workspace,
) -> tuple[RunRecord, bytes]:
    """The record and the model file."""
    settings = with_settings(EFFORTS[effort], given)
    dataset = labelled_only(dataset, options)
    _require_two_classes(dataset)
    backbone = PatchBackbone(workspace.weights)
    feature_set, reading = extract_picture_features(as_decoded(dataset), audit_extractor(backbone))
    dataset, classes = feature_set.dataset, list(dataset.pixel_classes)
    audit = audit_pixels(feature_set, options.groups)
    by = values_of(feature_set, options.by, "--by") if options.by else None
    plan = _plan(dataset, audit, options)
    learnt = plan.subset if plan.refits else plan.subset.take(plan.folds[0].train)

    spec = PixelSpec(0, scale=1, patch=0).with_decoding(dataset.decoding or reading.decoding)
    candidates = _candidates(dataset.take(learnt.rows), spec, settings)
    judge = Judge(dataset.examples, classes, set(plan.clean_rows.tolist()))
    # The cores are shared by threads, each with small products of its own.
    with Cache("patches") as cache, blas_threads(1):
        sampler = Sampler(dataset, learnt.rows, backbone, cache, options.seed)
        for fold in plan.with_leaks.folds:
            fitted = _fit(sampler, candidates, plan.subset.take(fold.train), settings)
            judge.score(fold.scored, _scorer(fold.name, fitted, backbone, cache))
        if plan.refits:
            fitted = _fit(sampler, candidates, learnt, settings)

    largest = np.bincount(sampler.counts.argmax(axis=1), minlength=len(classes)) / len(learnt.rows)
    cover = sampler.counts.sum(axis=0) / sampler.counts.sum()
    card = Card(
        method="pixels",
        classes=classes,
        target_type=PIXELS,
        input=fitted.spec,
        thresholds={},
        familiar_from=fitted.familiarity.threshold,
        false_alarm_rate=FALSE_ALARM_RATE,
        accept_from=None,
        backbone=backbone.name,
        licence=backbone.licence,
        training={
            "examples": len(learnt.rows),
            "class_shares": dict(zip(classes, largest.round(6).tolist(), strict=True)),
            "cover": dict(zip(classes, cover.round(6).tolist(), strict=True)),
            "mean_confidence": float(np.mean([one.confidence for one in judge.judged] or [0])),
            "fingerprint": feature_set.fingerprint(learnt.rows),
            "legend": dataset.legend,
        },
    )
    notes = list(dataset.notes)
    if unlearnt := [name for name, share in zip(classes, cover, strict=True) if not share]:
        notes.append(f"No training pixel is {some(unlearnt)}, so the model never answers that.")
    measured = f"{'by' if plan.refits else 'on'} {plan.protocol}"
    record = RunRecord(
        command="train",
        feature_set=feature_set,
        audit=audit,
        notes=notes,
        provenance=provenance_with_masks(feature_set, options)
        | {"settings": settings_of(settings)},
        protocol=plan.protocol,
        cross_validated=plan.refits,
        learnt=Learnt.of(
            feature_set, audit.subjects, learnt.rows, narrowed(feature_set.embeddings[learnt.rows])
        ),
        card=card,
        choices=fitted.choices,
        assessment=PixelAssessment(judge, dataset, audit, options, measured, by),
    )
    return record, model_file(backbone, fitted.head, fitted.spec.patch, fitted.familiarity, card)


def as_decoded(dataset: Dataset) -> Dataset:
    """Sources that decode themselves have chosen their bands already."""
    return replace(dataset, bands=()) if dataset.decoding else dataset


def provenance_with_masks(feature_set: FeatureSet, options: DataOptions) -> dict[str, Any]:
    """The fingerprint changes too where a mask gains or loses pixels of a class."""
    dataset = feature_set.dataset

    def with_counts(example: Example) -> Example:
        counts = truth_of(example).counts(len(dataset.pixel_classes))
        return replace(example, labels=(*example.labels, str(counts.round().tolist())))

    counted = replace(dataset, examples=list(parallel_map(with_counts, dataset.examples)))
    return provenance(replace(feature_set, dataset=counted), options)


def audit_pixels(feature_set: FeatureSet, groups: list[str]) -> Audit:
    """The classes that occur in a picture are not its label, so the checks see none."""
    dataset = feature_set.dataset
    alike = [replace(one, labels=("pixels",)) for one in dataset.examples]
    with blas_threads():
        return run_checks(replace(feature_set, dataset=replace(dataset, examples=alike)), groups)


def _require_two_classes(dataset: Dataset) -> None:
    if len(dataset.pixel_classes) > 1:
        return
    failed = [one for one in dataset.examples if not one.labels]
    if failed and len(failed) == len(dataset):
        cause = getattr(failed[0].source, "cause", "")
        raise SortalError(f"Nothing in {dataset.title} is usable. {failed[0].name}: {cause}.")
    raise SortalError(
        f"The masks of {dataset.title} hold {count(len(dataset.pixel_classes), 'class', 'classes')}"
        ", and a map needs two. If they were saved as JPEG, save them as PNG."
    )


def _plan(dataset: Dataset, audit: Audit, options: DataOptions) -> Plan:
    if len(dataset) < 2:
        raise SortalError(
            "One labelled picture cannot be both learnt from and scored. Label a second one."
        )
    return make_plan(dataset, audit, options, costly=len(dataset) > _MOST_TO_CROSS_VALIDATE)


def _candidates(dataset: Dataset, spec: PixelSpec, settings: PixelSettings) -> list[PixelSpec]:
    """The finest scale at which the windows to learn from cover the pictures, and two coarser."""
    sizes = sorted((truth_of(one).size for one in dataset.examples), key=np.prod)
    some_pictures = dataset.examples[:: len(dataset) // 3 + 1]
    on_ground = [open_raster(one, spec.decoding, 0.01).pixel_size or 0 for one in some_pictures]
    pixel_size = float(np.median(on_ground)) or None
    if settings.detail:
        return [viewed(spec, View.with_patches_of(settings.detail), pixel_size)]
    finest = np.clip(
        settings.windows / len(dataset), _LEAST_WINDOWS_A_PICTURE, _MOST_WINDOWS_A_PICTURE
    )
    views = [
        usual_view(sizes[len(sizes) // 2], finest / 4**step)
        for step in range(3)
        if finest / 4**step > 0.5
    ]
    return [viewed(spec, view, pixel_size) for view in dict.fromkeys(views)]


def _fit(
    sampler: Sampler, candidates: list[PixelSpec], subset: Subset, settings: PixelSettings
) -> Fitted:
    """Every choice is made within these rows."""
    spec, trials = choose_scale(sampler, candidates, subset, settings.windows)
    if not (drawn := sampler.draw(spec, settings.windows, subset.rows)):
        raise SortalError("The training pictures have no labelled pixel that has data.")
    samples = [one.sample for one in drawn]
    groups = subset.groups[subset.rows.searchsorted([one.row for one in drawn])]
    classes = len(sampler.dataset.pixel_classes)
    head = fit_head(samples, groups, classes, settings.steps / STEPS, subset.seed)
    embeddings = unit_rows(np.array([one.encoded.embedding for one in samples]))
    tried = {
        round(one.patch / one.scale): round(iou, 4)
        for one, iou in zip(candidates, trials, strict=False)
    }
    choices = {
        "detail": round(spec.patch / spec.scale),
        "scale": spec.scale,
        "ground": spec.ground,
        "windows": len(samples),
        "trial_iou_by_detail": {str(detail): iou for detail, iou in tried.items()},
    }
    return Fitted(spec, head, fit_familiarity(embeddings, groups), choices)


def _scorer(fold: str, fitted: Fitted, backbone: PatchBackbone, cache: Cache) -> Scorer:
    """The two halves of the model file's graph, so that a window's tokens are computed once."""
    mapper = fitted.head.mapper()

    def run(pixels: np.ndarray) -> tuple[np.ndarray, float]:
        encoded = backbone.encode(pixels, fitted.spec.patch, cache)
        likeness = fitted.familiarity.centres @ unit_rows(encoded.embedding[None])[0]
        return mapper(encoded, pixels), float(likeness.max())

    return Scorer(fold, fitted.spec, run, fitted.familiarity.threshold)
