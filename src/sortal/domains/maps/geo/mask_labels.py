"""Mosaics' true classes from GeoTIFFs that hold a number for each pixel."""

import posixpath
from collections.abc import Mapping

import numpy as np
import shapely

from sortal.core.data.options import DataOptions
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, UnreadableError, some
from sortal.domains.maps.geo.blocks import outline_in_degrees, share_ground
from sortal.domains.maps.geo.mosaic import Mosaic
from sortal.domains.maps.geo.truths import BACKGROUND, Labels, RasterTruth, mask_values
from sortal.domains.maps.layout import legend_of
from sortal.domains.maps.legends import UNLABELLED, parse_legend
from sortal.domains.maps.rasters import NO_CLASS


def mask_truths(
    mosaics: Mapping[str, Mosaic], masks: Mapping[str, Mosaic], tree: Tree, options: DataOptions
) -> Labels:
    labels, pairs = Labels("masks"), _pairs(mosaics, masks)
    if not pairs:
        raise SortalError(f"{some(masks, 2)} lies on no mosaic. Open both in a GIS to see why.")
    labels.used = dict.fromkeys(pairs.values(), "mask")
    labels.left_out = {
        name: "a mask for no mosaic in use" for name in masks if name not in labels.used
    }
    found = sorted(set().union(*(_values(name, masks[name]) for name in labels.used)))
    names = _names(found, options, tree, labels)
    # Rasterising tools often mark the ground between the polygons as no-data.
    no_data = (masks[name].no_data for name in pairs.values())
    outside = options.outside or next((names[one] for one in no_data if one in names), None)
    outside = outside or (BACKGROUND if len(set(names.values())) == 1 else None)
    labels.classes = list(dict.fromkeys(filter(None, [outside, *names.values()])))
    if len(labels.classes) < 2:
        raise SortalError(
            f"{some(masks, 2)} holds fewer than two classes, so nothing can be learnt."
        )
    if outside:
        labels.notes.append(f"Where a mask has no data, the ground is learnt as {outside!r}.")
    labels.legend = tuple((name, str(value)) for value, name in names.items())
    positions = {int(value): labels.classes.index(name) for value, name in names.items()}
    for name, mask in pairs.items():
        mosaic = mosaics[name]
        assert mosaic.ground is not None
        labels.truths[name] = RasterTruth(
            mosaic.size, mosaic.ground, masks[mask], positions, 0 if outside else NO_CLASS
        )
    return labels


def _names(found: list[int], options: DataOptions, tree: Tree, labels: Labels) -> dict[float, str]:
    """By value, without those that mean no label."""
    legend, used = (parse_legend(options.legend), {}) if options.legend else legend_of(tree)
    names: dict[float, str] = {int(mark): name for name, mark in legend if mark.isdecimal()}
    labels.used |= used if names else {}
    if NO_CLASS in found and (names or len(found) > 2):
        names.setdefault(NO_CLASS, UNLABELLED[0])
    if unnamed := [value for value in found if value not in names]:
        if options.legend:
            raise SortalError(
                f"The masks also hold {some(unnamed, 8)}, which --legend does not name. Name "
                f"each, or leave its pixels out, as with unlabelled={unnamed[0]}."
            )
        labels.notes.append(
            f"The classes {some(unnamed)} are called by their values. To name them, add "
            f"--legend {','.join(f'NAME={value}' for value in unnamed[:3])}."
        )
    names |= {value: str(value) for value in unnamed}
    return {
        value: names[value] for value in sorted(names) if names[value].casefold() not in UNLABELLED
    }


def _pairs(mosaics: Mapping[str, Mosaic], masks: Mapping[str, Mosaic]) -> dict[str, str]:
    """Each mosaic's mask: on its ground, and among several the one with its name or folder."""
    names, pairs = list(masks), dict[str, str]()
    tree = shapely.STRtree([outline_in_degrees(mask) for mask in masks.values()])
    for name, mosaic in mosaics.items():
        outline = outline_in_degrees(mosaic)
        near = [names[n] for n in tree.query(outline) if share_ground(tree.geometries[n], outline)]
        folder, file = posixpath.split(name.rpartition(".")[0])
        near = [one for one in near if file in posixpath.basename(one)] or near
        near = [one for one in near if posixpath.dirname(one) == folder] or near
        if near[1:]:
            raise SortalError(
                f"Several masks lie on {name}: {some(sorted(near))}. Merge them, or name its own "
                f"{file}_mask.tif."
            )
        if near:
            pairs[name] = near[0]
    return pairs


def _values(name: str, mask: Mosaic) -> set[int]:
    found: set[float] = set()
    for box in mask.blocks(mask.size[0], max(1, 2**21 // mask.size[0])):
        try:
            values = mask_values(mask, box).ravel()
        except UnreadableError as error:
            raise SortalError(f"Cannot read the mask {name}: {error}.") from error
        values = values[~np.isnan(values)]
        found.update(np.unique(values[np.diff(values, prepend=np.nan) != 0]).tolist())
        if len(found) >= NO_CLASS or not all(map(float.is_integer, found)):
            raise SortalError(
                f"{name} holds measurements, and a mask needs a whole number for each class."
            )
    return set(map(int, found))
