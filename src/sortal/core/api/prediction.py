"""Loading a model and predicting. Nothing here imports what only training needs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from sortal.core.cluster import on_cluster
from sortal.core.data.dataset import Example
from sortal.core.data.sources import ZipMember, read_bytes
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.files import PathLike, distinct_file_names, make_output_folder, save_beside_others
from sortal.core.model.model import Model
from sortal.core.model.predictions import Answer, Prediction, Predictions
from sortal.domains.ecg.wfdb_records import encode_annotations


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
    loaded, kept = load(model).reading(inputs, **reading), []

    def answer_all(examples: Iterator[Example]) -> Iterator[Answer]:
        for prediction in answer_examples(loaded, examples, sort_into):
            kept.append(prediction)
            yield prediction.to_dict()

    with on_cluster(cluster):
        deque(with_side_files(loaded, inputs, answer_all, annotate, map_into), maxlen=0)
    return Predictions(kept, loaded.classes)


def with_side_files(
    model: Model,
    inputs: Any,
    answer_all: Callable[[Iterator[Example]], Iterator[Answer]],
    annotate: PathLike | None,
    map_into: PathLike | None,
) -> Iterator[Answer]:
    """The answers, with annotations and maps written as they pass."""
    examples = model.card.input.examples(inputs)
    if map_into is not None:
        from sortal.domains.maps.mapping import Mapper

        mapper = Mapper(model, map_into)
        return mapper.draw(answer_all(mapper.note(examples)))
    if annotate is None:
        return answer_all(examples)
    if model.card.input.reader != "beats":
        raise SortalError("--annotate needs a model that was trained on the beats of records.")
    return _annotating(answer_all(examples), Path(annotate).expanduser())


def _annotating(answers: Iterator[Answer], folder: Path) -> Iterator[Answer]:
    make_output_folder(folder)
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
