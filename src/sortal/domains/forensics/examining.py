"""Examining pictures for traces of editing, and writing a page for each."""

import json
import os
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from sortal.core.data.inputs import as_sequence, expand_inputs, is_one_picture
from sortal.core.files import (
    NEW_FILE,
    PAGE_START,
    Kind,
    PathLike,
    atomic_text,
    distinct_file_names,
    locked,
    make_output_folder,
    replacing,
    require_replaceable,
    starts_like,
)
from sortal.core.model.explanations import encode
from sortal.core.workers import blas_threads, parallel_map, progress
from sortal.domains.forensics.examination_report import examination_page, index_entry, index_page

if TYPE_CHECKING:
    from sortal.domains.forensics.examination import Examination

_INDEX = "index"
_INDEX_PAGE = Kind(
    "a list of examinations", starts_like(PAGE_START.format(title="examined").encode())
)
_FINDINGS = Kind("an examination", starts_like(rb'\{\s*"format_version": \d+,\s*"path": '))
_KINDS = {
    ".json": _FINDINGS,
    ".html": Kind("an examination's page", starts_like(PAGE_START.format(title="").encode())),
    ".heatmap.png": Kind("an examination's heat map", starts_like(rb"\x89PNG")),
}
"""The findings are written first: other commands' pages and heat maps have none beside them."""


def forensics(
    images: Any, *, out: PathLike | None = None, against: Any = None
) -> list["Examination"]:
    """Examine paths, folders, PIL images or arrays, and give the results in their order.

    With `out`, each gets STEM.html, STEM.json and STEM.heatmap.png there, and index.html lists
    them; the results then hold no views. `against` is a folder of pictures to find near copies in.
    """
    # These need the forensics extra, and `help(sortal)` imports this module without it.
    from sortal.domains.forensics.examination import examine
    from sortal.domains.forensics.references import References

    examples = list(expand_inputs(as_sequence(images, is_one_picture)))
    stems = distinct_file_names([_INDEX, *(PurePath(one.name).stem for one in examples)])
    folder = None if out is None else Path(out).expanduser()

    def work(place: int) -> tuple["Examination", dict[str, Any]]:
        found, stem = examine(examples[place], references), stems[place + 1]
        if folder is None:
            return found, {}
        if found.error is None:
            _save(found, folder, stem)
        return replace(found, views=[]), index_entry(found, stem)

    with ExitStack() as stack:
        if folder is not None:
            _require_room(folder, stems[1:], [one.source for one in examples])
            make_output_folder(folder)
            stack.enter_context(locked(folder))
        references = None if against is None else References(against)
        stack.enter_context(blas_threads(1 if len(examples) > 1 else None))
        done = list(progress(parallel_map(work, range(len(examples))), "Examining", len(examples)))
        if folder is not None:
            with atomic_text(folder / f"{_INDEX}.html", _INDEX_PAGE) as stream:
                stream.write(index_page([entry for _, entry in done]))
    return [found for found, _ in done]


def _require_room(folder: Path, stems: list[str], inputs: list[Any]) -> None:
    require_replaceable(folder / f"{_INDEX}.html", _INDEX_PAGE)
    files = {os.path.realpath(one) for one in inputs if isinstance(one, Path)}
    for stem in stems:
        was_examined = (folder / f"{stem}.json").exists()
        for suffix, kind in _KINDS.items():
            path = folder / f"{stem}{suffix}"
            require_replaceable(
                path,
                kind if was_examined else replace(NEW_FILE, name=kind.name),
                files & {os.path.realpath(path)},
            )


def _save(found: "Examination", folder: Path, stem: str) -> None:
    as_json = partial(json.dumps, ensure_ascii=False, indent=1)
    contents = (
        as_json({"format_version": 1} | found.to_dict()).encode(),
        examination_page(found).encode(),
        encode(found.heat_map(), "PNG"),
    )
    for (suffix, kind), content in zip(_KINDS.items(), contents, strict=True):
        with replacing(folder / f"{stem}{suffix}", kind) as draft:
            draft.write_bytes(content)
