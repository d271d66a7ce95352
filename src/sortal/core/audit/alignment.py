"""Whether two pictures are one picture: lay one over the other, and compare their fine detail.

Pictures come as small grey squares, with coordinates from -1 to 1. A coarse search tries every
turn and mirroring with a grid of shifts and zooms. Its best guess is then refined to an affine
map by Lucas-Kanade steps (Baker and Matthews 2004).
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy import ndimage, sparse

SIDE = 64
_COARSE_SIDE = 32
_ANGLES = 32
_RADII = np.array([0.2, 0.36, 0.52, 0.68])
_ZOOMS = {1.0: 0.2, 0.9: 0.1, 0.8: 0.2, 0.7: 0.3}
"""Each zoom that is tried, with its largest shift."""
_SHIFT_STEP = 0.1
_LEAST_DETAIL = 0.5


@dataclass(frozen=True)
class Alignment:
    transform: np.ndarray
    """(2, 3): from a place in the second picture to the same place in the first."""
    agreement: float
    """The correlation of their fine detail where they overlap."""
    detail: float
    """The share of the overlap that has any detail."""

    @property
    def in_place(self) -> bool:
        """Whether it only mirrors or turns by quarters, with no shift or zoom."""
        return bool(abs(self.transform - self.transform.round()).max() < 0.03)

    def is_match(self, least_agreement: float) -> bool:
        # Any two plain shapes can be laid over each other.
        is_telling = self.detail >= _LEAST_DETAIL or self.in_place
        return is_telling and self.agreement >= least_agreement


@cache
def _placements() -> np.ndarray:
    """Rows of zoom, row shift and column shift; the first changes nothing."""
    rows = []
    for zoom, reach in _ZOOMS.items():
        shifts = sorted(np.arange(-reach, reach + 1e-6, _SHIFT_STEP), key=abs)
        rows += [(zoom, down, across) for down, across in product(shifts, shifts)]
    return np.array(rows)


@cache
def _ring_sampler() -> sparse.csr_array:
    """Takes a flat coarse picture to its values on rings, for every placement."""
    angles = 2 * np.pi * np.arange(_ANGLES) / _ANGLES
    rings = (_RADII[:, None] * np.exp(1j * angles)).ravel()
    zoom, down, across = _placements().T[:, :, None]
    places = np.array([(zoom * rings.real + down).ravel(), (zoom * rings.imag + across).ravel()])
    pixels = ((places + 1) * _COARSE_SIDE / 2 - 0.5).clip(0, _COARSE_SIDE - 1.001)
    corner, rest = np.divmod(pixels, 1)
    steps = list(product((0, 1), (0, 1)))
    weights = [abs(1 - i - rest[0]) * abs(1 - j - rest[1]) for i, j in steps]
    columns = [(corner[0] + i) * _COARSE_SIDE + corner[1] + j for i, j in steps]
    at = np.tile(np.arange(places.shape[1]), 4), np.concatenate(columns).astype(int)
    shape = places.shape[1], _COARSE_SIDE**2
    return sparse.csr_array((np.concatenate(weights).astype(np.float32), at), shape)


@cache
def _blur(side: int, sigma: float) -> np.ndarray:
    return np.asarray(ndimage.gaussian_filter1d(np.eye(side, dtype=np.float32), sigma, axis=0))


def blurred(squares: np.ndarray, sigma: float) -> np.ndarray:
    """Small matrix products beat filtering."""
    blur = _blur(squares.shape[-1], sigma)
    return np.asarray(blur @ squares @ blur.T)


def _band(greys: np.ndarray, fine: float, broad: float, side: int = SIDE) -> np.ndarray:
    """The detail between two blurs, at `side` pixels."""
    shrink = np.eye(side, dtype=np.float32).repeat(SIDE // side, axis=1) / (SIDE // side)
    near, far = (shrink @ _blur(SIDE, sigma) for sigma in (fine, broad))
    values = greys.astype(np.float32)
    return np.asarray(near @ values @ near.T - far @ values @ far.T)


def standardise(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors - vectors.mean(axis=-1, keepdims=True)
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return np.asarray(vectors / (lengths[..., None] + 1e-3))


def ring_samples(greys: np.ndarray, placements: int | None = None) -> np.ndarray:
    """Unit vectors (pictures, placements, rings * angles) of broad detail."""
    coarse = _band(greys, 1.8, 6, _COARSE_SIDE).reshape(len(greys), -1)
    length = len(_RADII) * _ANGLES
    sampler = _ring_sampler()[: placements * length] if placements else _ring_sampler()
    return standardise(np.ascontiguousarray((sampler @ coarse.T).T).reshape(len(greys), -1, length))


def turn_free_descriptors(centred_rings: np.ndarray) -> np.ndarray:
    """Vectors that turning or mirroring a picture leaves unchanged."""
    spectra = np.fft.rfft(centred_rings.reshape(-1, len(_RADII), _ANGLES))[..., :9]
    inner, outer = np.triu_indices(len(_RADII))
    # Turning shifts every ring's phase alike, and mirroring negates it.
    products = (spectra[:, inner] * spectra[:, outer].conj()).real.reshape(len(spectra), -1)
    return np.asarray(np.sign(products) * np.sqrt(abs(products)), dtype=np.float32)


@cache
def _turnings() -> np.ndarray:
    """Indices that turn a vector of rings by each angle, then do so mirrored."""
    angle = np.arange(_ANGLES)
    turned = np.concatenate([angle - angle[:, None], angle[:, None] - angle]) % _ANGLES
    return (turned[:, None, :] + _ANGLES * np.arange(len(_RADII))[:, None]).reshape(len(turned), -1)


def coarse_matches(placed: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How well the middle of each other picture fits anywhere in one picture, and in which pose."""
    turned = others[:, _turnings()].reshape(-1, others.shape[1])
    fits = (turned @ placed.T).reshape(len(others), -1)
    poses = fits.argmax(axis=1)
    return fits[np.arange(len(others)), poses], poses


