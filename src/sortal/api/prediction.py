"""Loading a model and predicting. Nothing here imports what only training needs."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sortal.data.dataset import Example
from sortal.data.sources import ZipMember, read_bytes
from sortal.errors import UnreadableError
from sortal.files import distinct_file_names, make_output_folder, save_beside_others
from sortal.model.model import Model
from sortal.model.predictions import Prediction, Predictions


def load(model: Model | str | os.PathLike[str]) -> Model:
    """Open a model file, or the one in a run's folder."""
    return model if isinstance(model, Model) else Model(model)


def predict(
    model: Model | str | os.PathLike[str],
    inputs: Any,
    *,
    sort_into: str | os.PathLike[str] | None = None,
) -> Predictions:
    """Classify inputs; with `sort_into`, also copy each file into a folder for its label."""
    loaded = load(model)
    return Predictions(list(stream(loaded, inputs, sort_into)), loaded.classes)


def stream(
    model: Model, inputs: Any, sort_into: str | os.PathLike[str] | None = None
) -> Iterator[Prediction]:
    if sort_into is None:
        yield from model.stream(inputs)
        return
    # Listed first, or copies made inside an input folder would be met and sorted again.
    examples = list(model.card.input.examples(inputs))
    root = Path(sort_into).expanduser()
    make_output_folder(root)
    folders = dict(zip(model.classes, distinct_file_names(model.classes), strict=True))
    for example, outputs in model.run_all(examples):
        answer = model.answer(example, outputs)
        try:
            for label in answer.labels:
                _copy(example, root / folders[label])
        except UnreadableError as error:
            answer = model.answer(example, error)
        yield answer


def _copy(example: Example, folder: Path) -> None:
    source = example.source
    if not isinstance(source, Path | ZipMember):
        raise UnreadableError("only whole files can be sorted into folders")
    name = source.name if isinstance(source, Path) else Path(example.name).name
    save_beside_others(read_bytes(source), folder, name)
