"""Which values or colours of a set of masks are classes, and which class each pixel has."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from sortal.core.data.dataset import Legend
from sortal.core.data.mask_runs import CLEAR, MaskRuns
from sortal.core.errors import SortalError, some
from sortal.domains.maps.legends import UNLABELLED
from sortal.domains.maps.rasters import NO_CLASS

BACKGROUND = "background"
_GREY, _DEEP = 0x010101, 1 << 24
"""A mark is a colour. A value is its grey, or lies beyond all colours if it exceeds a byte."""
_WHITE = 255 * _GREY
_NOISE = 48
"""In soft masks, colours nearer than this are one."""
_CHROMA = np.array([[-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]]).T
"""JPEG blurs these two apart from brightness, so only in them is a border a blend of its sides."""
_OTHER_CHROMA, _OTHER_COLOUR = 40, 100


def mark_of(text: str) -> int:
    return int(text[1:], 16) if text.startswith("#") else int(_of_values(np.array(int(text))))


def _of_values(values: np.ndarray) -> np.ndarray:
    return np.where(values < 0, CLEAR, np.where(values > 255, _DEEP + values, values * _GREY))


def _is_value(mark: int) -> bool:
    return mark >= _DEEP or mark % _GREY == 0


def _value(mark: int) -> int:
    return mark - _DEEP if mark >= _DEEP else mark // _GREY


def marks_of(mask: MaskRuns, *, by_index: bool) -> np.ndarray:
    """For each run. A palette's values count by their index, or else by their colour."""
    if mask.form == "colours":
        return mask.values
    by_colour = mask.form == "palette" and not by_index
    return mask.palette[mask.values] if by_colour else _of_values(mask.values)


def is_drowned(mask: MaskRuns) -> bool:
    """Whether it was compressed with a loss that is as large as its values."""
    if not mask.is_lossy or len(mask.values) == 1:
        return False
    return bool(_rgb(np.unique(marks_of(mask, by_index=False))).max() < _NOISE / 2)


@dataclass
class MarkCounts:
    pixels: Counter[int] = field(default_factory=Counter)
    cores: Counter[int] = field(default_factory=Counter)

    def add(self, marks: np.ndarray, mask: MaskRuns) -> None:
        distinct, places = np.unique(marks, return_inverse=True)
        for counter, amounts in ((self.pixels, mask.lengths), (self.cores, mask.cores)):
            sums = np.bincount(places, amounts).astype(int)
            counter.update(dict(zip(distinct.tolist(), sums.tolist(), strict=True)))


@dataclass
class Census:
    """What a set of masks holds. Its size does not grow with their number."""

    by_colour: MarkCounts = field(default_factory=MarkCounts)
    by_index: MarkCounts = field(default_factory=MarkCounts)
    forms: set[str] = field(default_factory=set)
    palettes: set[tuple[int, int]] = field(default_factory=set)
    """The pairs of index and colour that are in use."""
    is_lossy: bool = False
    has_255_beside_1: bool = False

    def add(self, mask: MaskRuns) -> None:
        self.by_colour.add(marks_of(mask, by_index=False), mask)
        self.by_index.add(indices := marks_of(mask, by_index=True), mask)
        self.has_255_beside_1 |= _WHITE in indices and _GREY in indices
        self.forms.add(mask.form)
        self.is_lossy |= mask.is_lossy
        if mask.form == "palette":
            self.palettes |= {(int(i), int(mask.palette[i])) for i in np.unique(mask.values)}

    def goes_by_index(self, legend: Legend) -> bool:
        """Not where indices change from file to file, as after a PNG optimiser."""
        if legend:
            return not any(mark.startswith("#") for _, mark in legend)
        is_steady = len({index for index, _ in self.palettes}) == len(self.palettes)
        is_grey = all(colour == CLEAR or _is_value(colour) for _, colour in self.palettes)
        are_distinct = len({colour for _, colour in self.palettes}) == len(self.palettes)
        return is_steady and "colours" not in self.forms and not (is_grey and are_distinct)


@dataclass(frozen=True)
class Key:
    """From a mask to positions in the classes."""

    classes: tuple[str, ...]
    positions: dict[int, int]
    """By mark. NO_CLASS for those that mean no label."""
    by_index: bool
    is_soft: bool
    """Whether other marks are blends of these, from anti-aliasing or JPEG."""
    legend: Legend

    def of_runs(self, mask: MaskRuns) -> np.ndarray:
        distinct, places = np.unique(marks_of(mask, by_index=self.by_index), return_inverse=True)
        if self.is_soft:
            own = np.array([mark for mark in self.positions if mark != CLEAR])
            distinct = np.where(distinct == CLEAR, CLEAR, _unblended(distinct, own))
        found = [self.positions.get(mark, NO_CLASS) for mark in distinct.tolist()]
        return np.array(found, np.uint8)[places]


