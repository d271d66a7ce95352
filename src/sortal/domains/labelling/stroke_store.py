"""The folder of painted masks, which `train` reads. Each change is on disk before it counts."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from sortal.core.data.dataset import Example
from sortal.core.data.labels import spelling_key, split_labels
from sortal.core.data.pictures import picture_content, picture_header
from sortal.core.errors import SortalError
from sortal.core.files import (
    OUTPUT_MARKER,
    Kind,
    atomic_text,
    make_output_folder,
    replacing,
    writing_to,
)
from sortal.domains.labelling.strokes import (
    PAINTED_MASK,
    UNLABELLED,
    Painting,
    Stroke,
    read_painting,
)

MASKS_FOLDER, CLASSES_FILE = "sortal-masks", "classes.txt"
_CLASS_LIST = Kind("a list of classes", lambda _: True)
"""Any text could be one, so it is known by its folder."""


def masks_folder(root: Path) -> Path:
    """Make it, or take up Sortal's own: also a copy that has lost its hidden marker."""
    folder = root / MASKS_FOLDER
    make_output_folder(folder)
    if not (folder / OUTPUT_MARKER).exists():
        if not any(p.stat().st_size and PAINTED_MASK.includes(p) for p in folder.rglob("*.png")):
            raise SortalError(f"{folder} holds files that Sortal did not paint. Rename it.")
        with writing_to(folder):
            (folder / OUTPUT_MARKER).touch()
    return folder


def mask_name(picture: Path, root: Path) -> Path:
    return picture.relative_to(root).with_suffix(".png")


class StrokeStore:
    """For one thread at a time. The files are the state, and are read again if they change."""

    def __init__(self, folder: Path, pictures: Iterable[Example]) -> None:
        self.folder = folder
        self.pictures = {one.name: one for one in pictures}
        self._paths = {
            name: folder / mask_name(one.source, folder.parent)
            for name, one in self.pictures.items()
            if isinstance(one.source, Path)
        }
        self._sizes: dict[str, tuple[int, int]] = {}
        self._read: dict[Path, tuple[tuple[int, ...], Painting]] = {}
        self._with_mask = {name for name, path in self._paths.items() if os.path.lexists(path)}

    def classes(self) -> list[str]:
        """By value. A removed class leaves a blank, so that no value ever changes its meaning."""
        path = self.folder / CLASSES_FILE
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
        except (OSError, UnicodeError) as error:
            raise SortalError(f"Cannot read {path} as UTF-8 text: {error}.") from error
        # If the list was lost, a new class must not inherit the strokes of an old one.
        used = {value for one in self.paintings().values() for value in one.values}
        lines += [""] * (max(used, default=-1) + 1 - len(lines))
        return [
            line.strip() or (f"class {value}" if value in used else "")
            for value, line in enumerate(lines)
        ]

    def add_class(self, typed: str) -> int:
        """Its value, which is an old one if a class has this name in any spelling."""
        classes, name = self.classes(), _class_name(typed)
        if (value := _value_of(name, classes)) is not None:
            return value
        if len(classes) >= UNLABELLED:
            raise SortalError(f"A mask holds at most {UNLABELLED} classes.")
        self._save_classes([*classes, name])
        return len(classes)

    def rename_class(self, value: int, typed: str) -> None:
        classes, name = self.classes(), _class_name(typed)
        _require_class(value, classes)
        if _value_of(name, classes) not in (None, value):
            raise SortalError(f"There is a class {name!r} already. Merge the two, or rename it.")
        classes[value] = name
        self._save_classes(classes)

    def remove_class(self, value: int, heir: int = UNLABELLED) -> None:
        """Its strokes go to `heir`. The name goes last, so after a kill this can be repeated."""
        classes = self.classes()
        if heir != UNLABELLED:
            _require_class(heir, classes)
        if value == heir or not any(classes[value : value + 1]):
            return
        # Masks of pictures that are not here now count too.
        for path in filter(PAINTED_MASK.includes, sorted(self.folder.rglob("*.png"))):
            if painting := self._stored(path):
                self._save(path, painting, painting.recoloured(value, heir))
        classes[value] = ""
        self._save_classes(classes)

    def _save_classes(self, classes: list[str]) -> None:
        with atomic_text(self.folder / CLASSES_FILE, _CLASS_LIST) as stream:
            stream.writelines(f"{name}\n" for name in classes)

    def painting(self, name: str) -> Painting:
        if name not in self._sizes:
            self._sizes[name] = picture_header(picture_content(self.pictures[name]))[0]
        painting = self._stored(self._paths[name]) or Painting(self._sizes[name])
        if painting.size != self._sizes[name]:
            raise SortalError(
                f"{name} has another size than when it was painted. "
                f"Move {self._paths[name]} away to start again."
            )
        return painting

    def paintings(self) -> dict[str, Painting]:
        """Those that have paint on them. One that cannot be used says why when it is opened."""
        found = {}
        for name in sorted(self._with_mask):
            with suppress(SortalError):
                found[name] = self.painting(name)
        return {name: painting for name, painting in found.items() if painting.values}

    def paint(self, name: str, stroke: Stroke) -> None:
        if stroke.value != UNLABELLED:
            _require_class(stroke.value, self.classes())
        self.change(name, lambda painting: painting.with_stroke(stroke))

    def change(self, name: str, edit: Callable[[Painting], Painting]) -> None:
        painting = self.painting(name)
        self._save(self._paths[name], painting, edit(painting))
        self._with_mask.add(name)

    def _stored(self, path: Path) -> Painting | None:
        if not (stamp := _stamp(path)):
            return None
        if path not in self._read or self._read[path][0] != stamp:
            self._read[path] = stamp, read_painting(path)
        return self._read[path][1]

    def _save(self, path: Path, old: Painting, new: Painting) -> None:
        if new != old:
            with replacing(path, PAINTED_MASK) as draft:
                draft.write_bytes(new.to_png())
            self._read[path] = _stamp(path), new


def _stamp(path: Path) -> tuple[int, ...]:
    """Empty where there is no file."""
    with suppress(OSError):
        facts = path.stat()
        return facts.st_ino, facts.st_mtime_ns, facts.st_size
    return ()


def _class_name(typed: str) -> str:
    names = split_labels(typed)
    if len(names) != 1 or not names[0].isprintable():
        raise SortalError(
            "A class needs a name, without ; or | in it, that does not mean 'no label'."
        )
    return names[0]


def _value_of(name: str, classes: list[str]) -> int | None:
    keys = list(map(spelling_key, classes))
    return keys.index(spelling_key(name)) if spelling_key(name) in keys else None


def _require_class(value: int, classes: list[str]) -> None:
    if not any(classes[value : value + 1]):
        raise SortalError("That class is gone: another tab may have removed it.")
