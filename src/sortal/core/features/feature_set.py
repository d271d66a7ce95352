"""One pass over a Dataset that yields all that later stages need, so nothing is decoded twice."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.sources import digest, read_content
from sortal.core.errors import SortalError, UnreadableError
from sortal.version import __version__


@dataclass(frozen=True, slots=True)
class ExampleInfo:
    """What the audit and the report know of one example."""

    digest: bytes
    """Equal for identical content."""
    facts: dict[str, Any]
    """Size, format, tags and measures of quality."""
    preview: Any
    """A small JPEG of a picture; the samples of a signal."""


@dataclass(frozen=True)
class FeatureSet:
    dataset: Dataset
    """The examples that could be read."""
    infos: list[ExampleInfo]
    features: np.ndarray
    embedding_columns: slice
    """The columns of `features` by which examples are compared."""
    unreadable: list[tuple[Example, str]] = field(default_factory=list)

    @cached_property
    def embeddings(self) -> np.ndarray:
        """The embeddings at length one."""
        return unit_rows(self.features[:, self.embedding_columns])

    def fact(self, name: str, missing: Any = "") -> list[Any]:
        return [info.facts.get(name, missing) for info in self.infos]

    def fingerprint(self, rows: Iterable[int]) -> str:
        """Equal for the same content with the same labels, in any order and under any names."""
        examples = self.dataset.examples
        marks = sorted(self.infos[r].digest + repr(examples[r].labels).encode() for r in rows)
        return hashlib.sha256(b"".join(marks)).hexdigest()[:16]

    @cached_property
    def resume_key(self) -> str:
        """Equal only where earlier work still holds: the same rows, masks and Sortal."""
        key = hashlib.sha256(repr((__version__, self.dataset.cutting)).encode())
        for info, example in zip(self.infos, self.dataset.examples, strict=True):
            key.update(info.digest + repr(example.labels).encode())
            with suppress(UnreadableError):  # Whoever needs the mask says so.
                key.update(b"" if example.mask is None else digest(read_content(example.mask)))
        return key.hexdigest()


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)[:, None]
    return vectors


def require_readable(feature_set: FeatureSet) -> FeatureSet:
    if not feature_set.infos:
        example, cause = feature_set.unreadable[0]
        raise SortalError(
            f"Nothing in {feature_set.dataset.title} is usable. {example.name}: {cause}."
        )
    return feature_set