def find_key(census: Census, legend: Legend, outside: str | None, *, is_given: bool) -> Key:
    """A legend that `is_given` by the user must name every mark. `outside` names transparency."""
    by_index = census.goes_by_index(legend)
    tally = census.by_index if by_index else census.by_colour
    names = {mark_of(text): name for name, text in legend}
    marks, is_soft = _class_marks(tally, list(names), is_lossy=census.is_lossy)
    others = [mark for mark in marks if mark != _WHITE]
    are_values = all(map(_is_value, marks))
    are_indices = are_values and len(others) > 1 and _value(max(others)) < max(40, 2 * len(others))
    if marks == [0, _GREY, _WHITE] and _WHITE not in names and not census.has_255_beside_1:
        raise SortalError(
            "Some masks hold 0 and 1, and others 0 and 255. If 1 and 255 are one class, say so "
            "as in --legend soil=0,weed=1,weed=255. If 255 is no label, say unlabelled=255."
        )
    if _WHITE in marks and _WHITE not in names and (are_indices or (is_given and are_values)):
        names[_WHITE] = UNLABELLED[0]

    def text(mark: int) -> str:
        return str(_value(mark)) if are_values or mark >= _DEEP else f"#{mark:06x}"

    if is_given and (unnamed := [text(mark) for mark in marks if mark not in names]):
        raise SortalError(
            f"The masks also hold {some(unnamed, 8)}, which --legend does not name. Name each, "
            f"or leave its pixels out, as with unlabelled={unnamed[0]}."
        )
    names |= {mark: text(mark) for mark in marks if mark not in names}
    stated = tuple(
        (name, text(mark) if _is_value(mark) else f"#{mark:06x}") for mark, name in names.items()
    )
    names = {mark: name for mark, name in names.items() if mark in marks}
    classes = [n for n in dict.fromkeys(names.values()) if n.casefold() not in UNLABELLED]
    if outside and CLEAR not in tally.pixels:
        raise SortalError("--outside names the transparent part of masks, and these have none.")
    if outside or (len(classes) == 1 and CLEAR in tally.pixels):  # Things painted on nothing.
        names[CLEAR] = outside or BACKGROUND
        classes = list(dict.fromkeys([names[CLEAR], *classes]))
    if len(classes) >= NO_CLASS:
        raise SortalError(
            f"The masks hold {len(classes):,} values or colours, and a map takes {NO_CLASS - 1} "
            "classes. If they number objects, join them into classes with --legend."
        )
    positions = {m: classes.index(n) if n in classes else NO_CLASS for m, n in names.items()}
    return Key(tuple(classes), positions, by_index, is_soft, stated)


def _class_marks(tally: MarkCounts, named: list[int], *, is_lossy: bool) -> tuple[list[int], bool]:
    """Blends lie along borders, so they are many, and hardly ever have their like all around."""
    marks = sorted(tally.pixels.keys() - {CLEAR})
    solid = [mark for mark in marks if tally.cores[mark] >= max(4, 0.1 * tally.pixels[mark])]
    thin = len(set(marks) - {*solid, *named})
    is_wide = bool(marks) and marks[-1] < _DEEP and np.ptp(_rgb(marks), axis=0).max() > _NOISE
    if not (is_wide and (is_lossy or thin > max(2, len(solid) / 2))):
        return marks, False
    chosen = [mark for mark in named if _distances(marks, [mark]).min() < _NOISE]
    for mark in sorted(solid, key=lambda mark: -tally.cores[mark]):
        is_noise = is_lossy and tally.cores[mark] < 0.25 * tally.pixels[mark]
        if not is_noise and (not chosen or _distances(chosen, [mark]).min() >= _NOISE):
            chosen.append(mark)
    if len(chosen) == 1:  # Hairlines, which are all border.
        chosen.append(marks[int(_distances(marks, chosen).argmax())])
    while chosen and (missed := _missed_colour(tally, marks, chosen)) is not None:
        chosen.append(missed)
    return sorted(chosen), True


def _missed_colour(tally: MarkCounts, marks: list[int], chosen: list[int]) -> int | None:
    """One that is no blend of the chosen. JPEG leaves a small thing no area of one exact colour."""
    every, pixels = np.array(marks), np.array([tally.pixels[mark] for mark in marks])
    cells, places = np.unique(every & 0xE0E0E0 | 0x101010, return_inverse=True)
    amounts = np.bincount(places, pixels)
    colours, own = _rgb(cells), _rgb(chosen)
    is_other = _nearest_blends(colours @ _CHROMA, own @ _CHROMA)[1] > _OTHER_CHROMA
    far = np.where(is_other & (_nearest_blends(colours, own)[1] > _OTHER_COLOUR), amounts, 0)
    if far.max() < max(16, 0.002 * (amounts.sum() - amounts.max())):
        return None
    return int(every[np.where(places == far.argmax(), pixels, 0).argmax()])


def _rgb(marks: list[int] | np.ndarray) -> np.ndarray:
    return (np.asarray(marks)[:, None] >> [16, 8, 0] & 255).astype(np.float32)


def _distances(marks: list[int] | np.ndarray, others: list[int] | np.ndarray) -> np.ndarray:
    return np.asarray(abs(_rgb(marks)[:, None] - _rgb(others)).max(axis=2))


def _unblended(marks: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The greater part of the pair of `own` whose blend each mark is."""
    if len(own) > 2 and all(map(_is_value, own.tolist())):
        # Between two greys lies a third, so a blend may be of any pair.
        gaps = _distances(marks, own)
        return np.where(gaps.min(axis=1) < _NOISE / 4, own[gaps.argmin(axis=1)], -2)
    return np.asarray(own[_nearest_blends(_rgb(marks), _rgb(own))[0]])


def _nearest_blends(colours: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each colour: which of `own` its nearest blend of two has most of, and how far that is."""
    found = abs(colours[:, None] - own).max(axis=2).argmin(axis=1)
    least = np.square(colours - own[found]).sum(axis=1)
    for one, other in combinations(range(len(own)), 2):
        start, step = own[one], own[other] - own[one]
        along = ((colours - start) @ step / max(1, step @ step)).clip(0, 1)
        off = np.square(colours - start - along[:, None] * step).sum(axis=1)
        found = np.where(off < least, np.where(along < 0.5, one, other), found)
        least = np.minimum(least, off)
    return found, np.sqrt(least)
