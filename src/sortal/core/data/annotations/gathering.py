"""From an export's sheets to a Reading: a crop for each region, or a label for each picture."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sortal.core.data.annotations.crops import crops_of
from sortal.core.data.annotations.matching import part_of_folders, stem_of
from sortal.core.data.annotations.sheets import Sheet
from sortal.core.data.dataset import Dataset, Example, Part
from sortal.core.data.folders import class_folders
from sortal.core.data.labels import merge_spellings, part_named, plain_word
from sortal.core.data.layouts import Reading
from sortal.core.data.options import DataOptions
from sortal.core.data.roles import Role, TableUse
from sortal.core.data.sources import Unavailable
from sortal.core.data.tables import TABLE_SUFFIXES
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, count, some

_MOST_IN_TWO_PARTS = 0.2
"""Past this share, the files are several ways to split the pictures."""


@dataclass
class Export:
    """What a format's reader found."""

    name: str
    sheets: list[Sheet] = field(default_factory=list)
    used: dict[str, str] = field(default_factory=dict)
    """Files other than the sheets' own, and what each serves as."""
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    lists_pictures: bool = False
    """Whether one file describes many pictures, so that its name may be their part's."""


def gather(export: Export, tree: Tree, options: DataOptions) -> Reading | None:
    """None where the annotations are only an aside to the data."""
    is_asked = bool(options.layout or tree.given)
    sheets, notes = _one_for_each_picture(export)
    has_folders = not is_asked and class_folders(tree.pictures)
    is_aside = has_folders and 2 * len(sheets) < len(tree.pictures)
    if not export.sheets or (is_aside and not (export.lists_pictures and sheets)):
        return None
    questions = list(dict.fromkeys(name for sheet in sheets for name in sheet.answers))
    asked = [one for one in questions if plain_word(one) == plain_word(options.label_column or "")]
    is_tabled = not is_asked and bool(tree.indexes(*TABLE_SUFFIXES))
    if is_tabled and (not sheets or len(options.column_flags) > len(asked)):
        return None
    if len(options.column_flags) > len(asked):
        offer = f" --label-column can name {some(questions)}." if questions else ""
        raise SortalError(f"{options.column_flags[0]}: {export.name} have no such column.{offer}")
    if not sheets:
        first = export.sheets[0]
        raise SortalError(
            f"{first.origin.name} describes pictures that are not here, such as {first.named}. "
            "Put the pictures and the annotations in one folder, and give that folder."
        )

    drawn, answered = (
        sum(bool(getattr(s, what)) for s in sheets) for what in ("regions", "answers")
    )
    left_out = dict(export.left_out)
    replaces: tuple[str, ...]
    replaces = ("signal-rows",) if _has_other_lists(export, tree) else ("signal-rows", "lists")
    if asked or answered > drawn:
        dataset = _whole_pictures(sheets, asked or questions, export.name, tree.title)
    else:
        dataset = crops_of(sheets, export.name, tree.title, left_out)
        # Boxes that all say "leaf", in a folder per disease, leave the folders to say more.
        if dataset.classes[1:] or not has_folders:
            replaces += ("folders",)
        if answered:
            notes.append(
                f"Labels for the whole picture are not learnt; --label-column {questions[0]} "
                "learns them in place of the shapes."
            )
    lost = [
        Example(s.named, Unavailable(f"{s.origin.name} names it, but no one picture has that name"))
        for s in export.sheets
        if s.picture is None and export.lists_pictures
    ]
    if unmatched := [sheet.named for sheet in export.sheets if sheet.picture is None]:
        pictures = count(len(unmatched), "annotated picture")
        notes.append(f"Did not find {pictures}: {some(unmatched, 3)}.")
    dataset = replace(
        dataset, examples=dataset.examples + lost, notes=(*dataset.notes, *export.notes, *notes)
    )
    used = _files_used(export, sheets, left_out)
    return Reading(dataset, used, left_out, "it has no annotations", replaces)


def _has_other_lists(export: Export, tree: Tree) -> bool:
    """A train.txt that the format does not explain may give labels of its own."""
    known = {*export.used, *export.left_out, *(sheet.origin.name for sheet in export.sheets)}
    texts = tree.with_suffix(".txt")
    return any(one.name not in known and part_named(stem_of(one.parts[-1])) for one in texts)


def _files_used(export: Export, kept: Sequence[Sheet], left_out: dict[str, str]) -> dict[str, str]:
    used = {sheet.origin.name: "labels" for sheet in kept if sheet.origin.name not in left_out}
    for sheet in export.sheets:
        if sheet.origin.name not in used:
            reason = "another file describes the same picture, at least as fully"
            left_out.setdefault(
                sheet.origin.name, reason if sheet.picture else "it matches no single picture"
            )
    return used | export.used


def _one_for_each_picture(export: Export) -> tuple[list[Sheet], list[str]]:
    """The fullest sheet of each picture that was found, with its part."""
    about = defaultdict(list)
    for sheet in export.sheets:
        if sheet.picture:
            about[sheet.picture.name].append(sheet)
    parts = {name: {_part(one, export) for one in all_} - {""} for name, all_ in about.items()}
    in_two = [name for name, found in parts.items() if len(found) > 1]
    has_split = len(in_two) <= _MOST_IN_TWO_PARTS * len(about)
    order: tuple[Part, ...] = ("train", "val", "test") if has_split else ()
    sheets = [
        replace(
            max(all_, key=lambda one: len(one.regions) + len(one.answers)),
            part=next((part for part in order if part in parts[name]), ""),
        )
        for name, all_ in about.items()
    ]
    outcome = "Each stays in the first of train, val and test." if has_split else ""
    note = (
        f"The annotations put {count(len(in_two), 'picture')} in more than one part "
        f"({some(in_two, 2)}). {outcome or 'Sortal makes its own split.'}"
    )
    return sheets, [note] if in_two else []


def _part(sheet: Sheet, export: Export) -> Part:
    assert sheet.picture
    by_name = part_named(stem_of(sheet.origin.parts[-1])) if export.lists_pictures else ""
    by_folder = part_of_folders(sheet.origin.parts[:-1])
    return sheet.part or by_name or by_folder or part_of_folders(sheet.picture.parts[:-1])


def _whole_pictures(sheets: list[Sheet], questions: list[str], name: str, title: str) -> Dataset:
    examples, notes = [], []
    for sheet in sheets:
        assert sheet.picture
        labels = tuple(dict.fromkeys(a for one in questions for a in sheet.answers.get(one, ())))
        is_lost = sheet.faults and not labels
        source = Unavailable(sheet.faults[0]) if is_lost else sheet.picture.source
        examples.append(Example(sheet.picture.name, source, labels, sheet.part, _columns(sheet)))
    if questions[1:]:
        notes.append(f"The answers to {some(questions)} are all learnt; --label-column picks one.")
    if shapes := sum(len(sheet.regions) for sheet in sheets):
        notes.append(f"Whole pictures are learnt, and not the {count(shapes, 'shape')} on them.")
    roles: dict[str, Role] = {
        one: "label" if one in questions else "kept" for sheet in sheets for one in sheet.answers
    }
    tables = (TableUse(name, "", roles),)
    dataset = Dataset(examples, title, name, notes=tuple(notes), tables=tables)
    return merge_spellings(dataset, siblings_differ=False)


def _columns(sheet: Sheet) -> Mapping[str, str]:
    assert sheet.picture
    answers = {question: ";".join(labels) for question, labels in sheet.answers.items()}
    return {"folder": "/".join(sheet.picture.parts[:-1]), **answers}
