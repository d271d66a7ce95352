"""Each region becomes a box to crop. One that cannot is named, or counted in a note."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sortal.core.data.annotations.placing import place_all
from sortal.core.data.annotations.sheets import Sheet
from sortal.core.data.dataset import BOX_COLUMNS, NAMES_CROPS, Dataset, Example
from sortal.core.data.drawings import LINE_WIDTH, Drawing, Region, Size
from sortal.core.data.labels import merge_spellings
from sortal.core.data.sources import Unavailable
from sortal.core.errors import count, some

_ASIDES = {
    "empty": ("Left out {} with nothing drawn", "picture", "pictures"),
    "crowd": ("Left out {}, as a crowd is no single thing", "crowd region", "crowd regions"),
    "point": ("Left out {}, as a point has no area to crop", "point", "points"),
    "repeat": ("Left out {} drawn a second time", "box", "boxes"),
    "clipped": ("Trimmed {} to the picture's edge", "box", "boxes"),
}
_LEAST_SIDE = 2


def crops_of(sheets: Sequence[Sheet], name: str, title: str, left_out: dict[str, str]) -> Dataset:
    """Pictures that give no crop are added to `left_out`."""
    examples, drawings = [], []
    asides: dict[str, list[str]] = defaultdict(list)
    all_placed, notes = place_all(sheets)
    for sheet, placed in zip(sheets, all_placed, strict=True):
        assert sheet.picture
        columns = {"folder": "/".join(sheet.picture.parts[:-1]), **dict.fromkeys(BOX_COLUMNS, "")}
        whole = Example(sheet.picture.name, sheet.picture.source, (), sheet.part, columns)
        if isinstance(placed, str):
            examples.append(replace(whole, source=Unavailable(placed)))
            continue
        own = _crops(whole, placed.regions, placed.size, asides)
        own += [replace(whole, source=Unavailable(cause)) for cause in sheet.faults]
        if not own and placed.regions:
            left_out[whole.name] = "only crowds or points are marked on it"
        elif not own:
            left_out[whole.name] = "nothing is drawn on it"
            asides["empty"].append(whole.name)
        examples += own
        regions, is_complete = tuple(placed.regions), sheet.is_done and not sheet.faults
        drawings.append(
            Drawing(whole.name, whole.source, whole.part, placed.size, regions, is_complete)
        )

    crop_notes = [NAMES_CROPS]
    for key, (sentence, *nouns) in _ASIDES.items():
        if names := asides[key]:
            where = some(dict.fromkeys(names), 1)
            crop_notes.append(f"{sentence.format(count(len(names), *nouns))} ({where}).")
    dataset = Dataset(
        examples,
        title,
        name,
        notes=(*crop_notes, *notes),
        crop_notes=tuple(crop_notes),
    )
    merged = merge_spellings(dataset, siblings_differ=False)
    return replace(merged, drawings=_respelt(drawings, dataset, merged))


def _crops(
    whole: Example, regions: Sequence[Region], size: Size, asides: dict[str, list[str]]
) -> list[Example]:
    examples, seen = [], set()
    for region in regions:
        if region.is_crowd or region.kind == "point":
            asides["crowd" if region.is_crowd else "point"].append(whole.name)
            continue
        margin = LINE_WIDTH // 2 if region.kind == "line" else 0
        left, top, right, bottom = drawn = tuple(map(round, region.bounds))
        box = (
            max(left - margin, 0),
            max(top - margin, 0),
            min(right + margin, size[0]),
            min(bottom + margin, size[1]),
        )
        if min(box[2] - box[0], box[3] - box[1]) < _LEAST_SIDE:
            is_thin = min(right - left, bottom - top) + 2 * margin < _LEAST_SIDE
            fault = "has no area" if is_thin else f"lies outside its {size[0]} x {size[1]} pixels"
            cause = f"its box {', '.join(map(str, drawn))} {fault}"
            examples.append(replace(whole, source=Unavailable(cause)))
        elif (box, region.labels) in seen:
            asides["repeat"].append(whole.name)
        else:
            seen.add((box, region.labels))
            if max(-left, -top, right - size[0], bottom - size[1]) > 1:
                asides["clipped"].append(whole.name)
            columns = {**whole.columns, **dict(zip(BOX_COLUMNS, map(str, box), strict=True))}
            examples.append(Example(whole.name, whole.source, region.labels, whole.part, columns))
    return examples


def _respelt(drawings: list[Drawing], before: Dataset, after: Dataset) -> tuple[Drawing, ...]:
    pairs = zip(before.examples, after.examples, strict=True)
    spelling = {old.labels: new.labels for old, new in pairs if old.labels != new.labels}
    if not spelling:
        return tuple(drawings)

    def respelt(region: Region) -> Region:
        return replace(region, labels=spelling.get(region.labels, region.labels))

    return tuple(replace(one, regions=tuple(map(respelt, one.regions))) for one in drawings)
