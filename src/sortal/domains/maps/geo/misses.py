"""What a prescription would miss and save, on ground that the model had not seen."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sortal.core.data.dataset import Example
from sortal.core.data.options import DataOptions
from sortal.core.report.text_tables import TextTable, with_interval
from sortal.core.scoring.intervals import Estimate, effective_groups, estimates, resampling_weights
from sortal.core.spray import Spray
from sortal.domains.maps.assessment import Remarks
from sortal.domains.maps.class_map import ClassMap
from sortal.domains.maps.geo.layout import GROUP_COLUMN
from sortal.domains.maps.geo.patches import bands_of, patches_of
from sortal.domains.maps.geo.spraying import Cells
from sortal.domains.maps.rasters import NO_CLASS, Truth

HeldOut = Sequence[tuple[Example, ClassMap]]

_CELLS = (0.1, 0.25, 0.5, 1, 2, 5, 10, 25, 50, 100, 250, 500, 1000)
_LEAST_COVERS = (0.0, 0.01, 0.05)
_USUAL_CELL, _CELLS_SHOWN, _LEAST_PIXELS_A_CELL = 1.0, 3, 4


class Outcome(NamedTuple):
    spray: Spray
    missed: Estimate
    """The share of the class's true area that is not sprayed."""
    saved: float


def remark_on_spraying(held_out: HeldOut, options: DataOptions) -> Remarks | None:
    sprays = sprays_to_try(held_out, options.spraying)
    if not sprays:
        return None
    sprays[0].require_among(list(held_out[0][1].classes))
    if not (found := outcomes(held_out, sprays)):
        return Remarks([f"No held-out pixel is {sprays[0].target}, so no miss can be counted."])
    spray, missed, saved = found[0]
    flags = f"--spray {shlex.quote(spray.target)} --cell {spray.cell:g}"
    for flag, value in (("--least-cover", spray.least_cover), ("--margin", spray.margin)):
        flags += f" {flag} {value:g}" if value else ""
    line = (
        f"A prescription with {flags} would miss {missed} of the held-out {spray.target}, and "
        f"spare {saved:.0%} of that ground."
    )
    rows = [
        [
            f"{one.spray.cell:g}",
            f"{one.spray.least_cover:g}",
            with_interval(one.missed),
            f"{100 * one.saved:.1f}",
        ]
        for one in sorted(found, key=lambda one: (one.spray.cell, one.spray.least_cover))
    ]
    header = ["--cell (m)", "--least-cover", f"Missed {spray.target}, %", "Ground spared, %"]
    caption = f"On the held-out blocks, with a margin of {spray.margin:g} m."
    stored = [
        {
            "class": one.spray.target,
            **{name: getattr(one.spray, name) for name in ("cell", "least_cover", "margin")},
            "missed": one.missed.to_json(),
            "saved": round(one.saved, 6),
        }
        for one in found
    ]
    return Remarks([line], {"spray": stored}, [TextTable("Spraying", header, rows, caption)])


def sprays_to_try(held_out: HeldOut, asked: Spray | None) -> list[Spray]:
    """The first is the one asked for, or else the likeliest to be. Cells must fit in a block."""
    maps = [class_map for _, class_map in held_out]
    pixel = max(one.pixel_size or 0 for one in maps)
    block = np.median([min(one.size) * (one.pixel_size or 0) for one in maps])
    usual = asked.cell if asked else _USUAL_CELL
    fitting = [cell for cell in _CELLS if _LEAST_PIXELS_A_CELL * pixel <= cell <= block]
    cells = sorted(fitting, key=lambda cell: abs(np.log(cell / usual)))[:_CELLS_SHOWN]
    if not (asked or cells):
        return []
    first = asked or Spray(_likely_target(maps), cells[0])
    others = [
        replace(first, cell=cell, least_cover=least)
        for cell in sorted(cells)
        for least in _LEAST_COVERS
    ]
    return list(dict.fromkeys([first, *others]))


def _likely_target(maps: list[ClassMap]) -> str:
    """A class that is called weed, or else the rarest."""
    counts = dict(zip(maps[0].classes, np.sum([one.counts for one in maps], axis=0), strict=True))
    return min(counts, key=lambda name: ("weed" not in name.casefold(), counts[name]))


def outcomes(held_out: HeldOut, sprays: list[Spray]) -> list[Outcome]:
    """`sprays` are for one class. Empty if that occurs nowhere."""
    by_group: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(sprays), 4)))
    for example, class_map in held_out:
        by_group[example.columns.get(GROUP_COLUMN, example.name)] += _tally(
            example, class_map, sprays
        )
    missed, present, spared, field = np.stack(list(by_group.values())).transpose(2, 0, 1)
    saved, has_some = spared.sum(axis=0) / field.sum(axis=0), present[:, 0] > 0
    if not has_some.any():
        return []
    missed, present = missed[has_some], present[has_some]
    draws = np.concatenate([w @ missed / (w @ present) for w in resampling_weights(len(missed))])
    groups = np.full(len(sprays), effective_groups(present[:, 0]))
    shares = estimates(
        missed.sum(axis=0) / present.sum(axis=0), draws.var(axis=0), present.sum(axis=0), groups
    )
    return list(map(Outcome, sprays, shares, saved.tolist()))


def _tally(example: Example, class_map: ClassMap, sprays: list[Spray]) -> np.ndarray:
    """For each: the pixels of the class that are missed, and all; those spared, and all."""
    assert isinstance(example.mask, Truth) and class_map.pixel_size
    size, value = class_map.size, class_map.classes.index(sprays[0].target)
    is_target = example.mask.opened().read((0, 0, *example.mask.size), size) == value
    is_target &= np.asarray(class_map) != NO_CLASS
    before = np.pad(is_target.cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32), (1, 0))
    patches = [patch for top, band in bands_of(class_map) for patch in patches_of(top, band)]
    tally = np.zeros((len(sprays), 4))
    for row, spray in zip(tally, sprays, strict=True):
        cells = Cells(spray, [value], size, (class_map.pixel_size,) * 2)
        for patch in patches:
            cells.add(patch)
        for zone in cells.zones():
            left, top, right, bottom = (round(edge) for edge in zone[:4])
            inside = before[bottom, right] - before[top, right] - before[bottom, left]
            both = np.array([inside + before[top, left], zone.pixels])
            row += np.outer(both, [not zone.is_sprayed, 1]).ravel()
    return tally
