"""Mosaics' true classes from the polygons that lie on them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import shapely

from sortal.core.data.dataset import natural_order
from sortal.core.data.labels import clean_label, spelling_key
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, UnreadableError, count, some
from sortal.domains.maps.geo.mosaic import Mosaic
from sortal.domains.maps.geo.polygons import LayerPolygons
from sortal.domains.maps.geo.truths import BACKGROUND, Labels, PolygonTruth
from sortal.domains.maps.geo.vectors import read_layers
from sortal.domains.maps.rasters import NO_CLASS

_COMPANIONS = ".shx .dbf .prj .cpg .qix .sbn .sbx .qmd .qpj .gpkg-wal .gpkg-shm".split()


def polygon_truths(
    mosaics: Mapping[str, Mosaic], vectors: list[FileEntry], tree: Tree, options: DataOptions
) -> Labels:
    labels = Labels("polygons")
    placed: dict[str, list[tuple[shapely.Geometry, str]]] = defaultdict(list)
    layers = list(_layers(vectors, tree, labels))
    with_field = [drawn for drawn in layers if drawn.has_classes(options.label_column)]
    for drawn in layers:
        if with_field and drawn not in with_field:  # A field's boundary, say.
            labels.leave_out(drawn.file, f"no field of {drawn.layer.name!r} names a class")
            continue
        found = {
            name: drawn.on(one.ground, one.size) for name, one in _for(drawn, mosaics) if one.ground
        }
        on_any = {place for places, _ in found.values() for place in places.tolist()}
        if not on_any:
            system = drawn.layer.crs.to_string()[:40] if drawn.layer.crs else "not named"
            labels.leave_out(drawn.file, f"it lies on no mosaic; its coordinate system is {system}")
            continue
        names, use, told = drawn.labels(options.label_column)
        for mosaic, (places, polygons) in found.items():
            placed[mosaic] += zip(polygons, (names[place] for place in places), strict=True)
        labels.used[drawn.file] = "labels"
        labels.tables.append(use)
        labels.notes += filter(None, [told, *_left_out(drawn, on_any, names)])
    if not labels.used:
        causes = "; ".join(f"{name}: {why}" for name, why in list(labels.left_out.items())[:3])
        raise SortalError(f"No polygon gives a label. {causes}. Open both in a GIS to see why.")
    for entry in vectors:
        for companion in _companions(entry, tree).values():
            if companion.suffix in _COMPANIONS and entry.name in labels.used:
                labels.used[companion.name] = "part of the labels"
    _paint(labels, mosaics, placed, options.outside)
    return labels


def _companions(entry: FileEntry, tree: Tree) -> dict[str, FileEntry]:
    stem = entry.name.rpartition(".")[0]
    names = (stem + spelt for suffix in _COMPANIONS for spelt in (suffix, suffix.upper()))
    beside = [tree.by_name[name] for name in names if name in tree.by_name]
    return {one.suffix: one for one in (entry, *beside)}


def _layers(vectors: list[FileEntry], tree: Tree, labels: Labels) -> Iterator[LayerPolygons]:
    for entry in vectors:
        try:
            layers = [
                LayerPolygons.of(entry.name, one)
                for one in read_layers(entry, _companions(entry, tree))
            ]
        except UnreadableError as error:
            # Without its polygons, the ground under them could be learnt as another class.
            raise SortalError(
                f"Cannot read {entry.name}: {error}. Export it again, or move it away."
            ) from error
        if not any(drawn.rows for drawn in layers):
            labels.leave_out(entry.name, "it has no polygons; buffer points and lines in a GIS")
        yield from (drawn for drawn in layers if drawn.rows)


def _for(drawn: LayerPolygons, mosaics: Mapping[str, Mosaic]) -> list[tuple[str, Mosaic]]:
    """Weeds change between flights, so polygons keep to the mosaic of their name or folder."""

    def stem(name: str) -> str:
        return name.rpartition("/")[2].rpartition(".")[0].casefold()

    def folder(name: str) -> str:
        return name.rpartition("/")[0]

    own = [name for name in mosaics if stem(name) == stem(drawn.file)] or list(mosaics)
    own = [name for name in own if folder(name) == folder(drawn.file)] or own
    return [(name, mosaics[name]) for name in own]


def _left_out(drawn: LayerPolygons, on_any: set[int], names: list[str]) -> Iterator[str]:
    if drawn.layer.crs is None and drawn.file.lower().endswith((".shp", ".gpkg")):
        yield f"{drawn.file} names no coordinate system, and was taken to be in the one that fits."
    for number, what in (
        (len(drawn.layer.shapes) - len(drawn.rows), "not polygons"),
        (len(drawn.rows) - len(on_any), "outside the mosaics"),
        (sum(not names[place] for place in on_any), "without a class"),
    ):
        if number:
            yield f"Left out {count(number, 'shape')} of {drawn.file}: {what}."


def _paint(
    labels: Labels,
    mosaics: Mapping[str, Mosaic],
    placed: Mapping[str, list[tuple[shapely.Geometry, str]]],
    outside: str | None,
) -> None:
    spelt = Counter(name for pairs in placed.values() for _, name in pairs if name)
    usual = {spelling_key(name): name for name, _ in reversed(spelt.most_common())}
    if outside is None and len(usual) == 1:
        outside = BACKGROUND
    rest = [usual.get(spelling_key(name), name) for name in clean_label(outside or "")]
    labels.classes = [*rest, *natural_order(set(usual.values()) - set(rest))]
    if not 2 <= len(labels.classes) < NO_CLASS:
        raise SortalError(
            f"The polygons have {count(len(labels.classes), 'class', 'classes')} "
            f"({some(labels.classes)}), and a map takes 2 to {NO_CLASS - 1}. Choose their field "
            "with --label-column, or name the ground outside them with --outside."
        )
    labels.notes.append(
        f"Ground between and near the polygons is learnt as {rest[0]!r}, so every other thing "
        f"there must be outlined.{' --outside NAME names it.' if outside == BACKGROUND else ''}"
        if rest
        else "Ground outside the polygons has no label. If it is all one class, such as soil, "
        "say so with --outside soil."
    )
    value_of = {spelling_key(name): value for value, name in enumerate(labels.classes)}
    for mosaic, pairs in placed.items():
        if pairs:
            polygons, names = zip(*pairs, strict=True)
            values = np.array([value_of.get(spelling_key(name), NO_CLASS) for name in names])
            labels.truths[mosaic] = PolygonTruth(
                mosaics[mosaic].size, np.array(polygons, object), values, 0 if rest else NO_CLASS
            )
