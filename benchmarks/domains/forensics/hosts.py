"""Real photos to forge with, and made-up splices and copies with their masks.

The photos are those of Debian's mate-backgrounds, lomiri-wallpapers-16.04, lomiri-wallpapers-20.04
and plasma-workspace-wallpapers, less their drawings. Settings are chosen on `tuning` alone.
"""

import io
import sys

import cv2
import numpy as np
from PIL import Image

from sortal.domains.forensics.edits import Scene, apply_edit, random_region

PHOTOS = {
    "tuning": "Bridge_by Kleiber_by Picture_1A aitzgorri_by free_by life_by seeding_by Aqua Dune "
    "Garden LadyBird Storm Wood BytheWater ColorfulCups EveningGlow Kite Path summer_1am "
    "greentock_by".split(),
    "test": "Dragonfly_by Picture_0B Wine_by friends_by picosdeeuropa_by sunset_by Blinds "
    "FreshFlower GreenMeadow RainDrops TwoWings YellowFlower ColdRipple DarkestHour FallenLeaf "
    "OneStandsOut Grey Elephants_5640".split(),
}
SHAPE = 576, 768


def photo_paths(share, part):
    """`share` is /usr/share, or the same folder of the unpacked packages."""
    paths = [
        *share.glob("backgrounds/**/*.jpg"),
        *share.glob("wallpapers/*/*/images/2560x1600.jpg"),
    ]
    names = {(p.parts[-4] if "wallpapers" in p.parts else p.stem): p for p in sorted(paths)}
    found = [next((p for n, p in names.items() if n.startswith(w)), None) for w in PHOTOS[part]]
    return found if all(found) else sys.exit(f"Photos are missing from {share}.\n{__doc__}")


def crop(pixels, random, shape=SHAPE, step=16):
    """On the block grid, so that the part is as a small photo from that camera would be."""
    top, left = (
        step * random.integers((a - b) // step + 1)
        for a, b in zip(pixels.shape, shape, strict=False)
    )
    return np.ascontiguousarray(pixels[top : top + shape[0], left : left + shape[1]])


def shoot_again(pixels, random):
    """The scene through a simulated camera of random make, which never compresses."""
    factor = min(min(pixels.shape[0] / SHAPE[0], pixels.shape[1] / SHAPE[1]) * 0.99, 3)
    part = crop(pixels, random, [int(factor * side) for side in SHAPE])
    light = (cv2.resize(part, SHAPE[::-1], interpolation=cv2.INTER_AREA) / 255) ** 2.2
    light = cv2.GaussianBlur(light, (0, 0), random.uniform(0.4, 0.8))
    y, x = np.indices(SHAPE)
    mosaic = light[y, x, y % 2 + x % 2]
    mosaic += random.normal(size=SHAPE) * np.sqrt(mosaic + 0.01) * 0.004 * 4 ** random.random()
    method = random.choice(
        [cv2.COLOR_BayerBG2RGB, cv2.COLOR_BayerBG2RGB_VNG, cv2.COLOR_BayerBG2RGB_EA]
    )
    taken = cv2.cvtColor(np.rint(255 * mosaic.clip(0, 1) ** (1 / 2.2)).astype(np.uint8), method)
    colours = cv2.cvtColor(taken.astype(np.float32), cv2.COLOR_RGB2YCrCb)
    colours[..., 1:] = cv2.GaussianBlur(colours[..., 1:], (0, 0), random.uniform(0.3, 1.5))
    soft = cv2.GaussianBlur(colours[..., 0], (0, 0), 1)
    colours[..., 0] += random.uniform(0, 1) * (colours[..., 0] - soft)
    return np.rint(cv2.cvtColor(colours, cv2.COLOR_YCrCb2RGB).clip(0, 255)).astype(np.uint8)


def saved(pixels, quality):
    """As a JPEG of this quality, or as a PNG if it is None."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(
        file, "JPEG" if quality else "PNG", quality=quality, compress_level=1
    )
    return file.getvalue()


def forgeries(paths, edit, take, each, seed=0):
    """(pixels, mask) for `each` edits of every photo. `take` gets a picture from a photo."""
    random = np.random.default_rng(seed)
    photos = [np.asarray(Image.open(path).convert("RGB")) for path in paths]
    for index in np.arange(len(photos)).repeat(each):
        other = (index + random.integers(1, len(photos))) % len(photos)
        share = random.uniform(0.04, 0.3) if edit == "splice" else random.uniform(0.02, 0.1)
        region = random_region(SHAPE, share, random)
        scene = Scene(take(photos[index], random), region, take(photos[other], random), random)
        yield apply_edit(edit, scene), region
