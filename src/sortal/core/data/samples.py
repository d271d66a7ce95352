"""A picture's values before they become RGB bytes, with what its file says that they mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from sortal.core.data import depth
from sortal.core.data.depth import Levels, Span
from sortal.core.errors import TOO_LARGE, UnreadableError, count

MAX_PIXELS = 260_000_000
TURNS = {2: "c", 3: "rc", 4: "r", 5: "t", 6: "tc", 7: "trc", 8: "tr"}
"""By EXIF orientation: whether to transpose, then to reverse rows and columns."""


@dataclass(frozen=True)
class Decoding:
    """The choices that a model makes once, for all its pictures. The defaults are format 1's."""

    levels: Levels = field(default_factory=dict)
    bands: Sequence[int] = ()
    srgb: bool = False
    """Whether colour profiles are applied."""
    fixed_scale: bool = False
    """Without it, a deep picture of a kind that `levels` lacks is scaled by its own values."""


@dataclass(frozen=True)
class Meaning:
    layout: Literal["photo", "ink", "colour", "bands", "pages"]
    """Photos and CMYK ink have no bands to choose from. Colour may; bands and pages must."""
    has_alpha: bool = False
    no_data: float | None = None
    profile: bytes | None = None
    whole: Span | None = None
    """For a tile, the values of the picture that it was cut from."""


class Samples(np.ndarray):
    """Upright values (height, width) or (height, width, bands). A slice keeps their meaning."""

    meaning: Meaning

    def __new__(cls, values: np.ndarray, meaning: Meaning) -> "Samples":
        samples = np.asarray(values).view(cls)
        samples.meaning = meaning
        return samples

    def __array_finalize__(self, source: Any) -> None:
        self.meaning = getattr(source, "meaning", Meaning("colour"))

    @property
    def bands(self) -> int:
        return self.shape[2] if self.ndim == 3 else 1

    def parts(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The colour, and the alpha if there is one."""
        values = np.asarray(self)
        return (values[..., :-1], values[..., -1]) if self.meaning.has_alpha else (values, None)


def array_samples(array: np.ndarray) -> Samples:
    """An array from Python, with its bands first or last."""
    if isinstance(array, Samples):
        return array
    if array.ndim not in (2, 3) or array.dtype.kind not in "buif":
        raise UnreadableError(
            f"an array of {array.dtype} with shape {array.shape} is not a picture; "
            "give numbers of shape (height, width) or (height, width, 3)"
        )
    array = bands_last(array)
    check_size(array.shape[1], array.shape[0])
    if array.dtype == bool:
        array = array.astype(np.uint8) * 255
    no_data = None
    if isinstance(array, np.ma.MaskedArray):
        no_data = np.nan if array.dtype.kind == "f" else np.iinfo(array.dtype).max
        array = array.filled(0 if array.dtype == np.uint8 else no_data)
    bands = array.shape[2] if array.ndim == 3 else 1
    return Samples(array, Meaning("bands" if bands > 4 else "colour", bands in (2, 4), no_data))


def bands_last(array: np.ndarray) -> np.ndarray:
    """The bands lie along the shorter outer axis, unless the other two make a square."""
    if array.ndim != 3 or array.shape[2] <= 4:
        return array
    first, middle, last = array.shape
    are_first = first <= 4 or (first != middle and (middle == last or first < last))
    return array.transpose(1, 2, 0) if are_first else array


def chosen_bands(samples: Samples, bands: Sequence[int]) -> Samples:
    """Grey or RGB, perhaps with alpha: the given bands, or those that the picture plainly has."""
    meaning, has = samples.meaning, samples.bands
    if not bands:
        if meaning.layout == "pages":
            raise UnreadableError(
                "multi-page TIFF is not supported; save a file per page, "
                "or train with --bands if its pages are bands"
            )
        if meaning.layout == "bands":
            raise UnreadableError(
                f"is multispectral, with {has} bands; train with --bands to choose three or one, "
                f"such as --bands {'3,2,1' if has > 2 else '1'}"
            )
        return samples
    asked = f"--bands {','.join(map(str, bands))}"
    if meaning.layout in ("photo", "ink"):
        raise UnreadableError(f"is an ordinary picture, and {asked} needs a multispectral TIFF")
    if max(bands) > has:
        raise UnreadableError(f"has {count(has, 'band')}, too few for {asked}")
    values = np.atleast_3d(np.asarray(samples))
    chosen = values[..., [band - 1 for band in bands]]
    # Near infrared is often marked as alpha, so here alpha tells only where there is nothing.
    has_alpha = meaning.has_alpha and has not in bands
    if has_alpha:
        chosen = with_mask(chosen, values[..., -1] != 0)
    return Samples(chosen, replace(meaning, layout="colour", has_alpha=has_alpha, profile=None))


def scaled(samples: Samples, decoding: Decoding) -> tuple[np.ndarray, Span, bool]:
    """A deep picture's bytes, its span, and whether it is off the scale."""
    (colour, alpha), meaning = samples.parts(), samples.meaning
    colour = np.atleast_3d(colour)
    known = depth.known_values(colour, alpha, meaning.no_data)
    real = depth.without_fill(known)
    span = depth.span_of(real, depth.kind_of(colour))
    if decoding.fixed_scale:
        whole = meaning.whole or span
        stored = depth.scale_for(whole, decoding.levels)
        scale = stored or depth.power_of_two_scale(whole)
        is_off_scale = stored is None or depth.is_beyond(real, scale)
    else:
        stored = decoding.levels.get(span.kind)
        scale = stored or depth.own_scale(known)
        is_off_scale = stored is not None and depth.is_beyond(real, scale)
    if (missing := depth.is_missing(colour, meaning.no_data)).any():
        fill = _fill(colour, missing, scale[0]) if decoding.fixed_scale else np.float32(0)
        colour = np.where(missing, fill, colour)
    return depth.to_bytes(colour, alpha, scale), span, is_off_scale


def _fill(colour: np.ndarray, missing: np.ndarray, black: float) -> np.ndarray:
    """The picture's usual colour, since a network would make much of a black patch's edges."""
    step = max(1, math.isqrt(colour.size // 250_000))
    whole = colour[::step, ::step][~missing[::step, ::step].any(axis=2)]
    usual = np.median(whole, axis=0) if whole.size else black
    # Where one band alone has the no-data value, that is most likely a true zero.
    return np.where(missing.all(axis=2, keepdims=True), np.float32(usual), np.float32(black))


def with_span(samples: Samples) -> Samples:
    """Ready to be cut up: its tiles will not each be taken for another depth."""
    if samples.dtype == np.uint8:
        return samples
    known = depth.known_values(*samples.parts(), samples.meaning.no_data)
    whole = depth.span_of(depth.without_fill(known), depth.kind_of(samples))
    return Samples(samples, replace(samples.meaning, whole=whole))


def with_mask(values: np.ndarray, is_there: np.ndarray) -> np.ndarray:
    """With one more band: an alpha that is opaque where there is data."""
    opaque = 255 if values.dtype == np.uint8 else 1
    return np.dstack([values, is_there * values.dtype.type(opaque)])


def turned(values: np.ndarray, orientation: int) -> np.ndarray:
    turn = TURNS.get(orientation, "")
    values = values.swapaxes(0, 1) if "t" in turn else values
    return values[:: -1 if "r" in turn else 1, :: -1 if "c" in turn else 1]


def too_large() -> UnreadableError:
    return UnreadableError(f"{TOO_LARGE} {MAX_PIXELS // 10**6} megapixels")


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise too_large()
    if not width * height:
        raise UnreadableError("the picture has no pixels")
