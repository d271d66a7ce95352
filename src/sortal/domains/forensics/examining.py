"""Examining pictures for traces of editing, and writing a page for each."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from sortal.core.data.inputs import as_sequence, expand_inputs, is_one_picture
from sortal.core.errors import SortalError
from sortal.core.files import (
    OUTPUT_MARKER,
    PathLike,
    atomic_text,
    distinct_file_names,
    make_output_folder,
    writing_to,
)
from sortal.core.model.explanations import encode
from sortal.core.workers import blas_threads, parallel_map, progress
from sortal.domains.forensics.examination import Examination, examine
from sortal.domains.forensics.examination_report import examination_page, index_entry, index_page
from sortal.domains.forensics.references import References

_INDEX = "index"
_SUFFIXES = (".html", ".json", ".heatmap.png")


def forensics(
    images: Any, *, out: PathLike | None = None, against: Any = None
) -> list[Examination]:
    """Examine paths, folders, PIL images or arrays, and give the results in their order.

    With `out`, each gets STEM.html, STEM.json and STEM.heatmap.png there, and index.html lists
    them; the results then hold no views. `against` is a folder of pictures to find near copies in.
    """
    examples = list(expand_inputs(as_sequence(images, is_one_picture)))
    stems = distinct_file_names([_INDEX, *(PurePath(one.name).stem for one in examples)])
    folder = None if out is None else Path(out).expanduser()
    if folder is not None:
        _open_folder(folder, stems)
    references = None if against is None else References(against)

    def work(place: int) -> tuple[Examination, dict[str, Any]]:
        found, stem = examine(examples[place], references), stems[place + 1]
        if folder is None:
            return found, {}
        if found.error is None:
            _save(found, folder, stem)
        return replace(found, views=[]), index_entry(found, stem)

    with blas_threads(1 if len(examples) > 1 else None):
        done = list(progress(parallel_map(work, range(len(examples))), "Examining", len(examples)))
    if folder is not None:
        with atomic_text(folder / f"{_INDEX}.html") as stream:
            stream.write(index_page([entry for _, entry in done]))
    return [found for found, _ in done]


def _open_folder(folder: Path, stems: list[str]) -> None:
    make_output_folder(folder)
    names = (stem + suffix for stem in stems for suffix in _SUFFIXES)
    taken = next((name for name in names if (folder / name).exists()), None)
    if taken and not (folder / OUTPUT_MARKER).exists():
        raise SortalError(f"{folder / taken} would be overwritten. Give a new folder as --out.")


def _save(found: Examination, folder: Path, stem: str) -> None:
    as_json = partial(json.dumps, ensure_ascii=False, indent=1)
    contents = (
        examination_page(found).encode(),
        as_json({"format_version": 1} | found.to_dict()).encode(),
        encode(found.heat_map(), "PNG"),
    )
    with writing_to(folder):
        for suffix, content in zip(_SUFFIXES, contents, strict=True):
            (folder / f"{stem}{suffix}").write_bytes(content)
