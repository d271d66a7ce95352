"""From mosaics with polygons or masks to a Dataset whose examples are blocks of ground."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from sortal.core.data.bands import checked_bands
from sortal.core.data.dataset import Dataset, Example, Part
from sortal.core.data.depth import fit_levels
from sortal.core.data.georeference import mosaic_of
from sortal.core.data.labels import part_named
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.pictures import decode_picture
from sortal.core.data.samples import Decoding, chosen_bands
from sortal.core.data.tiles import tile_name
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, UnreadableError, count
from sortal.core.runs.evaluating import HeldOut
from sortal.core.workers import progress
from sortal.domains.maps.geo.blocks import BlockRaster, BlockTruth, Flight, blocks_of, overlapping
from sortal.domains.maps.geo.mask_labels import mask_truths
from sortal.domains.maps.geo.mosaic import Mosaic
from sortal.domains.maps.geo.mosaic_raster import MosaicRaster
from sortal.domains.maps.geo.polygon_labels import polygon_truths
from sortal.domains.maps.geo.truths import Labels

GROUP_COLUMN = "ground"


def read_flights(
    tree: Tree,
    options: DataOptions,
    pictures: list[FileEntry],
    vectors: list[FileEntry],
    masks: list[FileEntry],
    left_out: dict[str, str],
) -> Reading | None:
    opened = dict(_opened([*pictures, *masks], left_out))
    numbered = {
        e.name: opened[e.name] for e in masks if e.name in opened and opened[e.name].bands == 1
    }
    if not vectors and not numbered:  # Masks in colour are read as those of any picture are.
        return None
    left_out |= {
        e.name: "a mask with several bands" for e in masks if e.name not in {*numbered, *left_out}
    }
    mosaics = dict(
        _readable({e.name: opened[e.name] for e in pictures if e.name in opened}, options, left_out)
    )
    if not mosaics:
        name = pictures[0].name
        raise SortalError(f"Cannot use {name}: {left_out[name]}.")
    if numbered and not options.label_column:
        labels = mask_truths(mosaics, numbered, tree, options)
        labels.left_out |= {
            e.name: "the masks give the labels; --label-column reads this instead" for e in vectors
        }
    else:
        labels = polygon_truths(mosaics, vectors, tree, options)
        labels.left_out |= dict.fromkeys(numbered, "the polygons give the labels")
    left_out |= {name: "no label lies on it" for name in mosaics if name not in labels.truths}
    flights = [
        Flight(name, mosaic, mosaic.ground, labels.truths[name], _part(name))
        for name, mosaic in mosaics.items()
        if name in labels.truths and mosaic.ground
    ]
    dataset = _dataset(flights, labels, options, tree.title)
    used = {**labels.used, **{flight.name: "mosaic" for flight in flights}}
    replaces = ("folders", "masks")
    return Reading(dataset, used, left_out | labels.left_out, "it is not georeferenced", replaces)


def without_learnt_ground(held_out: HeldOut) -> HeldOut:
    """Other labels give other blocks, so neither their names nor their copies show all of it."""
    learnt = held_out.learnt.subjects.get(GROUP_COLUMN) if held_out.learnt else None
    audit = held_out.audit
    shared = overlapping(audit.subjects[GROUP_COLUMN], learnt or []) & ~audit.leaks
    if not shared.any():
        return held_out
    note = (
        f"Left out {count(int(shared.sum()), 'block')} on ground that training had too. "
        "To score a later flight over the same ground, add --new-subjects."
    )
    audit = replace(audit, leaks=audit.leaks | shared)
    return replace(held_out, audit=audit, cautions=[*held_out.cautions, note])


def _opened(entries: list[FileEntry], left_out: dict[str, str]) -> Iterator[tuple[str, Mosaic]]:
    for entry in progress(entries, "Opening GeoTIFFs", len(entries)):
        try:
            mosaic = mosaic_of(entry.source)
            if not isinstance(mosaic, Mosaic) or mosaic.ground is None:
                raise UnreadableError("it names no coordinate system; give it one in a GIS")
            yield entry.name, mosaic
        except UnreadableError as error:
            left_out[entry.name] = str(error)


def _readable(
    mosaics: Mapping[str, Mosaic], options: DataOptions, left_out: dict[str, str]
) -> Iterator[tuple[str, Mosaic]]:
    bands = checked_bands(options.bands)
    has_colour = any(mosaic.bands > 2 for mosaic in mosaics.values())
    for name, mosaic in mosaics.items():
        try:
            if has_colour and mosaic.bands == 1 and mosaic.dtype != np.uint8:
                raise UnreadableError("one band of measurements, such as heights, beside a mosaic")
            chosen_bands(mosaic.window((0, 0, 1, 1)), bands)
            yield name, mosaic
        except UnreadableError as error:
            left_out[name] = str(error)


def _part(name: str) -> Part:
    return next(filter(None, map(part_named, name.split("/")[:-1])), "")


def _dataset(flights: list[Flight], labels: Labels, options: DataOptions, title: str) -> Dataset:
    if spray := options.spraying:
        spray.require_among(labels.classes)
    decoding = _decoding(flights, options)
    rasters = {flight.name: MosaicRaster(flight.mosaic, decoding) for flight in flights}
    blocks, metres = blocks_of(flights, options.folds)
    examples = []
    for block in progress(blocks, "Laying out blocks", len(blocks)):
        flight, truth = block.flight, BlockTruth(block)
        raster = BlockRaster(rasters[flight.name], block.box)
        if values := truth.values_on(raster):
            examples.append(
                Example(
                    tile_name(flight.name, block.box),
                    raster,
                    tuple(labels.classes[value] for value in values),
                    flight.part,
                    {GROUP_COLUMN: block.group, "mosaic": flight.name},
                    truth,
                )
            )
    split = "Each field is held out whole."
    if metres:
        split = (
            f"The ground is split into {count(len(examples), 'block')} with labels, about "
            f"{metres[0]:.3g} m wide. The {metres[1]:.2g} m between them are left out, so that the "
            "score is from ground that the model has not seen."
        )
    return Dataset(
        examples,
        title,
        f"blocks of {count(len(flights), 'GeoTIFF')} with {labels.kind}",
        group_columns=(GROUP_COLUMN,),
        notes=(*labels.notes, split),
        bands=tuple(decoding.bands),
        tables=tuple(labels.tables),
        legend=labels.legend,
        pixel_classes=tuple(labels.classes),
        decoding=decoding,
    )


def _decoding(flights: list[Flight], options: DataOptions) -> Decoding:
    """The flights that are set aside for scoring meet the scale as new ones would."""
    decoding = Decoding(bands=checked_bands(options.bands), srgb=True, fixed_scale=True)
    learnt = [one.mosaic for one in flights if one.part in ("", "train")]
    learnt = learnt or [one.mosaic for one in flights]
    deep = [mosaic for mosaic in learnt if mosaic.dtype != np.uint8]
    spans = [span for one in deep if (span := decode_picture(one.sample, None, decoding).span)]
    return replace(decoding, levels=fit_levels(spans, [0] * len(spans), len(learnt) - len(deep)))
