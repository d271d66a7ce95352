"""How far two aligned pictures agree in their own detail, at the previews' full size.

Detail is divided by its local strength, so that a faint surface has as much say as the bold edges
of a rig. What a picture repeats, such as stripes or a ruled line, does not count as its own.
"""

from functools import cache, cached_property

import numpy as np
from scipy import fft, ndimage

from sortal.core.audit.alignment import blurred, refine, sample
from sortal.core.features.previews import PREVIEW_SIDE as SIDE

NOISE = 0.7
"""In grey levels: the detail that saving as JPEG may add or take away."""

_CENTRES = (np.indices((SIDE, SIDE)).reshape(2, -1) + 0.5) * 2 / SIDE - 1
_PLACES = np.vstack([_CENTRES, np.ones(SIDE**2)], dtype=np.float32)
_FREQUENCIES = np.hypot(fft.fftfreq(SIDE)[:, None], fft.rfftfreq(SIDE))
_TAPER = np.outer(np.hanning(SIDE), np.hanning(SIDE)).astype(np.float32)


def band(greys: np.ndarray, scale: float = 1) -> np.ndarray:
    """Fine detail; with a `scale` of 2, that which a picture of half the size still holds."""
    return np.asarray(blurred(greys, 0.8 * scale) - blurred(greys, 1.8 * scale))


def levelled(detail: np.ndarray, scale: float = 1) -> np.ndarray:
    """Detail at about the same strength wherever it stands above the noise."""
    return np.asarray(detail / np.sqrt(blurred(detail**2, 2.5 * scale) + NOISE**2))


