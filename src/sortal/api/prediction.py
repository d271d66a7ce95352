"""Loading a model and predicting. Nothing here imports what only training needs."""

from collections.abc import Iterable, Iterator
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
    answers = list(answer_examples(loaded, loaded.card.input.examples(inputs), sort_into))
    for _ in with_annotations(loaded, (answer.to_dict() for answer in answers), annotate):
        pass
    return Predictions(answers, loaded.classes)


def with_annotations(
    model: Model, answers: Iterator[dict[str, Any]], folder: PathLike | None
) -> Iterator[dict[str, Any]]:
    """Pass answers on, and write each record's beats once it is through."""
    if folder is None:
        yield from answers
        return
    if model.card.input.reader != "beats":
        raise SortalError("--annotate needs a model that was trained on the beats of records.")
    make_output_folder(folder := Path(folder).expanduser())
    for path, of_record in groupby(answers, lambda answer: answer["path"]):
        samples, labels = [], []
        for answer in of_record:
            if answer["label"] is not None:
                samples.append(answer["sample"])
                labels.append(answer["label"])
            yield answer
        if samples:
            content = encode_annotations(samples, labels)
            save_beside_others(content, folder, f"{Path(path).stem}.sortal")


def answer_examples(
    model: Model, examples: Iterable[Example], sort_into: PathLike | None
) -> Iterator[Prediction]:
    if sort_into is None:
        yield from (model.answer(*result) for result in model.run_all(examples))
        return
    examples = list(examples)  # Or copies made inside an input folder would be sorted again.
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
