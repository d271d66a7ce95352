"""Label Studio's JSON and JSON-MIN: a list of tasks, each with a picture and its answers."""

import math
import re
from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from sortal.core.data.annotations.gathering import Export, gather
from sortal.core.data.annotations.matching import Pictures
from sortal.core.data.annotations.sheets import (
    MALFORMED,
    Sheet,
    drawn_region,
    ellipse,
    frame_of,
    json_of,
    labels_of,
    mentions,
    numbers,
    paired,
    rotated,
)
from sortal.core.data.drawings import Region, Shape, corners
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.pictures import PICTURE_SUFFIXES
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, UnreadableError, count, some

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_BOOKKEEPING = set("id annotator annotation_id created_at updated_at lead_time agreement".split())
_GEOMETRY = {"x", "points", "rle", "vertices"}
_CHOICE_NAMES = re.compile(r"choices?|labels?|class(es)?|category|taxonomy", re.IGNORECASE)


def read(tree: Tree, options: DataOptions) -> Reading | None:
    entries = [
        entry
        for entry in tree.indexes(".json")
        if mentions(entry, '"from_name"', '"result"')
        or mentions(entry, '"annotation_id"', '"annotator"')
    ]
    if not entries:
        return None
    export, pictures = Export("Label Studio annotations", lists_pictures=True), Pictures(tree)
    for entry in entries:
        try:
            document = json_of(entry)
            tasks = document if isinstance(document, list) else [document]
            if tasks and "annotation_id" in tasks[0]:
                tasks = _from_min(tasks, options.label_column, export)
            export.sheets += _sheets(entry, tasks, pictures, export)
        except UnreadableError as error:
            raise SortalError(f"Cannot read {entry.name} from Label Studio: {error}.") from error
        except MALFORMED:
            export.left_out[entry.name] = "it is no list of Label Studio's tasks"
    return gather(export, tree, options)


def _sheets(entry: FileEntry, tasks: list[Any], pictures: Pictures, export: Export) -> list[Sheet]:
    sheets, several, others = [], 0, 0
    for task in tasks:
        if not (path := next(filter(None, map(_picture_path, task["data"].values())), None)):
            others += 1
            continue
        folder, slash, name = path.rpartition("/")
        bare = folder + slash + _UPLOAD_PREFIX.sub("", name)
        picture = pictures.named(path, entry) or pictures.named(bare, entry)
        sheet = Sheet(entry, name, picture or pictures.uploaded_as(bare), is_relative=True)
        given = task.get("annotations") or task.get("completions") or []
        if done := [one for one in given if not one.get("was_cancelled")]:
            several += len(done) > 1
            with sheet.reading(f"task {task.get('id')}"):
                _fill(sheet, max(reversed(done), key=_standing)["result"], task.get("id"))
        sheet.is_done = bool(done)
        sheets.append(sheet)
    if several:
        export.notes.append(
            f"Of several annotations of one picture ({count(several, 'case')}), the one marked as "
            "ground truth is used, or else the latest."
        )
    if others:
        export.notes.append(f"Left out {count(others, 'task')} of {entry.name} with no picture.")
    return sheets


def _standing(annotation: dict[str, Any]) -> tuple[bool, str]:
    return bool(annotation.get("ground_truth")), str(annotation.get("updated_at") or "")


def _picture_path(value: Any) -> str | None:
    """From /data/upload/1/NAME, /data/local-files/?d=PATH or an address, which is never opened."""
    if not isinstance(value, str):
        return None
    path = unquote(value.rpartition("?d=")[2].partition("?")[0]).replace("\\", "/")
    return path if PurePosixPath(path).suffix.lower() in PICTURE_SUFFIXES else None


def _fill(sheet: Sheet, results: list[Any], task: object) -> None:
    """Results that share an id are one region: its shape, its labels, and choices about it."""
    together: dict[object, list[Any]] = defaultdict(list)
    for position, result in enumerate(results):
        if "value" in result:  # A relation between regions has none.
            together[result.get("id") or position].append(result)
    for group in together.values():
        with sheet.reading(f"a result in task {task}"):
            if shape := next((one for one in group if _GEOMETRY & one["value"].keys()), None):
                values = [one["value"] for one in group]
                named = [n for v in values for key in v if key.endswith("labels") for n in v[key]]
                labels = labels_of(*named) or labels_of(*(n for v in values for n in _choices(v)))
                sheet.regions.append(_region(shape, labels))
                continue
            for one in group:
                if chosen := labels_of(*_choices(one["value"])):
                    sheet.answers[str(one["from_name"])] = chosen


def _choices(value: dict[str, Any]) -> list[str]:
    return [*value.get("choices", ()), *(path[-1] for path in value.get("taxonomy", ()))]


def _region(result: dict[str, Any], labels: tuple[str, ...]) -> Region:
    """Coordinates are percentages, but a rotation is one of pixels."""
    value = result["value"]
    if "rle" in value or "vertices" in value:
        raise UnreadableError("brush strokes and vectors are not read; export them as COCO")
    frame = frame_of(result.get("original_width"), result.get("original_height"))
    (degrees,) = numbers([value.get("rotation") or 0])
    if degrees and not frame:
        raise UnreadableError("it is rotated, and the picture's size is not given")
    width, height = frame or (100, 100)
    across, down = width / 100, height / 100
    kind: Shape = "outline"
    if "points" in value:
        polygon = paired(number for x, y in value["points"] for number in (x * across, y * down))
    else:
        x, y = numbers((value["x"] * across, value["y"] * down))
        if "radiusX" in value:
            polygon = ellipse(
                (x, y), *numbers((value["radiusX"] * across, value["radiusY"] * down))
            )
        elif "height" in value:
            right, bottom = numbers((x + value["width"] * across, y + value["height"] * down))
            kind, polygon = "box", corners((x, y, right, bottom))
        else:
            kind, polygon = "point", ((x, y),)
        polygon = rotated(polygon, (x, y), math.radians(degrees))
    return drawn_region(labels, kind, tuple((x / width, y / height) for x, y in polygon))


def _from_min(rows: list[Any], asked: str | None, export: Export) -> list[Any]:
    """JSON-MIN has a row per annotation, with the task's data and its answers side by side."""
    texts = dict.fromkeys(
        key
        for row in rows
        for key, value in row.items()
        if isinstance(value, str) and key not in _BOOKKEEPING and not _picture_path(value)
    )
    # A single choice is bare text, like the task's own data; its name must tell them apart.
    usual = [key for key in texts if _CHOICE_NAMES.fullmatch(key)]
    chosen = [asked] if asked in texts else usual or list(texts)
    if kept := [key for key in texts if key not in chosen]:
        export.notes.append(f"Not learnt: {some(kept)}. --label-column can name one.")
    tasks: dict[object, dict[str, Any]] = {}
    for position, row in enumerate(rows):
        results = []
        for key, given in row.items():
            if key in chosen and isinstance(given, str):
                given = {"choices": [given]}
            for value in given if isinstance(given, list) else [given]:
                if isinstance(value, dict):
                    results.append({**value, "from_name": key, "value": value})
        task = {"id": row.get("id"), "data": row, "annotations": []}
        annotation = {"result": results, "updated_at": row.get("updated_at")}
        tasks.setdefault(row.get("id", position), task)["annotations"].append(annotation)
    return list(tasks.values())
