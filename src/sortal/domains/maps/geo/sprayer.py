"""--spray: a prescription for each mosaic, and what it saves."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sortal.core.data.georeference import mosaic_of
from sortal.core.data.inputs import expand_inputs
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.files import (
    csv_text,
    display_name,
    drafts_in,
    keep_beside_others,
    save_beside_others,
)
from sortal.core.spray import Spray
from sortal.core.workers import log
from sortal.domains.maps.class_map import ClassMap
from sortal.domains.maps.geo.mosaic import Mosaic
from sortal.domains.maps.geo.patches import bands_of, patches_of, values_of
from sortal.domains.maps.geo.prescription import SUFFIXES, write_prescription
from sortal.domains.maps.geo.spraying import Cells, require_fitting


def check_inputs(spray: Spray, paths: Iterable[Any]) -> None:
    """Refuse before the long work."""
    placed, others = 0, []
    for example in expand_inputs(paths):
        with suppress(UnreadableError):  # It gets its row, with the cause.
            mosaic = mosaic_of(example.source)
            if isinstance(mosaic, Mosaic) and mosaic.ground:
                require_fitting(spray, mosaic.size, mosaic.ground.step)
                placed += 1
            else:
                others.append(example.name)
    if not placed:
        raise SortalError(
            "--spray needs a GeoTIFF that can be read and has a coordinate system, such as an "
            "orthomosaic. None of the inputs is one."
        )
    for name in others:
        log.warning("%s has no place on the ground, so it gets no prescription.", name)


def cells_of(class_map: ClassMap, spray: Spray, step: tuple[float, float]) -> Cells:
    cells = Cells(spray, values_of(spray.target, class_map), class_map.size, step)
    for top, band in bands_of(class_map):
        for patch in patches_of(top, band):
            cells.add(patch)
    return cells


class Sprayer:
    def __init__(self, spray: Spray, folder: Path) -> None:
        self._spray, self._folder = spray, folder
        self._rows: list[dict[str, Any]] = []

    def prescribe(self, name: str, mosaic: Mosaic, class_map: ClassMap, is_familiar: bool) -> None:
        spray, ground = self._spray, mosaic.ground
        if ground is None or not any(class_map.counts):
            return
        zones = cells_of(class_map, spray, ground.step).zones()
        with drafts_in(self._folder) as drafts:
            totals = write_prescription(zones, ground, spray.spray_rate, drafts / "spray")
            files = {suffix: drafts / f"spray{suffix}" for suffix in SUFFIXES}
            # Some terminals take a name's first dot for the start of its suffix.
            saved = keep_beside_others(files, self._folder, f"{Path(name).stem}_spray")
        log.info(
            "%s: spray %s of %s hectares for %s, which saves %.1f%%. Wrote %s.",
            name,
            *map(_hectares, (totals.sprayed, totals.hectares)),
            spray.target,
            100 * totals.saved,
            display_name(saved),
        )
        if not is_familiar:
            log.warning(
                "%s is unlike the training data, so its prescription may miss much of the %s. "
                "Check its overlay before you spray.",
                name,
                spray.target,
            )
        self._rows.append(
            {
                "path": name,
                "prescription": display_name(saved.name),
                "familiar": is_familiar,
                **vars(spray),
                "hectares": totals.hectares,
                "hectares_to_spray": totals.sprayed,
                "share_saved": round(totals.saved, 6),
            }
        )

    def finish(self) -> None:
        if self._rows:
            save_beside_others(csv_text(self._rows).encode(), self._folder, "spray.csv")


def _hectares(value: float) -> str:
    return f"{value:,.2f}" if value >= 1 else f"{value:.4f}"
