"""What `predict --map` writes for a pixel model, and what the server sends of the same."""

import io
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from PIL import Image

from sortal.core.data.dataset import BOX_COLUMNS, Example
from sortal.core.errors import UnreadableError
from sortal.core.files import (
    csv_text,
    display_name,
    holds,
    make_output_folder,
    numbered_names,
    save_beside_others,
)
from sortal.core.lazy import resolve
from sortal.core.model.explanations import encode
from sortal.core.model.model import Model
from sortal.core.model.predictions import Answered, Prediction, Stream
from sortal.core.report.page import data_address
from sortal.core.workers import log
from sortal.domains.maps.answering import predict_pixels, small_copy
from sortal.domains.maps.class_map import ClassMap
from sortal.domains.maps.drawing import overlay, palette
from sortal.domains.maps.rasters import NO_CLASS

FILE_WRITERS = ("domains.maps.geo.hooks:write_files",)
"""Places of `(example, class_map, folder, stem) -> columns | None`, in place of the PNG."""
OVERLAY_SIDE = 1600


def write_pixel_maps(stream: Stream, model: Model, folder: Path) -> Stream:
    make_output_folder(folder)
    return _writing(stream, model, folder)


def _writing(stream: Stream, model: Model, folder: Path) -> Stream:
    rows: list[dict[str, Any]] = []
    for example, prediction in stream:
        if prediction.error is None and prediction.map is None:  # A resumed run kept no maps.
            prediction = replace(prediction, map=predict_pixels(model, example).map)
        if prediction.map is not None:
            rows.append(_write(model, example, prediction, folder))
        yield Answered(example, prediction)
    if rows:
        columns = dict.fromkeys(name for row in rows for name in row)
        table = csv_text([columns | row for row in rows])
        log.info("Wrote %s.", display_name(save_beside_others(table.encode(), folder, "cover.csv")))


def _write(model: Model, example: Example, prediction: Prediction, folder: Path) -> dict[str, Any]:
    """Its files, and its row of cover.csv."""
    class_map: ClassMap = prediction.map
    frame = "" if example.place.frame is None else f"-{example.place.frame}"
    regions = region_rows(class_map)
    files = {"regions.csv": csv_text(regions).encode()} if regions else {}
    with suppress(UnreadableError):  # The picture has gone since it was classified.
        files["overlay.jpg"] = encode(_overlay(model, example, class_map))
    stem = _free_stem(folder, PurePath(example.name).stem + frame, files)
    written = (resolve(place)(example, class_map, folder, stem) for place in FILE_WRITERS)
    if (columns := next((one for one in written if one is not None), None)) is None:
        columns, files["classes.png"] = {}, classes_png(class_map)
    names = {
        PurePath(ending).stem: display_name(
            save_beside_others(content, folder, f"{stem}.{ending}").name
        )
        for ending, content in files.items()
    }
    counts = Counter(region["class"] for region in regions)
    return {
        "path": prediction.path,
        **{name: prediction.details[name] for name in model.card.input.details},
        "counts": "pixels",
        "pixels": sum(class_map.counts),
        "familiar": prediction.familiar,
        **{name: names[name] for name in ("classes", "overlay") if name in names},
        **{f"cover_{name}": share for name, share in class_map.cover.items()},
        **{f"regions_{name}": counts[name] for name in class_map.classes},
        **columns,
    }


def _free_stem(folder: Path, stem: str, files: dict[str, bytes]) -> str:
    """A picture's files share one stem, which is numbered if another picture's have it."""

    def is_free(stem: str) -> bool:
        paths = {folder / f"{stem}.{ending}": content for ending, content in files.items()}
        return all(not os.path.lexists(path) or holds(path, new) for path, new in paths.items())

    return next(filter(is_free, numbered_names(stem, "")))


def _overlay(model: Model, example: Example, class_map: ClassMap) -> Image.Image:
    pixels = small_copy(model, example, class_map.size, OVERLAY_SIDE)
    return overlay(pixels, class_map.reduced(OVERLAY_SIDE), class_map.cover)


def classes_png(class_map: ClassMap) -> bytes:
    image, saved = Image.fromarray(np.asarray(class_map)), io.BytesIO()
    image.putpalette(palette(class_map.classes).tobytes())
    image.save(saved, "PNG", transparency=NO_CLASS, compress_level=3)
    return saved.getvalue()


def region_rows(class_map: ClassMap) -> list[dict[str, Any]]:
    def row(label: str, pixels: int, box: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
        yield from (("class", label), ("pixels", pixels))
        if class_map.pixel_size:
            yield "area_m2", round(pixels * class_map.pixel_size**2, 6)
        yield from zip(BOX_COLUMNS, box, strict=True)

    return [dict(row(*region)) for region in class_map.regions()]


def map_as_json(model: Model, example: Example, prediction: Prediction) -> dict[str, Any]:
    """The files of `--map`, as data addresses and rows."""
    return {
        "classes": data_address(classes_png(prediction.map), "png"),
        "overlay": data_address(encode(_overlay(model, example, prediction.map))),
        "regions": region_rows(prediction.map),
    }
