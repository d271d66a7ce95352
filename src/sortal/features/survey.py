"""One pass over a Dataset that yields all that later stages need, so nothing is decoded twice."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sortal.data.dataset import Dataset, Example
from sortal.errors import SortalError


@dataclass(frozen=True, slots=True)
class Look:
    """What was seen of one example."""

    digest: bytes
    """Equal for identical content."""
    facts: dict[str, Any]
    """Size, format, tags and measures of quality."""
    preview: Any
    """A small JPEG of a picture; the samples of a signal."""


@dataclass(frozen=True)
class Survey:
    dataset: Dataset
    """The examples that could be read."""
    looks: list[Look]
    features: np.ndarray
    embedding: slice
    """The columns of `features` by which examples are compared."""
    unreadable: list[tuple[Example, str]] = field(default_factory=list)

    @cached_property
    def directions(self) -> np.ndarray:
        """The embeddings at length one."""
        return unit_rows(self.features[:, self.embedding])

    def fact(self, name: str, missing: Any = "") -> list[Any]:
        return [look.facts.get(name, missing) for look in self.looks]

    def fingerprint(self, rows: Iterable[int]) -> str:
        """Equal for the same content with the same labels, in any order and under any names."""
        examples = self.dataset.examples
        marks = sorted(self.looks[r].digest + repr(examples[r].labels).encode() for r in rows)
        return hashlib.sha256(b"".join(marks)).hexdigest()[:16]


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)[:, None]
    return vectors


def require_readable(survey: Survey) -> Survey:
    if not survey.looks:
        example, cause = survey.unreadable[0]
        raise SortalError(f"Nothing in {survey.dataset.title} is usable. {example.name}: {cause}.")
    return survey
