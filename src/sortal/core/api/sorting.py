"""Copying each input into a folder of its label."""

from collections.abc import Iterable
from pathlib import Path

from sortal.core.data.dataset import Example
from sortal.core.data.listing import walk_folder
from sortal.core.data.sources import ZipMember, digest, read_bytes
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.files import (
    OUTPUT_MARKER,
    distinct_file_names,
    make_output_folder,
    save_beside_others,
    writing_to,
)
from sortal.core.model.model import Model
from sortal.core.model.predictions import Answered, Stream
from sortal.core.runs.contents import RECORD, read_record

UNFAMILIAR = "unfamiliar"
_SORTED_MARKER = ".sortal-sorted"
"""In a folder of the user's: its class folders hold guesses. Unlike the other, it hides nothing."""


def sort_into_folders(stream: Stream, model: Model, root: Path) -> Stream:
    *names, unfamiliar = distinct_file_names([*model.classes, UNFAMILIAR])
    folders = {label: root / name for label, name in zip(model.classes, names, strict=True)}
    if _would_join_training(model, root, folders.values()):
        raise _among_labels(root, "the data that the model was trained on")
    is_marked = (root / OUTPUT_MARKER).exists() or (root / _SORTED_MARKER).exists()
    filled = [] if is_marked else [one for one in folders.values() if _has_files(one)]
    if len(filled) > 1:
        answers = list(stream)
        if not _hold_only_copies(filled, [one.example for one in answers]):
            raise _among_labels(root, "labelled data, a folder per class")
        stream = iter(answers)
    make_output_folder(root)
    if not (root / OUTPUT_MARKER).exists():
        with writing_to(root):
            (root / _SORTED_MARKER).touch()
    return _sorting(stream, model, folders, root / unfamiliar)


def _sorting(stream: Stream, model: Model, folders: dict[str, Path], unfamiliar: Path) -> Stream:
    for example, prediction in stream:
        chosen = [folders[label] for label in prediction.labels]
        try:
            for folder in [unfamiliar] if prediction.familiar is False else chosen:
                _copy(example, folder)
        except UnreadableError as error:
            prediction = model.answer(example, error)
        yield Answered(example, prediction)


def _copy(example: Example, folder: Path) -> None:
    if not isinstance(example.source, Path | ZipMember):
        raise UnreadableError("only whole files can be sorted into folders")
    save_beside_others(read_bytes(example.source), folder, Path(example.name).name)


def _among_labels(root: Path, what: str) -> SortalError:
    return SortalError(
        f"Sorting into {root} would mix guesses into {what}. Give --sort-into a new folder."
    )


def _would_join_training(model: Model, root: Path, folders: Iterable[Path]) -> bool:
    """Whether the same `train` would read the copies. It passes by a folder that Sortal made."""
    path = model.beside(RECORD)
    record = read_record(path.parent) if path else None
    if not record or record["command"] != "train" or "data" not in record["arguments"]:
        return False
    data = Path(record["arguments"]["data"]).resolve()

    def is_marked(folder: Path) -> bool:
        will_be = folder == root.resolve() and not any(folder.glob("*"))
        return will_be or (folder / OUTPUT_MARKER).exists()

    return any(
        place.is_relative_to(data)
        and not any(is_marked(above) for above in place.parents if data in above.parents)
        for place in map(Path.resolve, folders)
    )


def _has_files(folder: Path) -> bool:
    return folder.is_dir() and any(walk_folder(folder))


def _hold_only_copies(folders: list[Path], inputs: list[Example]) -> bool:
    """As after the same command of the first release, which left no marker."""
    inside = [folder.resolve() for folder in folders]
    digests = {
        _digest(one.source)
        for one in inputs
        if not (isinstance(one.source, Path) and {*one.source.resolve().parents} & {*inside})
    } - {None}
    return all(_digest(entry.source) in digests for one in folders for entry in walk_folder(one))


def _digest(source: object) -> bytes | None:
    try:
        return digest(read_bytes(source)) if isinstance(source, Path | ZipMember) else None
    except UnreadableError:
        return None