def is_zoomed(pose: int) -> bool:
    return bool(_placements()[pose % len(_placements()), 0] < 0.85)


def _pose_transform(pose: int) -> np.ndarray:
    turning, placement = divmod(pose, len(_placements()))
    zoom, down, across = _placements()[placement]
    mirror = -1 if turning >= _ANGLES else 1
    angle = 2 * np.pi * turning / _ANGLES
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    return np.array([[cos, -sin * mirror, down], [sin, cos * mirror, across], [0, 0, 1]])


@cache
def _grid(side: int, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of the pixels within `reach` of the middle, and their places (3, pixels)."""
    places = (np.indices((side, side)).reshape(2, -1) + 0.5) * 2 / side - 1
    # Rounded corners leave out the fill that turning a picture brings in.
    inside = np.flatnonzero((places**4).sum(axis=0) <= reach**4)
    if side > SIDE:
        inside = inside[::3]  # Enough to fit six numbers.
    return inside, np.vstack([places[:, inside], np.ones(len(inside))])


def sample(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Bilinear, in single precision: three times as fast as `ndimage.map_coordinates`."""
    side, flat = len(image), image.ravel()
    pixels = (places[:2].astype(np.float32) * (side / 2) + (side - 1) / 2).clip(0, side - 1.001)
    corner = np.floor(pixels)
    down, across = pixels - corner
    at = (corner[0] * side + corner[1]).astype(np.intp)
    above, below = (
        (left := flat[start:].take(at)) + across * (flat[start + 1 :].take(at) - left)
        for start in (0, side)
    )
    return np.asarray(above + down * (below - above))


def refine(
    first: np.ndarray,
    second: np.ndarray,
    transform: np.ndarray,
    steps: int,
    precision: float = 0.004,
) -> tuple[np.ndarray, float]:
    """A better transform, and the correlation before the last step."""
    inside, places = _grid(len(second), 0.76)
    values = second.ravel()[inside]
    template = standardise(values)
    slopes = np.reshape(np.gradient(second), (2, 1, -1))[..., inside]
    slopes = slopes * len(second) / 2 / (np.linalg.norm(values - values.mean()) + 1e-3)
    descent = (slopes * places).reshape(6, -1)
    update = np.linalg.solve(descent @ descent.T + 1e-3 * np.eye(6), descent)
    for _ in range(steps):
        warped = standardise(sample(first, transform @ places))
        fit = float(warped @ template)
        change = np.eye(3)
        change[:2] += (update @ (warped / max(fit, 0.5) - template)).reshape(2, 3).clip(-0.2, 0.2)
        transform = transform @ np.linalg.inv(change)
        if abs(change - np.eye(3)).max() < precision:
            break
    return transform, fit


def align(
    first: np.ndarray, second: np.ndarray, pose: int, least_fit: float = 0.75
) -> Alignment | None:
    """Refine a coarse match of two grey squares; None once it is clear that they differ."""
    pair = np.stack([first, second])
    broad_first, broad_second = _band(pair, 1.5, 5, _COARSE_SIDE)
    transform, fit = refine(broad_first, broad_second, _pose_transform(pose), steps=5)
    if fit < least_fit:
        return None
    fine_first, fine_second = _band(pair, 0.7, 1.6)
    transform, _ = refine(fine_first, fine_second, transform, steps=2)

    # Give both the same blur, as the zoomed one has detail that the other cannot hold.
    zoom = np.sqrt(abs(np.linalg.det(transform)))
    if not 0.55 < zoom < 1.5:
        return None
    if zoom < 0.93:
        widening = round(1 / zoom, 1)
        fine_second = _band(second, 0.8 * widening, 1.6 * widening)
    inside, places = _grid(SIDE, 0.8)
    mapped = (transform @ places)[:2]
    shared = (mapped**4).sum(axis=0) <= 0.92**4
    if shared.mean() < 0.6:
        return None
    ours, theirs = sample(fine_first, mapped[:, shared]), fine_second.ravel()[inside[shared]]
    detail = float((abs(theirs) > 0.1 * theirs.std()).mean())
    # Square roots keep one strong edge, such as a horizon, from deciding alone.
    ours, theirs = (standardise(np.sign(x) * np.sqrt(abs(x))) for x in (ours, theirs))
    return Alignment(transform[:2], float(ours @ theirs), detail)
