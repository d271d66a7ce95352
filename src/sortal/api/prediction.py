"""Loading a model and predicting. Nothing here imports what only training needs."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from sortal.data.dataset import Example
from sortal.data.records import encode_annotations
from sortal.data.sources import ZipMember, read_bytes
from sortal.errors import SortalError, UnreadableError
from sortal.files import PathLike, distinct_file_names, make_output_folder, save_beside_others
from sortal.model.model import Model
from sortal.model.predictions import Prediction, Predictions


def load(model: Model | PathLike) -> Model:
    """Open a model file, or the one in a run's folder."""
    return model if isinstance(model, Model) else Model(model)


def predict(
    model: Model | PathLike,
    inputs: Any,
    *,
    sort_into: PathLike | None = None,
    annotate: PathLike | None = None,
) -> Predictions:
    """Classify inputs.

    `sort_into` is a folder in which each file is copied under its label. `annotate` is one in
    which each record's beats are written as WFDB annotations.
    """
    loaded = load(model)
    return Predictions(list(stream(loaded, inputs, sort_into, annotate)), loaded.classes)


def stream(
    model: Model, inputs: Any, sort_into: PathLike | None, annotate: PathLike | None
) -> Iterator[Prediction]:
    if annotate is not None and model.card.input.reader != "beats":
        raise SortalError("--annotate needs a model that was trained on the beats of records.")
    answers = model.stream(inputs) if sort_into is None else _sorting(model, inputs, sort_into)
    return answers if annotate is None else _annotating(answers, Path(annotate).expanduser())


def _annotating(answers: Iterator[Prediction], folder: Path) -> Iterator[Prediction]:
    make_output_folder(folder)
    for path, of_record in groupby(answers, lambda answer: answer.path):
        samples, labels = [], []
        for answer in of_record:
            if answer.label is not None:
                samples.append(answer.details["sample"])
                labels.append(answer.label)
            yield answer
        if samples:
            save_beside_others(
                encode_annotations(samples, labels), folder, f"{Path(path).stem}.sortal"
            )


def _sorting(model: Model, inputs: Any, sort_into: PathLike) -> Iterator[Prediction]:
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
    save_beside_others(read_bytes(source), folder, Path(example.name).name)
