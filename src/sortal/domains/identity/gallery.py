"""Enrolling, identifying, verifying and forgetting people."""

import unicodedata
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sortal.core.data.dataset import Example, natural_order
from sortal.core.data.samples import Decoding
from sortal.core.errors import SortalError, count, some
from sortal.core.features.dinov2 import dinov2
from sortal.core.features.extractor import Extractor
from sortal.core.features.feature_set import unit_rows
from sortal.core.features.picture_features import fit_decoding
from sortal.core.files import PathLike
from sortal.core.workers import blas_threads, progress
from sortal.domains.identity.index import Index
from sortal.domains.identity.store import Store, open_store
from sortal.domains.identity.strangers import Strangers, Threshold
from sortal.domains.identity.templates import (
    SIZE,
    Template,
    make_templates,
    signature,
    with_decoding,
)
from sortal.domains.identity.whitening import Metric

_LEAST_SIGNATURE_COSINE = 0.99


@dataclass(frozen=True)
class Match:
    """`label` is the best candidate, or the claimed person, whether or not it was accepted."""

    path: str
    label: str | None = None
    score: float | None = None
    accepted: bool = False
    error: str | None = None
    candidates: list[tuple[str, float]] = field(default_factory=list, repr=False)


class Enrolment(NamedTuple):
    added: int
    known: int
    failed: list[Template]


class Contents(NamedTuple):
    people: list[str]
    pictures: set[bytes]
    metric: Metric
    strangers: Strangers
    search: Index


class Gallery:
    """A gallery file. It is read on first use, and again after this object changes it."""

    def __init__(self, path: PathLike, weights: PathLike | None = None) -> None:
        self.path, self._weights = Path(path).expanduser(), weights

    def __repr__(self) -> str:
        return f"Gallery({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def extractor(self) -> Extractor:
        """It reads pictures as the first enrolment settled, or as format 1 did."""
        with open_store(self.path, "read") as store:
            decoding = Decoding(**store.get("decoding") or {})
        return self._extractor(decoding)

    def _extractor(self, decoding: Decoding) -> Extractor:
        return with_decoding(dinov2(SIZE, self._weights, precision="int8"), decoding)

    @cached_property
    def contents(self) -> Contents:
        with open_store(self.path, "read") as store:
            people, owners, features = store.templates()
            if not people:
                raise SortalError(f"Nobody is enrolled in {self.path}. Use `sortal enroll`.")
            self._check_extractor(store)
            (metric, strangers), pictures = store.learnt(), store.pictures()
        return Contents(
            people, pictures, metric, strangers, Index(metric.centroids(features, owners))
        )

    @property
    def people(self) -> list[str]:
        with open_store(self.path, "read") as store:
            return natural_order(store.people())

    def threshold(self, rate: float | None = None, *, verifying: bool = False) -> Threshold:
        return self.contents.strangers.threshold(
            len(self.contents.people), rate, verifying=verifying
        )

    def enroll(self, examples: list[Example]) -> Enrolment:
        """All of the readable pictures are added, or none."""
        is_new = True
        if self.path.exists():
            with open_store(self.path, "create") as store:  # Refuses a wrong file early.
                is_new = store.get("signature") is None
        if is_new:
            self.extractor = self._extractor(fit_decoding(examples))
        templates = list(
            progress(make_templates(self.extractor, examples), "Enrolling", len(examples))
        )
        usable = [(one, one.features) for one in templates if one.features is not None]
        if not usable:
            raise SortalError(f"No picture is usable. {examples[0].name}: {templates[0].error}.")
        added = 0
        with open_store(self.path, "create") as store:
            self._check_extractor(store)
            spelt = {name.casefold(): name for name in store.people()}
            for template, features in usable:
                (person,) = template.example.labels
                person, owner = spelt.get(person.casefold(), person), store.owner(template.picture)
                if owner is None:
                    store.add(template.picture, person, features)
                    added += 1
                elif owner != person:
                    raise SortalError(
                        f"{template.example.name} is given for {person!r}, but the same picture is "
                        f"{owner!r}. Nothing was enrolled; remove the wrong one."
                    )
            if added:
                store.refit()
        self.__dict__.pop("contents", None)
        return Enrolment(added, len(usable) - added, [one for one in templates if one.error])

    def forget(self, person: str) -> int:
        """Remove the person and all that was learnt from them. Gives the number of pictures."""
        with open_store(self.path, "write") as store:
            removed = store.remove(self._named(person, store.people()))
            store.refit()
        self.__dict__.pop("contents", None)
        return removed

    def identify(self, inputs: Any, *, top: int = 1, rate: float | None = None) -> Iterator[Match]:
        """The best candidates for each picture. A stranger's is not `accepted`."""
        people, threshold = self.contents.people, self.threshold(rate).score

        def rank(vector: np.ndarray) -> list[tuple[str, float]]:
            found, scores = self.contents.search.best(vector, top)
            return [(people[one], score) for one, score in zip(found, scores.tolist(), strict=True)]

        return self._matches(inputs, rank, threshold)

    def verify(self, person: str, inputs: Any, *, rate: float | None = None) -> Iterator[Match]:
        """Whether each picture is of this person."""
        person = self._named(person, self.contents.people)
        centroid = self.contents.search.centroids[self.contents.people.index(person)]
        threshold = self.threshold(rate, verifying=True).score
        return self._matches(inputs, lambda vector: [(person, float(vector @ centroid))], threshold)

    def _matches(self, inputs: Any, rank: Any, threshold: float) -> Iterator[Match]:
        examples = self.extractor.spec.examples(inputs)
        with blas_threads(1):  # The cores are busy extracting.
            for template in make_templates(self.extractor, examples):
                if template.features is None:
                    yield Match(template.example.name, error=template.error)
                else:
                    candidates = rank(self.contents.metric(template.features[None])[0])
                    name, score = candidates[0]
                    yield Match(
                        template.example.name, name, score, score > threshold, None, candidates
                    )

    def _named(self, person: str, people: list[str]) -> str:
        person = unicodedata.normalize("NFC", str(person))
        found = [name for name in people if name.casefold() == person.casefold()]
        if not found:
            known = f"{count(len(people), 'person', 'people')}: {some(natural_order(people))}"
            raise SortalError(f"{person!r} is not enrolled. The gallery has {known}.")
        return person if person in found else found[0]

    def _check_extractor(self, store: Store) -> None:
        ours, stored = signature(self.extractor), store.get("signature")
        if stored is None:
            store.put("signature", ours)
            store.put("extractor", self.extractor.name)
            store.put("decoding", asdict(self.extractor.spec.decoding))
        elif (
            stored.shape != ours.shape
            or np.prod(unit_rows(np.array([stored, ours])), 0).sum() < _LEAST_SIGNATURE_COSINE
        ):
            raise SortalError(
                f"{self.path} was made with another extractor ({store.get('extractor')}), so its "
                "templates cannot be compared with new pictures. Enrol into a new gallery."
            )
