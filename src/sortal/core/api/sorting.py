"""Copying each input into a folder of its label."""

from pathlib import Path

from sortal.core.data.dataset import Example
from sortal.core.data.sources import ZipMember, read_bytes
from sortal.core.errors import UnreadableError
from sortal.core.files import distinct_file_names, make_output_folder, save_beside_others
from sortal.core.model.model import Model
from sortal.core.model.predictions import Answered, Stream


def sort_into_folders(stream: Stream, model: Model, root: Path) -> Stream:
    make_output_folder(root)
    folders = dict(zip(model.classes, distinct_file_names(model.classes), strict=True))
    for example, prediction in stream:
        try:
            for label in prediction.labels:
                _copy(example, root / folders[label])
        except UnreadableError as error:
            prediction = model.answer(example, error)
        yield Answered(example, prediction)


def _copy(example: Example, folder: Path) -> None:
    if not isinstance(example.source, Path | ZipMember):
        raise UnreadableError("only whole files can be sorted into folders")
    save_beside_others(read_bytes(example.source), folder, Path(example.name).name)
