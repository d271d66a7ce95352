"""--bands: which three bands, or which one, of multispectral pictures a model reads."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sortal.core.data.dataset import Dataset
from sortal.core.data.pictures import full_samples, picture_content
from sortal.core.data.samples import chosen_bands
from sortal.core.errors import SortalError, UnreadableError

_TRIED = 25


def checked_bands(bands: Sequence[int] | int | None) -> tuple[int, ...]:
    if bands is None:
        return ()
    given = tuple(bands) if hasattr(bands, "__iter__") else (bands,)
    are_numbers = all(isinstance(band, int | np.integer) and band > 0 for band in given)
    if len(given) not in (1, 3) or not are_numbers:
        raise SortalError(
            f"--bands is {','.join(map(str, given))}; give three band numbers or one, "
            "counted from 1, such as 4,3,2."
        )
    return tuple(map(int, given))


def with_bands(dataset: Dataset, bands: Sequence[int] | int | None) -> Dataset:
    """The Dataset with this choice, if it is valid and changes how some picture is read."""
    if bands is None or dataset.decoding:  # Sources that decode themselves have made the choice.
        return dataset
    chosen = checked_bands(bands)
    if dataset.kind != "picture":
        raise SortalError("--bands is for multispectral pictures. For a filter, use --band.")
    cause = ""
    for example in dataset.examples[:: max(1, len(dataset) // _TRIED)]:
        try:
            samples = full_samples(picture_content(example))
            chosen_bands(samples, chosen)
        except UnreadableError as error:
            cause = cause or f"{example.name}: {error}"
            continue
        is_read_so_anyway = samples.bands == 1 or (samples.bands == 3 and chosen == (1, 2, 3))
        if samples.meaning.layout == "pages" or not is_read_so_anyway:
            return replace(dataset, bands=chosen)
        cause = f"{example.name} has no other bands, so leave the flag out"
    raise SortalError(f"--bands cannot be used with {dataset.title}. {cause}.")


def require_own_bands(given: Sequence[int], stored: Sequence[int]) -> None:
    """A model reads the bands that it learnt from, and no others."""
    if given and tuple(given) != tuple(stored):
        own = f"bands {','.join(map(str, stored))}" if stored else "no chosen bands"
        raise SortalError(f"This model was trained on {own}. Leave --bands out, or train anew.")
