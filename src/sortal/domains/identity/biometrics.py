"""Scoring a gallery, and whole biometric experiments."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sortal.core.api.calls import Call
from sortal.core.api.publishing import Run, publish
from sortal.core.api.run import data_options
from sortal.core.data.bands import require_own_bands
from sortal.core.data.dataset import Dataset
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.data.sources import digest
from sortal.core.errors import SortalError, UnreadableError, count
from sortal.core.features.picture_features import fit_decoding
from sortal.core.files import PathLike
from sortal.core.methods.backbones import frozen_extractor
from sortal.core.methods.base import Workspace
from sortal.core.model.signal_specs import spec_for_signals
from sortal.core.runs.folder import RunFolder, open_run_folder
from sortal.core.workers import log, progress
from sortal.domains.identity.enrolling import as_gallery
from sortal.domains.identity.experiment import Experiment
from sortal.domains.identity.gallery import Gallery
from sortal.domains.identity.identity_report import IdentityRecord, identity_report
from sortal.domains.identity.repeats import copy_groups, saved_again
from sortal.domains.identity.store import open_store
from sortal.domains.identity.templates import (
    SIZE,
    Template,
    make_templates,
    read_people,
    with_decoding,
)
from sortal.domains.identity.verification import Round, Verification

_MOST_IMPOSTOR_ROWS = 1_000_000


def biometrics(
    data: Any,
    labels: Any = None,
    *,
    out: PathLike = "sortal-biometrics",
    protocol: str = "closed",
    enrolled: int | None = None,
    repeats: int = 5,
    false_accept_rate: float | None = None,
    backbone: str = "dinov2",
    embeddings: bool = False,
    weights: PathLike | None = None,
    pictures: bool = True,
    **options: Any,
) -> Run:
    """Run a whole experiment. With `embeddings`, `data` is a table or array of a vector per row."""
    call = Call("biometrics", locals())
    chosen = data_options(options)
    experiment = Experiment(protocol, enrolled, repeats, false_accept_rate, chosen.seed)
    with open_run_folder(out, call.command) as folder:
        if embeddings:
            dataset = read_dataset(data, replace(chosen, kind="signal"), labels)
            templates, notes = _usable(_given_templates(dataset), len(dataset))
            groups = np.arange(len(templates))
        else:
            dataset = read_people(data, chosen, labels)
            workspace = Workspace(Path(weights) if weights else None)
            extractor = frozen_extractor(backbone, None, SIZE, workspace, "int8")
            extractor = with_decoding(extractor, fit_decoding(dataset.examples, dataset.bands))
            templates, notes = _usable(
                make_templates(extractor, dataset.examples, described=True), len(dataset)
            )
            groups = copy_groups(templates, extractor.embedding)
            templates = [one if pictures else replace(one, info=None) for one in templates]
        people, owners = np.unique(
            [one.example.labels[0] for one in templates], return_inverse=True
        )
        features = np.array([one.features for one in templates])
        rounds = list(progress(experiment.rounds(features, owners, groups), "Matching", repeats))
        return _finish(
            call,
            folder,
            dataset.title,
            str(experiment),
            rounds,
            templates,
            people.tolist(),
            owners,
            notes,
        )


def evaluate_gallery(
    call: Call,
    given: Gallery | PathLike,
    data: Any,
    labels: Any,
    options: DataOptions,
    out: PathLike,
    pictures: bool,
    rate: float | None,
) -> Run:
    """People in the data who are not enrolled are the strangers."""
    dataset, gallery = read_people(data, options, labels), as_gallery(given)
    contents = gallery.contents
    require_own_bands(dataset.bands, gallery.extractor.spec.bands)
    cuts = [gallery.threshold(rate, verifying=verifying).score for verifying in (False, True)]
    with open_run_folder(out, call.command) as folder:
        made = make_templates(gallery.extractor, dataset.examples, described=pictures)
        templates, notes = _usable(made, len(dataset), _enrolled_test(gallery))
        numbers = {name.casefold(): number for number, name in enumerate(contents.people)}
        named = [one.example.labels[0] for one in templates]
        people = [
            *contents.people,
            *dict.fromkeys(name for name in named if name.casefold() not in numbers),
        ]
        numbers |= {name: number for number, name in enumerate(people)}
        owners = np.array([numbers.get(name, numbers.get(name.casefold())) for name in named])
        scores = (
            contents.metric(np.array([one.features for one in templates]))
            @ contents.search.centroids.T
        )
        only = Round(scores, np.arange(len(owners)), owners, np.arange(len(contents.people)), *cuts)
        protocol = f"a gallery of {len(contents.people):,}, matched by {contents.metric.kind}"
        return _finish(
            call, folder, dataset.title, protocol, [only], templates, people, owners, notes
        )


def _given_templates(dataset: Dataset) -> Iterator[Template]:
    spec = spec_for_signals(dataset)
    if dataset.kind != "signal" or spec.steps is None or not dataset.classes:
        raise SortalError("--embeddings needs rows of numbers, all as long, each with its person.")
    for example in dataset.examples:
        try:
            vector = spec.signal(example).samples.ravel()
            yield Template(example, vector, digest(vector), None if example.labels else "no person")
        except UnreadableError as error:
            yield Template(example, error=str(error))


def _enrolled_test(gallery: Gallery) -> Callable[[Template], bool]:
    with open_store(gallery.path, "read") as store:
        people, owners, features = store.templates()
    numbers = {name.casefold(): number for number, name in enumerate(people)}

    def is_enrolled(probe: Template) -> bool:
        own = features[owners == numbers.get(probe.example.labels[0].casefold(), -1)]
        is_copy = len(own) > 0 and saved_again(np.array([probe.features]), own)[0]
        return bool(is_copy) or probe.picture in gallery.contents.pictures

    return is_enrolled


def _usable(
    made: Iterator[Template], total: int, is_enrolled: Callable[[Template], bool] = lambda _: False
) -> tuple[list[Template], list[str]]:
    """A picture that is enrolled, or is there twice, would match itself."""
    kept: dict[bytes, Template] = {}
    repeated = 0
    for template in progress(made, "Reading", total):
        if template.error:
            log.warning("Left out %s: %s.", template.example.name, template.error)
        elif template.picture in kept or is_enrolled(template):
            repeated += 1
        else:
            kept[template.picture] = template
    if not kept:
        raise SortalError("Every picture is unusable or is itself enrolled. Give other pictures.")
    note = f"Left out {count(repeated, 'enrolled or repeated picture')}."
    return list(kept.values()), [note] if repeated else []


def _finish(
    call: Call,
    folder: RunFolder,
    title: str,
    protocol: str,
    rounds: list[Round],
    templates: list[Template],
    people: list[str],
    owners: np.ndarray,
    notes: list[str],
) -> Run:
    names, previews = (
        [one.example.name for one in templates],
        [one.info.preview for one in templates if one.info],
    )
    record = IdentityRecord(
        title, protocol, Verification(rounds), names, people, owners, previews, notes
    )
    metrics = {
        "protocol": protocol,
        **{name: estimate.to_json() for name, estimate in record.figures.items()},
        "cmc": record.verification.cmc()[:100].round(6).tolist(),
        "thresholds": [
            {"identify": one.identify_from, "verify": one.verify_from} for one in rounds
        ],
    }
    tables = {"scores.csv": _score_rows(record, rounds)}
    report = identity_report(record)
    return publish(
        call, folder, summary=record.lines(), report=report, metrics=metrics, tables=tables
    )


def _score_rows(record: IdentityRecord, rounds: list[Round]) -> Iterator[list[Any]]:
    """Every genuine score, and the impostor scores or, past a million, a random sample of them."""
    share, random = (
        _MOST_IMPOSTOR_ROWS / sum(one.scores.size for one in rounds),
        np.random.default_rng(0),
    )
    yield ["round", "path", "truth", "person", "genuine", "score"]
    for number, one in enumerate(rounds, 1):
        for row, column in np.argwhere(
            one.genuine | (random.random(one.scores.shape) < share)
        ).tolist():
            people = record.people[one.owners[row]], record.people[one.enrolled[column]]
            found = bool(one.genuine[row, column]), round(float(one.scores[row, column]), 6)
            yield [number, record.names[one.probes[row]], *people, *found]
