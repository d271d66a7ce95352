"""Finding the picture that an annotation is about."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property

from sortal.core.data.dataset import Part
from sortal.core.data.labels import part_named
from sortal.core.data.listing import FileEntry
from sortal.core.data.tree import Tree

_STORES = re.compile(
    r"(?<![a-z])((jpeg|png)?images?|imgs?|labels?(txt)?|ann(otation)?s?|xmls?|jsons?)(?![a-z])"
)


class Pictures:
    """The tree's pictures, by their names."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._masks = {entry.name for entry in tree.masks}
        self._by_stem: dict[str, list[FileEntry]] = defaultdict(list)
        self._by_place: dict[tuple[str, str], list[FileEntry]] = defaultdict(list)
        for entry in tree.all_pictures:
            stem = stem_of(entry.parts[-1])
            self._by_stem[stem].append(entry)
            self._by_place[_place(entry.parts[:-1]), stem].append(entry)

    def beside(self, entry: FileEntry) -> FileEntry | None:
        """The picture of a file's own name: labels/train/1.txt is about images/train/1.jpg."""
        stem = stem_of(entry.parts[-1])
        stem = stem if stem in self._by_stem else stem_of(stem)  # 1.jpg.json
        found = self._by_place.get((_place(entry.parts[:-1]), stem))
        return self._nearest(found or self._by_stem.get(stem, []), entry, ())

    def named(self, path: str, by: FileEntry) -> FileEntry | None:
        """The picture that a file names, by a path that may be another machine's."""
        *folders, name = path.replace("\\", "/").split("/")
        for start in (by.parts[:-1], by.parts[:-2]):
            if exact := self._tree.by_name.get("/".join((*start, *folders, name))):
                return exact
        found = self._by_stem.get(stem_of(name)) or self._by_stem.get(_folded(name), [])
        same = [entry for entry in found if _folded(entry.parts[-1]) == _folded(name)]
        if not found and self._tree.given:
            return self._above(path, by)
        return self._nearest(same or found, by, folders)

    def uploaded_as(self, path: str) -> FileEntry | None:
        """The picture whose name a web server would have cleaned up to this one."""
        found = self._by_clean_name.get(_cleaned(path.rpartition("/")[2]), [])
        return found[0] if len(found) == 1 else None

    @cached_property
    def _by_clean_name(self) -> dict[str, list[FileEntry]]:
        index = defaultdict(list)
        for entry in self._tree.all_pictures:
            index[_cleaned(entry.parts[-1])].append(entry)
        return index

    def _above(self, path: str, by: FileEntry) -> FileEntry | None:
        """A given annotations/instances_val2017.json has its pictures outside its own folder."""
        own = by.parts[-1].rpartition(".")[0].rpartition("_")[2]
        for folder in ("", "..", f"../{own}", f"../images/{own}", "../images", "../JPEGImages"):
            found = self._tree.locator.candidates(f"{folder}/{path}" if folder else path)
            if part := part_named(own):
                found = [one for one in found if part_of_folders(one.parts[:-1]) in (part, "")]
            if len(found) == 1:
                return found[0]
        return None

    def _nearest(
        self, found: list[FileEntry], by: FileEntry, folders: Sequence[str]
    ) -> FileEntry | None:
        """None rather than a guess: a box on the wrong picture would go unnoticed."""
        if len(found) == 1 and found[0].parts[:-1] == by.parts[:-1]:
            return found[0]
        own = part_of_folders(tuple(folders)) or part_of_folders(by.parts[:-1])
        found = [one for one in found if not own or part_of_folders(one.parts[:-1]) in (own, "")]
        if len(found) < 2:
            return found[0] if found else None
        own = own or part_named(stem_of(by.parts[-1]))
        words = _words((*by.parts[:-1], stem_of(by.parts[-1])))
        ranks = [
            (
                one.name not in self._masks,
                sum(a == b for a, b in zip(one.parts[-2::-1], folders[::-1], strict=False)),
                part_of_folders(one.parts[:-1]) == own,
                len(words & _words(one.parts[:-1])),
                any(_STORES.search(folder.lower()) for folder in one.parts[-2:-1]),
            )
            for one in found
        ]
        return found[ranks.index(max(ranks))] if ranks.count(max(ranks)) == 1 else None


def stem_of(name: str) -> str:
    return _folded(name.rpartition(".")[0] or name)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _cleaned(name: str) -> str:
    return re.sub(r"[^-\w.]", "", _folded(name).replace(" ", "_"))


@cache
def part_of_folders(folders: tuple[str, ...]) -> Part:
    return next((part for name in reversed(folders) if (part := part_named(name))), "")


@cache
def _place(folders: tuple[str, ...]) -> str:
    """The same for the folders of a picture and of its annotation."""
    return "/".join(filter(None, (_STORES.sub("", name.lower()) for name in folders)))


def _words(names: Sequence[str]) -> set[str]:
    return set(re.findall(r"[^\W_]+", " ".join(names).casefold()))