def laid_over(grey: np.ndarray, transform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A picture in another's frame, and a mask of where both show something."""
    mapped = transform[:2].astype(np.float32) @ _PLACES
    inside = np.maximum(abs(mapped), abs(_PLACES[:2])).max(axis=0) < 0.94
    if abs(transform[:2, :2]).min(axis=1).max() > 0.03:
        # Turning a picture brings fill into its corners.
        inside &= np.square(np.square(mapped)).sum(axis=0) < 0.9**4
    return sample(grey, mapped).reshape(SIDE, SIDE), inside.reshape(SIDE, SIDE)


def toned_like(grey: np.ndarray, model: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """A picture with another's brightness and contrast, and clipped where that one is."""
    ours, theirs = grey[inside], model[inside]
    unclipped = (theirs > 4) & (theirs < 251)
    if unclipped.mean() > 0.05:
        ours, theirs = ours[unclipped], theirs[unclipped]
    gain = theirs.std() / (ours.std() + 1e-3)
    return np.asarray(((grey - ours.mean()) * gain + theirs.mean()).clip(0, 255))


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    lengths = np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.vdot(first, second).real / (lengths + 1e-6))


class Overlay:
    """Two grey squares, one laid over the other. Each measure is computed when first asked for.

    `sides` are the files' shorter sides. `transform` (3, 3) roughly takes a place in the second
    picture to the same place in the first, and is refined.
    """

    def __init__(self, greys: np.ndarray, sides: np.ndarray, transform: np.ndarray) -> None:
        zoom = float(np.sqrt(abs(np.linalg.det(transform))))
        # Only the detail that both can hold is compared.
        held = min(min(sides[0], SIDE) * zoom, sides[1], SIDE)
        self._scale = scale = round(min(SIDE / float(held), 4), 1)
        guides = (
            levelled(band(grey, own), own)
            for grey, own in zip(greys, (round(scale * zoom, 1), scale), strict=True)
        )
        self.transform, _ = refine(next(guides), next(guides), transform, steps=6, precision=0.002)
        laid, self._inside = laid_over(greys[0], self.transform)
        self.overlap = float(self._inside.mean())
        self._greys = np.stack([laid, greys[1]])

    @property
    def in_place(self) -> bool:
        """Whether it only mirrors or turns by quarters, to within half a pixel."""
        return bool(abs(self.transform - self.transform.round()).max() < 1 / SIDE)

    @property
    def brightening(self) -> float:
        """The grey levels by which one is brighter than the other."""
        return float(abs(np.subtract(*self._greys)[self._inside].mean()))

    @cached_property
    def _toned(self) -> np.ndarray:
        """Both in the tones of the one that has lost more to black and white."""
        lost = ((self._greys <= 4) | (self._greys >= 251))[:, self._inside].sum(axis=1)
        other, model = self._greys[np.argsort(lost)]
        return np.stack([toned_like(other, model, self._inside), model])

    @cached_property
    def _details(self) -> np.ndarray:
        return band(self._toned, self._scale)

    @cached_property
    def _levelled(self) -> np.ndarray:
        return np.asarray(levelled(self._details, self._scale) * self._inside)

    @cached_property
    def agreement(self) -> float:
        """The correlation of their levelled detail."""
        return correlation(*self._levelled)

    @cached_property
    def difference(self) -> float:
        """How much they differ where they differ most: 0 not at all, 1 for unrelated detail."""
        first, second = self._details * self._inside
        squares = np.stack([(first - second) ** 2, first**2 + second**2])
        apart, strength = blurred(squares, 4 * self._scale)
        return float((apart / (strength + 8 * NOISE**2)).max())

    @cached_property
    def unrepeated(self) -> float:
        """The agreement beyond the best that is reached with one of them shifted out of place."""
        side = SIDE * 5 // 4
        planes = np.concatenate([self._levelled, self._inside[None]], dtype=np.float32)
        ours, theirs, mask = fft.rfft2(planes, (side, side))
        products, shared = fft.irfft2(np.stack([ours * theirs.conj(), mask * mask.conj()]))
        shifts = _shift_lengths(side)
        usable = (shifts >= 5 * self._scale) & (shifts <= 48) & (shared > 0.45 * shared[0, 0])
        best = abs(products[usable] / shared[usable]).max(initial=0) * shared[0, 0]
        repeated = min(1, best / (np.linalg.norm(planes[0]) * np.linalg.norm(planes[1]) + 1e-6))
        return float((self.agreement - repeated) / (1.1 - repeated))

    @cached_property
    def grain(self) -> float:
        """The correlation at the weaker half of the frequencies, which no pattern fills."""
        ours, theirs = self._spectra(_TAPER)
        strength = ndimage.uniform_filter(abs(ours * theirs), 3)
        chosen = self._between(0.04, 0.25)
        chosen &= strength <= np.median(strength[chosen])
        ours, theirs = ours[chosen], theirs[chosen]
        # Where a drawn pattern has no grain at all, what the taper leaks must not pass for it.
        lengths = np.linalg.norm(ours) * np.linalg.norm(theirs) + chosen.sum() * NOISE**2
        return float(np.vdot(ours, theirs).real / lengths)

    @cached_property
    def fidelity(self) -> tuple[float, float]:
        """The correlation of their fine detail, and the grey levels that their shading is apart."""
        ours, theirs = self._spectra(np.sqrt(_TAPER))
        weights = _FREQUENCIES**1.5  # Evens out the spectrum of a photo.
        ours, theirs = ours * weights, theirs * weights
        fine, broad = self._between(0.1, 0.24), self._between(0.03, 0.1)
        unexplained = max(0, 1 - correlation(ours[broad], theirs[broad]) ** 2)
        power = np.linalg.norm(ours[broad]) * np.linalg.norm(theirs[broad])
        shading = np.sqrt(unexplained * power / np.square(weights[broad]).sum())
        return correlation(ours[fine], theirs[fine]), float(shading)

    def _between(self, low: float, high: float) -> np.ndarray:
        frequencies = _FREQUENCIES * self._scale
        return np.asarray((frequencies > low) & (frequencies < high))

    def _spectra(self, taper: np.ndarray) -> np.ndarray:
        """Scaled so that white noise of one grey level has a power of one."""
        well_inside = blurred(self._inside.astype(np.float32), 3) > 0.9
        window = blurred(well_inside.astype(np.float32), 2.5) * taper
        centred = self._toned - self._toned[:, self._inside].mean(axis=1)[:, None, None]
        return np.asarray(fft.rfft2(centred * window) / (np.linalg.norm(window) + 1e-6))


@cache
def _shift_lengths(side: int) -> np.ndarray:
    """The length of each shift in a circular correlation."""
    steps = np.minimum(np.arange(side), side - np.arange(side))
    return np.asarray(np.hypot(steps, steps[:, None]))
