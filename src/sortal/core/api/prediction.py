"""Loading a model and predicting. Nothing here imports what only training needs."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sortal.core.api.journal import Journal
from sortal.core.cluster import on_cluster
from sortal.core.data.dataset import Example
from sortal.core.files import PathLike
from sortal.core.lazy import resolve
from sortal.core.model.model import Model
from sortal.core.model.predictions import Predictions, Stream

WRITERS = {
    "sort_into": "core.api.sorting:sort_into_folders",
    "annotate": "domains.ecg.annotating:annotate_records",
    "map_into": "domains.maps.mapping:draw_maps",
}
"""By keyword. Each takes the stream, the model and a folder, and passes the stream on."""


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
    cluster: str | None = None,
    **reading: Any,
) -> Predictions:
    """Classify inputs. `reading` is as for `Model.reading`; `cluster` is a scheduler's address.

    In `sort_into`, each file is copied under its label. In `annotate`, each record's beats are
    written as WFDB annotations. In `map_into` go tiled pictures' overlays, cover and GeoJSON.
    """
    loaded = load(model).reading(inputs, **reading)
    folders = {"sort_into": sort_into, "annotate": annotate, "map_into": map_into}
    with on_cluster(cluster):
        stream = prediction_stream(loaded, inputs, folders)
        return Predictions([one.prediction for one in stream], loaded.classes)


def prediction_stream(
    model: Model,
    inputs: Any,
    folders: Mapping[str, PathLike | None],
    journal: Journal | None = None,
) -> Stream:
    """The answers, which the writer of each given folder sees as they pass."""
    examples: Iterable[Example] = model.card.input.examples(inputs)
    if folders["sort_into"] is not None:  # Or copies inside an input folder would be sorted again.
        examples = list(examples)
    stream = journal.answers(iter(examples)) if journal else model.answers(examples)
    for keyword, folder in folders.items():
        if folder is not None:
            stream = resolve(WRITERS[keyword])(stream, model, Path(folder).expanduser())
    return stream
