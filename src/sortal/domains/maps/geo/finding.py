"""The layout of GeoTIFFs with polygons or masks, recognised without the geo extra."""

import re

from sortal.core.data.annotations.sheets import mentions, sampled
from sortal.core.data.folders import class_folders
from sortal.core.data.georeference import GEO_MODULES, is_georeferenced
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.tree import Tree
from sortal.core.errors import require_extra

_TIFF_SUFFIXES = (".tif", ".tiff")
_MASK_WORD = re.compile(
    r"(?<![a-z])(masks?|labels?|class(es)?|gts?|(ground[ _-]?)?truths?|annotations?)(?![a-z])",
    re.IGNORECASE,
)
_OWN_OUTPUT = re.compile(r"(\.classes|\.regions|_spray|^photos)(-\d+)?\.\w+$")


def read(tree: Tree, options: DataOptions) -> Reading | None:
    if options.task not in (None, "pixels") or options.kind == "signal":
        return None
    if tree.given and tree.given.suffix not in (*_TIFF_SUFFIXES, ".geojson", ".shp", ".gpkg"):
        return None
    tiffs = [entry for entry in tree.files if entry.suffix in _TIFF_SUFFIXES]
    own = [entry for entry in tree.files if tiffs and _OWN_OUTPUT.search(entry.parts[-1])]
    tiffs = [entry for entry in tiffs if entry not in own]
    if not any(is_georeferenced(entry.source) for entry in sampled(tiffs)):
        return None
    vectors = [entry for entry in tree.files if _holds_vectors(entry) and entry not in own]
    masks = [entry for entry in tiffs if _MASK_WORD.search(entry.name)]
    masks = [entry for entry in masks if len(masks) < len(tiffs) and is_georeferenced(entry.source)]
    named = {entry.name for entry in masks}
    mosaics = [entry for entry in tiffs if entry.name not in named]
    if given := tree.given:  # It stands for its own kind, and its folder gives the other.
        if given.suffix not in _TIFF_SUFFIXES:
            vectors, masks = [given], []
        elif given.name in named:
            vectors, masks = [], [given]
        else:
            mosaics = [given]
    if not (vectors or masks) or (not options.layout and _are_sorted(mosaics, [*vectors, *masks])):
        return None
    require_extra("geo", f"Reading the labels in {[*vectors, *masks][0].name}", *GEO_MODULES)
    from sortal.domains.maps.geo.layout import read_flights

    left_out = dict.fromkeys((entry.name for entry in own), "Sortal's own answers are no labels")
    return read_flights(tree, options, mosaics, vectors, masks, {} if given else left_out)


def _holds_vectors(entry: FileEntry) -> bool:
    if entry.suffix == ".json":
        return mentions(entry, '"FeatureCollection"')
    return entry.suffix in (".geojson", ".shp", ".gpkg")


def _are_sorted(mosaics: list[FileEntry], labels: list[FileEntry]) -> bool:
    """Whether a folder gives each picture's class, and the outlines merely lie nearby."""
    folders = {entry.parts[:-1] for entry in mosaics}
    are_apart = not folders & {entry.parts[:-1] for entry in labels}
    return len(folders) > 1 and are_apart and class_folders(mosaics)
