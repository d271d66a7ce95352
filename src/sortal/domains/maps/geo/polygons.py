"""Which class each polygon has, and which mosaics it lies on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from sortal.core.data.columns import LABEL_NAMES
from sortal.core.data.labels import clean_label, plain_word, whole_number
from sortal.core.data.roles import Role, TableUse
from sortal.core.errors import SortalError, some
from sortal.domains.maps.geo.ground import WGS84, Ground
from sortal.domains.maps.geo.vectors import VectorLayer

_CLASS_FIELDS = (*LABEL_NAMES, "classification", "classe", "klasse", "clase", "landcover")
_NEVER_CLASSES = {"id", "fid", "objectid", "imagepath", "path", "layer", "region"}


@dataclass(frozen=True, eq=False)
class LayerPolygons:
    """The polygons of one layer."""

    file: str
    layer: VectorLayer
    polygons: np.ndarray
    rows: list[int]

    @classmethod
    def of(cls, file: str, layer: VectorLayer) -> "LayerPolygons":
        shapes = shapely.force_2d(np.array(layer.shapes, object))
        are_areas = (shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)
        return cls(file, layer, shapes[are_areas], np.flatnonzero(are_areas).tolist())

    def on(self, ground: Ground, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """The places of those that touch a mosaic, and their outlines in its pixels."""
        crs = self.layer.crs or self._likely_crs(ground)
        # By way of the mosaic's own outline, as far polygons may not fit its system at all.
        corners = ground.points(shapely.get_coordinates(shapely.box(0, 0, *size)), crs)
        outline = shapely.Polygon(corners if np.isfinite(corners).all() else None)
        near = np.flatnonzero(shapely.intersects(shapely.envelope(self.polygons), outline))
        placed = shapely.transform(self.polygons[near], lambda xy: ground.pixels(xy, crs))
        touch = shapely.intersects(placed, shapely.box(0, 0, *size))
        return near[touch], placed[touch]

    def _likely_crs(self, ground: Ground) -> CRS:
        are_degrees = (abs(shapely.total_bounds(self.polygons)) <= (180, 90, 180, 90)).all()
        return WGS84 if are_degrees else ground.crs

    @cached_property
    def _fields(self) -> dict[str, list[str]]:
        rows = [self.layer.rows[row] for row in self.rows]
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [_label(row.get(name)) for row in rows] for name in names}

    def has_classes(self, named: str | None) -> bool:
        """Whether a field gives them."""
        return (
            plain_word(named) in map(plain_word, self._fields) if named else bool(self._possible())
        )

    def labels(self, named: str | None) -> tuple[list[str], TableUse, str]:
        """Each polygon's class, '' for none; how the fields were used; and perhaps a note."""
        fields = self._fields
        chosen = self._named(fields, named) if named else self._guessed(fields)
        roles: dict[str, Role] = {name: "label" if name == chosen else "kept" for name in fields}
        use = TableUse(self.file, "", roles)
        if chosen is None:
            told = f"No field of {self.file} names a class, so its name does: {self.layer.name!r}."
            return [self.layer.name] * len(self.rows), use, told
        return fields[chosen], use, ""

    def _named(self, fields: dict[str, list[str]], named: str) -> str:
        alike = [name for name in fields if plain_word(name) == plain_word(named)]
        if not alike:
            has = f"Its fields are {some(fields, 12)}." if fields else "It has no fields."
            raise SortalError(f"--label-column: {self.file} has no field {named!r}. {has}")
        return named if named in fields else alike[0]

    def _possible(self) -> list[str]:
        """The fields that could be the class, the likeliest first."""
        fields = self._fields
        are_words = [name for name in fields if not _are_numbers(fields[name])]
        filled = [n for n in fields if any(fields[n]) and plain_word(n) not in _NEVER_CLASSES]
        usual = sorted(
            (name for name in filled if plain_word(name) in _CLASS_FIELDS),
            key=lambda name: (name not in are_words, _CLASS_FIELDS.index(plain_word(name))),
        )
        repeating = [name for name in filled if _could_be_classes(fields[name])]
        return usual or [name for name in repeating if name in are_words] or repeating

    def _guessed(self, fields: dict[str, list[str]]) -> str | None:
        possible = self._possible()
        if len({_sorting(fields[name]) for name in possible}) > 1:
            shown = "; ".join(f"{name} ({some(Counter(fields[name]), 3)})" for name in possible)
            raise SortalError(
                f"Several fields of {self.file} could be the class: {shown}. "
                f"Choose one, as in --label-column {possible[0]}."
            )
        return next(iter(possible), None)


def _label(value: Any) -> str:
    if isinstance(value, dict):  # As QuPath writes a class.
        value = value.get("name")
    return "".join(clean_label(whole_number("" if value is None else str(value))))


def _are_numbers(cells: list[str]) -> bool:
    return all(cell.lstrip("-").replace(".", "").isdecimal() for cell in cells if cell)


def _could_be_classes(cells: list[str]) -> bool:
    """Not one value for all, nor measurements, nor a number for each polygon."""
    values = set(cells) - {""}
    are_numbers = _are_numbers(cells)
    if are_numbers and any("." in value for value in values):
        return False
    return len(values) > 1 and (len(values) < len(cells) or (not are_numbers and len(cells) < 6))


def _sorting(cells: Sequence[str]) -> tuple[int, ...]:
    """Equal for two fields that put the polygons into the same classes, by whatever names."""
    numbers: dict[str, int] = {}
    return tuple(numbers.setdefault(cell, len(numbers)) for cell in cells)
