"""From pictures to templates. Nothing here touches the feature cache."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.options import DataOptions
from sortal.core.data.pictures import picture_content
from sortal.core.data.read import read_dataset
from sortal.core.data.samples import Decoding
from sortal.core.data.sources import digest
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.features.extractor import Extractor
from sortal.core.features.feature_set import ExampleInfo
from sortal.core.features.previews import describe
from sortal.core.workers import parallel_map

SIZE = 224
FILE_NAME_PATTERN = r"^(?P<label>\d+(?=[_\-. ])|.+?(?=([_\- ]\d+)?\.\w+$))"
"""001_1.bmp and 001_left_ear.jpg are of person 001, and ada_king_2.png of ada_king."""


@dataclass(frozen=True)
class Template:
    example: Example
    features: np.ndarray | None = None
    picture: bytes = b""
    """A digest of the pixels, so that a file saved again with other tags is the same picture."""
    error: str | None = None
    info: ExampleInfo | None = None
    """Its facts and preview, where they were asked for."""


def read_people(data: Any, options: DataOptions, labels: Any = None) -> Dataset:
    """A folder per person, a table, or a flat folder whose names begin with the person's."""
    dataset = read_dataset(data, options, labels)
    if (
        len(dataset.classes) < 2
        and labels is None
        and options.pattern is None
        and "/" not in dataset.names[0]
    ):
        dataset = read_dataset(data, replace(options, pattern=FILE_NAME_PATTERN))
    examples = [one for one in dataset.examples if one.labels]
    if dataset.kind != "picture" or not examples or any(one.labels[1:] for one in examples):
        raise SortalError(
            f"{dataset.title} does not give one person for each picture. Use a folder per person, "
            "names such as 001_1.bmp, or --pattern."
        )
    return replace(dataset, examples=examples)


def with_decoding(extractor: Extractor, decoding: Decoding) -> Extractor:
    return replace(extractor, spec=extractor.spec.with_decoding(decoding))


def make_templates(
    extractor: Extractor, examples: Iterable[Example], *, described: bool = False
) -> Iterator[Template]:
    def make(example: Example) -> Template:
        try:
            picture = extractor.spec.decode(picture_content(example))
        except UnreadableError as error:
            return Template(example, error=str(error))
        if picture.is_off_scale and extractor.spec.levels:
            return Template(example, error="its values lie beyond the gallery's scale")
        if (
            np.ptp(picture.pixels, axis=(0, 1)).max() < 3
        ):  # All blank frames would match each other.
            return Template(example, error="the picture is blank")
        features, pixels = extractor(extractor.spec.feeds(picture)), digest(picture.pixels)
        return Template(
            example,
            features,
            pixels,
            None,
            ExampleInfo(pixels, *describe(picture)) if described else None,
        )

    return parallel_map(make, examples)


def signature(extractor: Extractor) -> np.ndarray:
    """The features of a fixed pattern, by which a gallery knows the extractor that made it."""
    down, across, band = np.indices((SIZE, SIZE, 3))
    pattern = 128 + 100 * np.sin(down * across / 900 + band) * np.cos(across / 17)
    return extractor({"picture": pattern.astype(np.uint8)})
