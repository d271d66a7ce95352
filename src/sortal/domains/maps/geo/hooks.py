"""Where the rest of Sortal meets mosaics. Nothing here loads the geo extra for other data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from sortal.core.data.dataset import Example
from sortal.core.data.georeference import (
    GEO_MODULES,
    mosaic_of,
    warn_of_lost_place,
)
from sortal.core.data.inputs import as_sequence
from sortal.core.data.samples import Decoding
from sortal.core.errors import require_extra
from sortal.core.model.predictions import Answered, Stream
from sortal.core.spray import Spray
from sortal.domains.maps.class_map import ClassMap
from sortal.domains.maps.rasters import Raster

if TYPE_CHECKING:
    from sortal.domains.maps.geo.mosaic import Mosaic

Prescribe: TypeAlias = Callable[[str, "Mosaic", ClassMap, bool], None]
"""Takes an input's name, the mosaic, its map, and whether it is like the training data."""


def open_mosaic(example: Example) -> "Mosaic | None":
    return cast("Mosaic | None", mosaic_of(example.source))


def open_raster(example: Example, decoding: Decoding) -> Raster | None:
    if (mosaic := open_mosaic(example)) is None:
        return None
    from sortal.domains.maps.geo.mosaic_raster import MosaicRaster

    return MosaicRaster(mosaic, decoding)


def write_files(
    example: Example, class_map: ClassMap, folder: Path, stem: str
) -> dict[str, Any] | None:
    """For a mosaic, its GeoTIFF and outlines. Gives its further columns of cover.csv."""
    if (mosaic := open_mosaic(example)) is None:
        warn_of_lost_place(example.source, example.name)
        return None
    from sortal.domains.maps.geo.placed_files import areas_of, write_placed

    counts = dict(zip(class_map.classes, class_map.counts, strict=True))
    return write_placed(mosaic, class_map, folder, stem) | areas_of(mosaic, counts)


def check_spray(spray: Spray, inputs: Any) -> None:
    """Refuse before the long work. Inputs that can be gone through only once are left alone."""
    require_extra("geo", "--spray", *GEO_MODULES)
    from sortal.domains.maps.geo.sprayer import check_inputs

    if not isinstance(inputs, Iterator):
        check_inputs(spray, as_sequence(inputs, lambda _: True))


@contextmanager
def spraying(spray: Spray | None, folder: Path) -> Iterator[Prescribe]:
    if spray is None:
        yield lambda *_: None
        return
    from sortal.domains.maps.geo.sprayer import Sprayer

    sprayer = Sprayer(spray, folder)
    yield sprayer.prescribe
    sprayer.finish()


def prescribing(stream: Stream, spray: Spray, folder: Path) -> Stream:
    """Passes a pixel model's answers on."""
    with spraying(spray, folder) as prescribe:
        for example, prediction in stream:
            if prediction.map is not None and (mosaic := open_mosaic(example)):
                prescribe(example.name, mosaic, prediction.map, bool(prediction.familiar))
            yield Answered(example, prediction)
