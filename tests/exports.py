"""Made-up annotation exports. Every picture is 100 x 60, with a red patch at RED."""

import json

import numpy as np
from PIL import Image

from sortal.core.data.dataset import BOX_COLUMNS
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.data.sources import Unavailable

RED = (10, 6, 40, 30)
OTHER = (50, 30, 90, 54)


def picture(path, orientation=1):
    pixels = np.random.default_rng(len(str(path))).integers(0, 60, (60, 100, 3), dtype=np.uint8)
    pixels[6:30, 10:40] = (255, 0, 0)
    stored = {1: None, 5: "TRANSPOSE", 6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}[
        orientation
    ]
    image, exif = Image.fromarray(pixels), Image.Exif()
    exif[274] = orientation
    (image.transpose(Image.Transpose[stored]) if stored else image).save(path, exif=exif)


def write(root, files):
    """By name: text, bytes, what JSON should hold, or for a picture its EXIF orientation."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int):
            picture(path, content)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            text = content if isinstance(content, str) else json.dumps(content)
            path.write_text(text, encoding="utf-8")
    return root


def read(root, files=None, **options):
    return read_dataset(write(root, files or {}), DataOptions(**options))


def boxes(dataset):
    return [
        (one.name, *one.labels, tuple(int(one.columns[side]) for side in BOX_COLUMNS))
        for one in dataset.examples
        if not isinstance(one.source, Unavailable)
    ]


def causes(dataset):
    return [one.source.cause for one in dataset.examples if isinstance(one.source, Unavailable)]


def parts(dataset):
    return {one.name: one.part for one in dataset.examples}


def painted(dataset, position=0):
    """The box around a region's pixels, and their number."""
    drawing = dataset.drawings[0]
    pixels = drawing.regions[position].pixels(drawing.size)
    return Image.fromarray(pixels).getbbox(), int(pixels.sum())


def coco(names, *annotations, size=(100, 60)):
    return {
        "images": [
            {"id": number, "file_name": name, "width": size[0], "height": size[1]}
            for number, name in enumerate(names)
        ],
        "annotations": [{"image_id": 0, "category_id": 1, **one} for one in annotations],
        "categories": [
            {"id": 0, "name": "plants", "supercategory": "none"},
            {"id": 1, "name": "weed", "supercategory": "plants"},
            {"id": 7, "name": "crop", "supercategory": "plants"},
        ],
    }


def voc(*things, name="old_name.jpg", size=(100, 60)):
    objects = "".join(f"<object><name>{label}</name>{shape}</object>" for label, shape in things)
    return (
        f"<annotation><filename>{name}</filename><size><width>{size[0]}</width>"
        f"<height>{size[1]}</height></size>{objects}</annotation>"
    )


def bndbox(box):
    sides = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    return f"<bndbox>{''.join(f'<{side}>{at}</{side}>' for side, at in sides)}</bndbox>"
