"""The edits that `forge` makes. Each gives a changed picture, of which a region is then kept."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sortal.core.errors import needing_extra

with needing_extra("forensics", "Forging pictures"):
    import cv2


@dataclass(frozen=True)
class Scene:
    pixels: np.ndarray
    region: np.ndarray
    """Booleans: the part to edit."""
    donor: np.ndarray
    """Part of another photo."""
    random: np.random.Generator


def random_region(shape: tuple[int, ...], share: float, random: np.random.Generator) -> np.ndarray:
    """A blob or a polygon inside the frame, of about this share of its area."""
    height, width = shape[:2]
    if random.random() < 0.3:
        corners = random.integers(4, 9)
        angles = (np.arange(corners) + random.uniform(0, 0.7, corners)) * 2 * np.pi / corners
        radii = random.uniform(0.9, 1.3, corners)
    else:
        angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
        waves = np.arange(2, 7)[:, None]
        swings = random.uniform(0, 0.45, waves.shape) / waves
        radii = 1 + (swings * np.cos(waves * angles + random.uniform(0, 7, waves.shape))).sum(0)
    stretch = random.uniform(0.75, 1.33) ** np.array([1, -1])
    outline = np.transpose([radii * np.cos(angles), radii * np.sin(angles)]) * stretch
    outline = outline * np.sqrt(share / np.pi) - (outline * np.sqrt(share / np.pi)).min(axis=0)
    outline += random.uniform(0, 1, 2) * (1 - outline.max(axis=0))
    region = np.zeros((height, width), dtype=np.uint8)
    cv2.fillPoly(region, [np.rint(outline * [width, height]).astype(np.int32)], [1])
    return region > 0


def _moved(
    scene: Scene, source: np.ndarray, centre: np.ndarray, degrees: float, scale: float
) -> np.ndarray:
    """`source`, turned and scaled about `centre`, which lands on the region's middle."""
    transform = cv2.getRotationMatrix2D(centre.tolist(), degrees, scale)
    transform[:, 2] += _middle(scene.region) - centre
    size = scene.region.shape[::-1]
    return cv2.warpAffine(
        source, transform, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )


def _middle(region: np.ndarray) -> np.ndarray:
    return np.asarray(np.argwhere(region).mean(axis=0)[::-1].round())


def _pose(random: np.random.Generator) -> tuple[float, float]:
    """Degrees and scale; half the time a part is pasted as it is."""
    return (random.uniform(-30, 30), random.uniform(0.8, 1.25)) if random.random() < 0.5 else (0, 1)


def splice(scene: Scene) -> np.ndarray:
    centre = np.array(scene.donor.shape[1::-1]) // 2 + scene.random.integers(-8, 8, 2)
    return _moved(scene, scene.donor, centre, *_pose(scene.random))


def copy_move(scene: Scene) -> np.ndarray:
    size = np.array(scene.region.shape[::-1])
    margin = np.minimum(np.ptp(np.argwhere(scene.region), axis=0)[::-1] / 2, size / 2)
    places = scene.random.uniform(margin, size - margin, (6, 2)).round()
    farthest = places[np.hypot(*(places - _middle(scene.region)).T).argmax()]
    return _moved(scene, scene.pixels, farthest, *_pose(scene.random))


def inpaint(scene: Scene) -> np.ndarray:
    method = (cv2.INPAINT_TELEA, cv2.INPAINT_NS)[scene.random.integers(2)]
    return cv2.inpaint(scene.pixels, scene.region.astype(np.uint8), 3, method)


def blur(scene: Scene) -> np.ndarray:
    return cv2.GaussianBlur(scene.pixels, (0, 0), scene.random.uniform(1, 3))


def median(scene: Scene) -> np.ndarray:
    return cv2.medianBlur(scene.pixels, int(scene.random.choice([3, 5, 7])))


def resample(scene: Scene) -> np.ndarray:
    """Enlarged in place, as when something is made to look bigger."""
    degrees, scale = scene.random.uniform(-10, 10), scene.random.uniform(1.2, 2)
    return _moved(scene, scene.pixels, _middle(scene.region), degrees, scale)


EDITS: dict[str, Callable[[Scene], np.ndarray]] = {
    "splice": splice,
    "copy-move": copy_move,
    "inpaint": inpaint,
    "blur": blur,
    "median": median,
    "resample": resample,
}


def apply_edit(name: str, scene: Scene) -> np.ndarray:
    """The picture with its region edited. Half the time the seam is softened, inwards."""
    cover = scene.region.astype(np.float32)
    if scene.random.random() < 0.5:
        softened = cv2.GaussianBlur(cover, (0, 0), scene.random.uniform(1, 3))
        cover *= (2 * softened - 1).clip(0, 1)
    return cv2.blendLinear(EDITS[name](scene), scene.pixels, cover, 1 - cover)
