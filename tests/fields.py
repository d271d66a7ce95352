"""Made-up fields: green crop and red weed on brown soil, with a mask of values 0, 1 and 2."""

import numpy as np
from PIL import Image, ImageDraw

COLOURS = np.array([[0, 0, 0], [0, 255, 0], [255, 0, 0]], np.uint8)
QUICK = {"windows": 12, "steps": 80, "detail": 16}
_TONES = np.array([[120, 90, 60], [50, 170, 60], [190, 60, 70]])


def field(seed, size=(128, 96)):
    """The picture and its mask."""
    random, mask = np.random.default_rng(seed), Image.new("L", size)
    for value in (1, 2) * (1 + size[0] * size[1] // 8000):
        ImageDraw.Draw(mask).circle(tuple(random.integers(size)), random.integers(9, 20), value)
    blotches = Image.fromarray(random.integers(50, size=(12, 16, 3), dtype=np.uint8)).resize(size)
    values = np.asarray(mask)
    return (_TONES[values] + np.asarray(blotches)).astype(np.uint8), values


def make_fields(root, seeds, paint=Image.fromarray, mask_name="masks/{}.png"):
    for seed in seeds:
        picture, values = field(seed)
        paths = root / f"images/{seed}.png", root / mask_name.format(seed)
        for path, image in zip(paths, (Image.fromarray(picture), paint(values)), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            image.save(path)
    return root
