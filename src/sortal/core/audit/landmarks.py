"""Finding the copies within a crowd of look-alikes, by the small marks that few pictures have.

On a rig, every picture's nearest neighbours are the other parts, and its best pose is that of the
rig. So spots are described and matched across the crowd, and a match counts only if it stands out
from the next best (Lowe 2004). The rig's own spots, which all pictures have, never do.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sortal.core.audit.detail import SIDE, band, levelled
from sortal.core.audit.links import grey_square
from sortal.core.features.feature_set import ExampleInfo, unit_rows
from sortal.core.features.neighbours import nearest_others

_SCALES = (1.1, 1.375)
"""A crop to 80% shows at the second what the whole shows at the first."""
_SPOTS = 48
"""For each picture and scale."""
_RADII = (2.5, 4.5, 6.5)
_HARMONICS = np.arange(5)
_REACH = 11
_RIVALS = 4
_LEAST_LEAD = 0.03
_LEAST_MATCHES = 4
_PARTNERS = 2

_SPOT = np.dtype([("picture", "i4"), ("place", "c8"), ("heading", "c8"), ("mirrored", "?")])


def landmark_pairs(infos: list[ExampleInfo]) -> Iterator[tuple[int, int, np.ndarray]]:
    """Pairs that share rare spots, with a rough transform (3, 3) from the second to the first."""
    greys = enumerate(map(grey_square, infos))
    found = [_describe(row, grey, scale) for row, grey in greys for scale in _SCALES]
    spots, vectors = map(np.concatenate, zip(*found, strict=True))
    if len(spots) <= _RIVALS:
        return
    vectors = unit_rows((vectors - vectors.mean(axis=0)) / (vectors.std(axis=0) + 1e-6))
    others, cosines = nearest_others(vectors, _RIVALS)
    ours, rank = np.nonzero(cosines > cosines[:, -1:] + _LEAST_LEAD)
    matches = np.unique(np.sort(np.column_stack([ours, others[ours, rank]])), axis=0)
    pictures = spots["picture"][matches].astype(np.int64)
    apart = pictures[:, 0] != pictures[:, 1]
    codes = pictures[apart] @ [len(infos), 1]
    matches = matches[apart][np.argsort(codes, kind="stable")]
    pairs, starts, counts = np.unique(np.sort(codes), return_index=True, return_counts=True)

    tries = np.zeros(len(infos), dtype=int)
    for index in np.argsort(-counts, kind="stable")[: (counts >= _LEAST_MATCHES).sum()]:
        first, second = divmod(int(pairs[index]), len(infos))
        if min(tries[first], tries[second]) < _PARTNERS:
            tries[[first, second]] += 1
            shared = matches[starts[index] : starts[index] + counts[index]]
            if (transform := _common_transform(*spots[shared.T])) is not None:
                yield first, second, transform


@cache
def _ring_harmonics(scale: float) -> np.ndarray:
    """Takes a flat patch to the Fourier coefficients of its rings."""
    down, across = np.indices((2 * _REACH + 1,) * 2).reshape(2, -1) - _REACH
    offsets = (down + 1j * across) / scale
    rings = np.exp(-0.5 * (abs(offsets)[:, None] - _RADII) ** 2)
    waves = np.exp(1j * np.angle(offsets)[:, None] * _HARMONICS)
    basis = (rings / rings.sum(axis=0))[:, :, None] * waves[:, None, :]
    return np.ascontiguousarray(basis.reshape(len(offsets), -1), dtype=np.complex64)


def _describe(picture: int, grey: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """The clearest spots, and vectors that turning or mirroring the picture leaves unchanged."""
    detail = levelled(band(grey, scale), scale)
    around = abs(detail[_REACH - 1 : 1 - _REACH, _REACH - 1 : 1 - _REACH])
    highest = np.maximum(np.maximum(around[:-2], around[1:-1]), around[2:])
    highest = np.maximum(np.maximum(highest[:, :-2], highest[:, 1:-1]), highest[:, 2:])
    down, across = np.nonzero((around[1:-1, 1:-1] == highest) & (highest > 0.5))
    best = np.argsort(-highest[down, across], kind="stable")[:_SPOTS]
    down, across = down[best], across[best]

    side = 2 * _REACH + 1
    patches = sliding_window_view(detail, (side, side))[down, across].reshape(-1, side**2)
    rings = (patches @ _ring_harmonics(scale).view(np.float32)).view(np.complex64)
    rings = rings.reshape(-1, len(_RADII), len(_HARMONICS))
    heading = np.exp(1j * np.angle(rings[:, :, 1].sum(axis=1)))
    rings *= heading.conj()[:, None, None] ** _HARMONICS
    mirrored = rings[:, :, 2].imag.sum(axis=1) < 0
    rings[mirrored] = rings[mirrored].conj()

    spots = np.empty(len(best), _SPOT)
    spots["picture"], spots["heading"], spots["mirrored"] = picture, heading, mirrored
    spots["place"] = (down + 1j * across + (_REACH + 0.5) * (1 + 1j)) * 2 / SIDE - (1 + 1j)
    vectors = np.concatenate([rings.real, rings.imag[:, :, 1:]], axis=2)
    return spots, vectors.reshape(len(best), len(_RADII) * vectors.shape[2])


def _common_transform(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray | None:
    """The transform from their places to ours on which enough of the matched spots agree."""
    flips = ours["mirrored"] != theirs["mirrored"]
    mirrored = flips.mean() > 0.5
    ours, theirs = ours[flips == mirrored][:24], theirs[flips == mirrored][:24]
    target, source, heading = ours["place"], theirs["place"], theirs["heading"]
    if mirrored:
        source, heading = source.conj(), heading.conj()

    # Any two matches fix a turn and a zoom, as one complex factor.
    one, other = np.triu_indices(len(ours), 1)
    factors = (target[one] - target[other]) / (source[one] - source[other] + 1e-6)
    turned = abs(np.angle(factors * heading[one] / ours["heading"][one])) < 0.6
    usable = turned & (abs(factors) > 0.6) & (abs(factors) < 1.6)
    one, factors = one[usable, None], factors[usable, None]
    fitting = abs(target[one] + factors * (source - source[one]) - target) < 6 / SIDE
    if fitting.sum(axis=1).max(initial=0) < _LEAST_MATCHES:
        return None
    chosen = fitting[fitting.sum(axis=1).argmax()]
    (factor, shift), *_ = np.linalg.lstsq(np.vander(source[chosen], 2), target[chosen])
    if not 0.6 < abs(factor) < 1.6:
        return None
    cos, sin, sign = factor.real, factor.imag, -1 if mirrored else 1
    return np.array([[cos, -sin * sign, shift.real], [sin, cos * sign, shift.imag], [0, 0, 1]])
