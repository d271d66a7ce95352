"""Making labelled forgeries, with masks, from the user's own photos."""

import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sortal.core.data.dataset import Example, with_relative_names
from sortal.core.data.inputs import as_sequence, expand_inputs, is_one_picture
from sortal.core.data.pictures import decode_picture, picture_content
from sortal.core.data.sources import digest
from sortal.core.errors import SortalError, UnreadableError, count, some
from sortal.core.files import DRAFT, LOCK, PathLike, atomic_text, locked, write_csv, writing_to
from sortal.core.workers import log, parallel_map, progress

if TYPE_CHECKING:
    from sortal.domains.forensics.forgeries import Forger

COLUMNS = ("path", "label", "group", "mask", "edit", "quality", "scale")
MAX_PAIRS = 1_000_000
_LEAST_SIDE = 96
_FOLDERS, _TABLE = ("images", "masks"), "labels.csv"
_DONORS, _DONOR_CROPS = 24, 4


def forge(
    photos: Any,
    *,
    out: PathLike,
    pairs: int = 600,
    size: int = 384,
    edits: Sequence[str] | None = None,
    qualities: Sequence[int] = (70, 80, 90, 95),
    seed: int = 0,
) -> Path:
    """Write about `pairs` untouched crops of `size` pixels, each with an edited twin and its mask.

    Gives the folder, which `train` and `evaluate` read. Each photo is a group. By default, all
    kinds of `edits` are made.
    """
    # These need the forensics extra, and `help(sortal)` imports this module without it.
    from sortal.domains.forensics.edits import EDITS
    from sortal.domains.forensics.forgeries import Forger

    chosen_edits = list(dict.fromkeys(EDITS if edits is None else edits))
    folder, recipe = Path(out).expanduser(), Forger(size, chosen_edits, qualities)
    if not chosen_edits or set(chosen_edits) - set(EDITS):
        raise SortalError(f"--edits is {some(chosen_edits)}; choose from {', '.join(EDITS)}.")
    _check(recipe, pairs, seed, folder)
    hosts = with_relative_names(list(expand_inputs(as_sequence(photos, is_one_picture))))
    random = np.random.default_rng(seed)

    def sample(row: int) -> tuple[bytes, list[np.ndarray]] | None:
        found, own = _photo(hosts[row], warn=False), np.random.default_rng([seed, row, 1])
        return found and (found[0], [recipe.crop(found[1], own) for _ in range(_DONOR_CROPS)])

    donors = dict(filter(None, parallel_map(sample, random.permutation(len(hosts))[:_DONORS])))
    if len(donors) < 2:
        raise SortalError(
            f"Forging needs two or more different photos of {_LEAST_SIDE} pixels a side or more, "
            f"and found {len(donors)}. Ten or more, from several cameras, serve better."
        )
    each = math.ceil(pairs / len(hosts))

    def forge_from(row: int) -> list[list[Any]]:
        if (found := _photo(hosts[row], warn=True)) is None:
            return []
        others = [crop for key, crops in donors.items() if key != found[0] for crop in crops]
        own, rows = np.random.default_rng([seed, row]), []
        for number in range(row * each, (row + 1) * each):
            if pair := recipe.forge(found[1], others[own.integers(len(others))], own):
                names = [f"images/{number:05}a.jpg", f"images/{number:05}b.jpg"]
                mask, facts = f"masks/{number:05}b.png", [pair.quality, pair.scale]
                files = pair.untouched, pair.edited, pair.mask
                for name, content in zip([*names, mask], files, strict=True):
                    (draft / name).write_bytes(content)
                rows.append([names[0], "untouched", hosts[row].name, "", "none", *facts])
                rows.append(
                    [names[1], "edited", hosts[row].name, mask, "+".join(pair.edits), *facts]
                )
        return rows

    with _drafting(folder) as draft:
        chosen = sorted(random.permutation(len(hosts))[:pairs].tolist())
        made = progress(parallel_map(forge_from, chosen), "Forging", len(chosen))
        rows = [row for of_photo in made for row in of_photo]
        if not rows:
            raise SortalError("The photos are too plain for any edit to show. Give others.")
        with atomic_text(draft / _TABLE) as stream:
            write_csv(stream, COLUMNS, rows)
    log.info(
        "Made %s from %s.", count(len(rows) // 2, "pair"), count(len({r[2] for r in rows}), "photo")
    )
    return folder


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    """Pairs stay hidden until all are made, so that a stopped run can simply be started again."""
    draft = folder / DRAFT
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            shutil.rmtree(draft, ignore_errors=True)
            try:
                for name in _FOLDERS:
                    (draft / name).mkdir(parents=True)
                yield draft
                _require_empty(folder)
                for name in (*_FOLDERS, _TABLE):
                    (draft / name).rename(folder / name)
            finally:
                shutil.rmtree(draft, ignore_errors=True)


def _require_empty(folder: Path) -> None:
    if folder.exists() and (
        not folder.is_dir() or any(path.name not in (DRAFT, LOCK) for path in folder.iterdir())
    ):
        raise SortalError(f"{folder} is not an empty folder. Give a new one as --out.")


def _photo(example: Example, *, warn: bool) -> tuple[bytes, np.ndarray] | None:
    try:
        content = picture_content(example)
        picture = decode_picture(content)
        if min(picture.size) < _LEAST_SIDE:
            raise UnreadableError(f"a side is under {_LEAST_SIDE} pixels")
    except UnreadableError as error:
        if warn:
            log.warning("Left out %s: %s.", example.name, error)
        return None
    return digest(content), picture.pixels


def _check(recipe: "Forger", pairs: int, seed: int, folder: Path) -> None:
    limits = {
        "--pairs": ([pairs], 1, MAX_PAIRS),
        "--size": ([recipe.size], _LEAST_SIDE, 2048),
        "--qualities": (recipe.qualities or [0], 1, 100),
        "--seed": ([seed], 0, 2**32),
    }
    for flag, (values, least, most) in limits.items():
        if not all(least <= value <= most for value in values):
            raise SortalError(f"{flag} must lie from {least:,} to {most:,}.")
    _require_empty(folder)
