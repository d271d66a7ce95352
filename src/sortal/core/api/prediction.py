"""Loading a model and predicting. Nothing here imports what only training needs."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sortal.core.api.journal import Journal
from sortal.core.cluster import on_cluster
from sortal.core.data.dataset import Example
from sortal.core.errors import SortalError
from sortal.core.files import PathLike
from sortal.core.lazy import resolve
from sortal.core.model.model import Model
from sortal.core.model.predictions import Predictions, Stream
from sortal.core.model.segments import joined_segments
from sortal.core.spray import Spray, spray_of

WRITERS = {
    "sort_into": "core.api.sorting:sort_into_folders",
    "annotate": "domains.ecg.annotating:annotate_records",
    "map_into": "domains.maps.mapping:draw_maps",
}
"""By keyword. Each takes the stream, the model and a folder, and passes the stream on."""
CHECK_SPRAY = "domains.maps.geo.hooks:check_spray"


def load(model: Model | PathLike) -> Model:
    """Open a model file, or the one in a run's folder."""
    return model if isinstance(model, Model) else Model(model)


def predict(
    model: Model | PathLike,
    inputs: Any,
    *,
    sort_into: PathLike | None = None,
    annotate: PathLike | None = None,
    map_into: PathLike | None = None,
    spray: str | None = None,
    cell: float | None = None,
    least_cover: float | None = None,
    margin: float | None = None,
    spray_rate: float | None = None,
    segments: bool = False,
    cluster: str | None = None,
    **reading: Any,
) -> Predictions:
    """Classify inputs. `reading` is as for `Model.reading`; `cluster` is a scheduler's address.

    In `sort_into`, each file is copied under its label. In `annotate`, each record's beats are
    written as WFDB annotations. In `map_into` go tiled pictures' overlays, cover and GeoJSON.
    With `spray`, a class, each GeoTIFF also gets a prescription there, in cells of `cell` metres.
    With `segments`, a recording's equal neighbouring windows are joined into events.
    """
    asked = spray_of(spray, cell, least_cover=least_cover, margin=margin, spray_rate=spray_rate)
    loaded = load(model).reading(inputs, **reading)
    folders = {"sort_into": sort_into, "annotate": annotate, "map_into": map_into}
    with on_cluster(cluster):
        stream = prediction_stream(loaded, inputs, folders, spray=asked)
        stream = joined_segments(stream, loaded.card.input) if segments else stream
        return Predictions([one.prediction for one in stream], loaded.classes)


def prediction_stream(
    model: Model,
    inputs: Any,
    folders: Mapping[str, PathLike | None],
    journal: Journal | None = None,
    spray: Spray | None = None,
) -> Stream:
    """The answers, which the writer of each given folder sees as they pass."""
    if spray:
        if folders["map_into"] is None:
            raise SortalError("--spray needs --map DIR, the folder for the prescription.")
        spray.require_among(model.classes)
        resolve(CHECK_SPRAY)(spray, inputs)
    examples: Iterable[Example] = model.card.input.examples(inputs)
    if folders["sort_into"] is not None:  # Or copies inside an input folder would be sorted again.
        examples = list(examples)
    stream = journal.answers(iter(examples)) if journal else model.answers(examples)
    for keyword, folder in folders.items():
        if folder is not None:
            more = [spray] if keyword == "map_into" else []
            stream = resolve(WRITERS[keyword])(stream, model, Path(folder).expanduser(), *more)
    return stream
