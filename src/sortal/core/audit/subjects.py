"""What --group and --by name: a column, or something read from paths and EXIF."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from sortal.core.audit.findings import Finding
from sortal.core.data.dataset import Dataset
from sortal.core.data.labels import plain_word
from sortal.core.errors import SortalError, count, some
from sortal.core.features.feature_set import FeatureSet

FROM_TAGS = ("burst", "date", "gps", "camera")
BURST_GAP_SECONDS = 10
SITE_RADIUS_METRES = 50
_EARTH_RADIUS_METRES = 6_371_000


def require_column(dataset: Dataset, name: str, flag: str) -> str | None:
    """The column that `name` means, or None if it means a tag. Needs no picture to be read."""
    columns = dict.fromkeys(column for example in dataset.examples for column in example.columns)
    found = [column for column in columns if plain_word(column) == plain_word(name)]
    tags = FROM_TAGS if dataset.kind == "picture" else ()
    if not found and name not in tags:
        raise SortalError(f"{flag} is {name!r}; choose from {some([*columns, *tags], 15)}.")
    return name if name in found else next(iter(found), None)


def values_of(feature_set: FeatureSet, name: str, flag: str) -> list[str]:
    """Each example's value; '' where it has none."""
    if column := require_column(feature_set.dataset, name, flag):
        typed = [str(example.columns.get(column, "")) for example in feature_set.dataset.examples]
        first_spelling: dict[str, str] = {}  # P01 and p01 are one patient.
        values = [first_spelling.setdefault(value.casefold(), value) for value in typed]
    elif name == "gps":
        pairs = zip(feature_set.fact("gps", None), feature_set.dataset.examples, strict=True)
        values = _sites([own or example.place.position for own, example in pairs])
    elif name == "camera":
        values = _cameras(feature_set)
    elif name == "burst":
        values = _bursts(_cameras(feature_set), feature_set.fact("time", None))
    else:
        values = [date.replace(":", "-") for date in feature_set.fact(name)]
    if not any(values):
        tag = "time" if name == "burst" else name
        where = "value there" if column else f"{tag} in its EXIF data"
        raise SortalError(f"{flag} {name}: no example has a {where}. Name something else.")
    return values


def has_values(feature_set: FeatureSet, name: str) -> bool:
    try:
        return any(values_of(feature_set, name, "--group"))
    except SortalError:
        return False


def _cameras(feature_set: FeatureSet) -> list[str]:
    cameras = zip(feature_set.fact("camera"), feature_set.fact("serial"), strict=True)
    return [f"{model} {serial}".strip() for model, serial in cameras]


def _bursts(cameras: list[str], times: list[int | None]) -> list[str]:
    """Numbers each run of one camera's shots that has no long pause."""
    shots = sorted((cameras[row], time, row) for row, time in enumerate(times) if time is not None)
    bursts, number = [""] * len(times), 0
    last_camera, last_time = None, 0
    for camera, time, row in shots:
        if camera != last_camera or time - last_time > BURST_GAP_SECONDS:
            number += 1
        bursts[row], last_camera, last_time = f"burst {number}", camera, time
    return bursts


def _sites(positions: list[Any]) -> list[str]:
    """Sites are numbered, because a report that gets forwarded must hold no position."""
    rows = [row for row, position in enumerate(positions) if position]
    sites = [""] * len(positions)
    if rows:
        north, east = np.radians([positions[row] or [] for row in rows]).T
        points = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
        tree, number = KDTree(points), 0
        for row, point in zip(rows, points, strict=True):
            if not sites[row]:
                number += 1
                for near in tree.query_ball_point(point, SITE_RADIUS_METRES / _EARTH_RADIUS_METRES):
                    sites[rows[near]] = sites[rows[near]] or f"site {number}"
    return sites


def shared_subjects(dataset: Dataset, name: str, values: list[str]) -> Iterator[Finding]:
    """Subjects on both sides of the split that the user gave."""
    sides: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for example, value in zip(dataset.examples, values, strict=True):
        sides[value][example.part == dataset.scored_part].append(example.name)
    for value, (trained, scored) in sides.items():
        if value and trained and scored:
            detail = (
                f"{name} {value} has {count(len(trained), 'example')} in training "
                f"and {len(scored):,} in {dataset.scored_part}"
            )
            yield Finding("group_across_splits", scored[0], (trained[0],), detail)
