"""Labels and splits from where files lie and what they are called."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from sortal.core.data.dataset import Dataset, Example, Part
from sortal.core.data.labels import clean_label, merge_spellings, part_named, plain_word, words_of
from sortal.core.data.listing import FileEntry
from sortal.core.errors import some

_Located = list[tuple[tuple[str, ...], FileEntry]]
"""Files, each with the folders that lead to it and have no meaning yet."""

_CARD_FOLDER = re.compile(
    r"\d{3}(MEDIA|CANON|GOPRO|APPLE|ANDRO|MSDCF|OLYMP|NIKON|_PANA|_FUJI|_\d{4})"
)
"""Cameras number the folders on a memory card, and those are not classes."""
_CONTAINERS = {"images", "image", "img", "imgs", "photos", "pictures", "data", "all", "unknown"}
_STORE_WORDS = {
    *_CONTAINERS - {"unknown"},
    *"part batch chunk shard fold folder set files jpg jpeg png input records".split(),
    *"annotations segmentations trimaps".split(),
}
_VIEWS = set("l r left right front frontal back side profile top bottom gallery probe".split())
_VERSION_WORDS = set(
    "original originals raw augmented aug processed preprocessed resized cropped segmented color "
    "colour grayscale greyscale dataset".split()
)
_TO_PREDICT = {"pred", "predict", "prediction", "predictions", "topredict", "singleprediction"}
_CLASS_WORDS = set("class c label category type grade level stage person s id n".split())


def read_folders(entries: list[FileEntry], title: str, *, has_pattern: bool = False) -> Dataset:
    """A folder per class, perhaps inside train/val/test folders and wrapper folders."""
    files = _unwrap([(entry.parts[:-1], entry) for entry in entries])
    tops = _by_first_folder(files)
    parts = _part_folders(tops, has_pattern)
    notes = []
    if parts:
        trained = {
            folders[0].casefold()
            for top, part in parts.items()
            if part == "train"
            for folders, _ in tops[top]
            if folders
        }
        named = _classes_in_parts(parts)
        examples = [
            _example(
                (folders or named.get(top, ())) if top in parts else (), entry, parts.get(top, "")
            )
            for top, below in tops.items()
            for folders, entry in _unwrap_part(below, trained)
        ]
        has_classes = any(one.labels for one in examples)
        layout = "a folder per class inside " if has_classes else "no class folders inside "
        layout += ", ".join(f"{top}/" for top in parts)
    else:
        again = _holding_classes_again(tops)
        is_flat = not tops.keys() - {"", "images", "Images", "img", "imgs", "jpg", "JPEGImages"}
        inner = _parts_in_classes(tops)
        aside = {top for top in tops if plain_word(top) in _TO_PREDICT and len(tops) > 2}
        examples = [
            _example(
                ()
                if is_flat or aside & {*folders[:1]}
                else folders[bool(again & {*folders[:1]}) :],
                entry,
                inner.get("".join(folders[1:2]), ""),
            )
            for folders, entry in files
        ]
        layout = "one flat folder" if is_flat else "a folder per class"
        if again:
            notes.append(f"{some(sorted(again))} holds the class folders again, and is no class.")
    dataset = Dataset(examples, title, layout, notes=tuple(notes))
    return merge_spellings(dataset, siblings_differ=True)


def _classes_in_parts(parts: dict[str, Part]) -> dict[str, tuple[str, ...]]:
    """As in train_real/ and train_fake/: the rest of each name, if training has those classes."""
    rest = {
        top: "_".join(word for word in re.split(r"[\s_-]+", top) if not part_named(word))
        for top in parts
    }
    trained = sorted({rest[top] for top, part in parts.items() if part == "train"})
    if not all(map(words_of, trained)) or merely_store(trained) or are_a_series(trained):
        return {}
    return {top: (name,) for top, name in rest.items() if name in trained}


def _parts_in_classes(tops: dict[str, _Located]) -> dict[str, Part]:
    """As in cat/train/ and cat/test/, where every class is laid out so."""
    below = (folders for top in tops if top for folders, _ in tops[top])
    parts = {name: part_named(name) for name in {"".join(folders[:1]) for folders in below}}
    return parts if {"train"} < set(parts.values()) and all(parts.values()) else {}


def _holding_classes_again(tops: dict[str, _Located]) -> set[str]:
    """Folders such as extra/, with extra/cat and extra/dog, beside cat/ and dog/."""
    inner = {top: {"".join(folders[:1]) for folders, _ in below} for top, below in tops.items()}
    return {
        top
        for top, names in inner.items()
        if "" not in names and sum(n in tops for n in names - {top}) > max(1, len(names) / 2)
    }


def _example(folders: tuple[str, ...], entry: FileEntry, part: Part) -> Example:
    is_on_card = bool(folders) and (
        entry.parts[-3:-2] == ("DCIM",) or _CARD_FOLDER.fullmatch(folders[0])
    )
    labels = clean_label(folders[0]) if folders and not is_on_card else ()
    # Below the class, so that cat/site1 and dog/site1 are one site.
    place = "/".join(folders[1:]) or "/".join(entry.parts[:-1])
    return Example(entry.name, entry.source, labels, part, {"folder": place})


def _by_first_folder(files: _Located) -> dict[str, _Located]:
    tops: dict[str, _Located] = defaultdict(list)
    for folders, entry in files:
        tops[folders[0] if folders else ""].append((folders[1:], entry))
    return tops


def _unwrap(files: _Located) -> _Located:
    """Drop folders that wrap everything. A stray picture beside a wrapper does not count."""
    while True:
        tops = _by_first_folder(files)
        loose = tops.pop("", [])
        main = max(tops, key=lambda top: len(tops[top]), default="")
        if len(tops) > 1 and _stands_among_samples(main, tops):
            loose += [((), entry) for top in tops if top != main for _, entry in tops[top]]
            tops = {main: tops[main]}
        if len(tops) != 1:
            return files
        (inside,) = tops.values()
        if 2 * sum(bool(folders) for folders, _ in inside) <= len(inside):
            return files
        files = loose + inside


def _stands_among_samples(main: str, tops: dict[str, _Located]) -> bool:
    """As Dataset/ does, with its class folders, beside a few pictures in Examples/ and docs/."""
    return (
        plain_word(main) in ("data", "dataset", "datasets", "images")
        and len(tops[main]) > 0.9 * sum(map(len, tops.values()))
        and all(folders for folders, _ in tops[main])
        and not any(map(part_named, tops))
    )


def _unwrap_part(files: _Located, trained: set[str]) -> _Located:
    """Drop the inner folder of seg_train/seg_train/ and test/images/, but never a class."""
    while len(tops := _by_first_folder(files)) == 1 and "" not in tops:
        ((name, inside),) = tops.items()
        is_class = name.casefold() in trained and len(trained) > 1
        if is_class or not (part_named(name) or plain_word(name) in _CONTAINERS):
            break
        files = inside
    return files


def _part_folders(tops: dict[str, _Located], has_pattern: bool) -> dict[str, Part]:
    parts: dict[str, Part] = {top: part for top in tops if (part := part_named(top))}
    if "train" not in parts.values():
        return {}
    # Beside bus/ and car/, a folder train/ of pictures is a class.
    has_classes = any(folders for top in parts for folders, _ in tops[top])
    only_parts = all(top in parts or not clean_label(top) for top in tops)
    is_split = len(set(parts.values())) > 1 and (has_classes or only_parts or has_pattern)
    mostly_nested = all(folders for top in parts for folders, _ in tops[top])
    others_flat = not any(folders for top in tops.keys() - parts for folders, _ in tops[top])
    return parts if is_split or (mostly_nested and others_flat) else {}


def class_folders(entries: list[FileEntry]) -> bool:
    """Whether these files lie in folders that are plainly classes."""
    folders = read_folders(entries, "").classes
    return not merely_store(folders) and not are_a_series(folders)


def could_be_classes(inner_folders: Sequence[str]) -> bool:
    """Those inside a class more often name a store, a session or a view."""
    are_views = set(map(plain_word, inner_folders)) <= _VIEWS
    return not (are_views or merely_store(inner_folders) or are_a_series(inner_folders))


def merely_store(folders: Sequence[str], labels: Sequence[str] = ()) -> bool:
    """Whether folders are named as stores are, such as images_part_1, and not as classes.

    A series such as site1, site2 may be either, and yields only to `labels` with other names.
    """
    if len(folders) < 2 or all(map(is_store, folders)):
        return True
    are_others = labels and not set(map(plain_word, labels)) & set(map(plain_word, folders))
    return bool(are_others) and are_a_series(folders)


def are_versions(folders: Sequence[str]) -> bool:
    """As Original/ and Augmented/ are, of one set of pictures."""
    return all(_VERSION_WORDS.intersection(words_of(name)) for name in folders)


def are_a_series(folders: Sequence[str]) -> bool:
    stems = Counter(re.sub(r"\d+|(?<=[ _-])[a-z]$", "", name.casefold()) for name in folders)
    stem, times = stems.most_common(1)[0]
    is_counted = not stem and max(map(len, folders)) < 4  # 0, 1 and 2 are usual classes.
    return (
        times > max(1, len(folders) / 2) and not is_counted and plain_word(stem) not in _CLASS_WORDS
    )


def is_store(folder: str) -> bool:
    """'train_images' and 'HAM10000_images_part_1' are, and 'cat_images' is not."""
    words = words_of(folder)
    own = [word for word in words if word not in _STORE_WORDS and not part_named(word)]
    is_numbered = folder[-1].isdigit() and len(_STORE_WORDS.intersection(words[-2:])) == 2
    return bool(words) and (not own or is_numbered)
