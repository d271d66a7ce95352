"""From a Dataset of recordings to one of their windows, in groups that a split can keep whole."""

from dataclasses import replace

import numpy as np

from sortal.core.data.account import Account
from sortal.core.data.dataset import Cutting, Dataset, Example
from sortal.core.data.group_columns import SUBJECT_NAMES
from sortal.core.data.labels import merge_spellings, part_named, plain_word
from sortal.core.data.options import DataOptions
from sortal.core.data.recordings.blocks import are_spread, borders, time_blocks
from sortal.core.data.recordings.holding import Held, hold
from sortal.core.data.recordings.lengths import window_lengths
from sortal.core.data.recordings.log_columns import USER_NAMES
from sortal.core.data.recordings.opening import RECORDING_READERS
from sortal.core.data.recordings.recording import HeldRecording, Recording
from sortal.core.data.recordings.windowing import Windowing
from sortal.core.data.signals import LEAST_STEPS, MAX_SIGNAL_VALUES
from sortal.core.data.sources import Signal, Unavailable
from sortal.core.errors import SortalError, count

BLOCK_COLUMN = "block of time"


def holds_recordings(dataset: Dataset) -> bool:
    """WFDB records are their domain's to cut."""
    is_ours = dataset.account.layout == "recordings" or any(
        isinstance(one.source, Recording) or one.name.lower().endswith((*RECORDING_READERS,))
        for one in dataset.examples
    )
    return dataset.holds_records and is_ours


def cut_recordings(dataset: Dataset, options: DataOptions, cutting: Cutting | None) -> Dataset:
    """As a model's `cutting` says, or --window; or else in windows of the usual length."""
    if cutting is None:
        held = hold(dataset, options)
        if options.window:
            return cut_held(held, held.windowing(options.window))
        cut = cut_held(held, held.windowing(window_lengths(held)[0]))
        note = "`train` may choose another length of window, unless --window gives one."
        return replace(cut, notes=(*cut.notes, note))
    if not isinstance(cutting, Windowing):
        raise SortalError(f"{dataset.title} holds recordings, and the model learnt from WFDB.")
    if options.window not in (None, cutting.window):
        raise SortalError(
            f"--window is {options.window:g}, but the model learnt with {cutting.in_words}. "
            "Leave the flag out."
        )
    if options.leads and len(options.leads) != len(cutting.channels):
        raise SortalError(f"--leads must name {count(len(cutting.channels), 'channel')}.")
    return cut_held(hold(dataset, options, cutting), cutting, trains=False)


def cut_held(held: Held, windowing: Windowing, *, trains: bool = True) -> Dataset:
    if not LEAST_STEPS <= windowing.steps <= MAX_SIGNAL_VALUES:
        why = "" if windowing.rate else " With no rate known, --window counts steps; see --rate."
        raise SortalError(
            f"A window of {windowing.in_words} has {count(windowing.steps, 'sample')}; it needs "
            f"from {LEAST_STEPS} to {MAX_SIGNAL_VALUES:,}.{why}"
        )
    dataset, examples = held.dataset, list[Example]()
    for whole in dataset.examples:
        if isinstance(whole.source, HeldRecording):
            unit = "s" if whole.source.rate else ""
            examples += [_named(one, unit) for one in windowing.cut(whole, whole.source)]
        else:
            examples.append(whole)
    rate = f" at {windowing.rate:g} Hz" if windowing.rate else ""
    layout = (
        f"windows of {windowing.in_words}{rate} from {count(len(held.recordings), 'recording')}"
    )
    notes = dataset.notes
    if any(one.labels for one in examples) and any(map(_is_unlabelled, examples)):
        notes += ("A window has no label where labels are missing, or change in the middle of it.",)
    dataset = replace(
        dataset,
        examples=examples,
        layout=f"{layout}, {dataset.layout}" if dataset.layout else layout,
        notes=notes,
        holds_records=False,
        cutting=windowing,
        account=_accounted(dataset.account, examples),
    )
    return _grouped(merge_spellings(dataset, siblings_differ=False), trains)


def _accounted(account: Account, examples: list[Example]) -> Account:
    """Files that gave no window are known only now."""
    failed = {
        one.name: one.source.cause
        for one in examples
        if isinstance(one.source, Unavailable) and one.name in account.used
    }
    return replace(
        account,
        used={name: role for name, role in account.used.items() if name not in failed},
        left_out={**account.left_out, **failed},
        advice="A recording needs a label column that is filled in on each row, or a file of "
        "labelled intervals beside it.",
    )


def _is_unlabelled(example: Example) -> bool:
    return isinstance(example.source, Signal) and not example.labels


def _named(window: Example, unit: str) -> Example:
    if window.place.time is None:
        return window
    said = (cell for name, cell in window.columns.items() if plain_word(name) in ("split", "set"))
    part = window.part or part_named(next(said, ""))
    return replace(window, name=f"{window.name}@{window.place.time}{unit}", part=part)


def _grouped(dataset: Dataset, trains: bool) -> Dataset:
    """By subject and file. One file of many subjects goes by those; of one, by blocks of time."""
    scored = dataset.scored_part if trains else ""
    rows = [
        row
        for row, one in enumerate(dataset.examples)
        if one.labels and isinstance(one.source, Signal) and not (scored and one.part == scored)
    ]
    learnt = [dataset.examples[row] for row in rows]
    labels = [one.labels for one in learnt]
    named = [*dataset.group_columns, *(n for use in dataset.tables for n in use.columns("group"))]
    cells = {n: [one.columns.get(n, "") for one in learnt] for n in (*named, "recording")}
    files = cells["recording"]
    varied = [name for name in dict.fromkeys(named) if len(set(cells[name])) > 1]
    subjects = [name for name in varied if plain_word(name) in (*SUBJECT_NAMES, *USER_NAMES)]
    others = [n for n in varied if n not in subjects and are_spread(labels, cells[n], 0.999)]
    if subjects and len(set(cells[subjects[0]])) > len(set(files)):
        return replace(dataset, group_columns=tuple(subjects))
    if others and len(set(files)) == 1:
        return replace(dataset, group_columns=tuple(others))
    can_split = are_spread(labels, files, 0.999) if trains else len(set(files)) > 1
    if can_split or subjects or len(set(labels)) < 2:
        return replace(dataset, group_columns=(*dict.fromkeys([*subjects, *others, "recording"]),))

    blocks, by_class = time_blocks(labels)
    marks = borders(blocks, np.array(files)) & (trains and not scored)
    examples = list(dataset.examples)
    for row, one, block, is_border in zip(
        rows, learnt, blocks.tolist(), marks.tolist(), strict=True
    ):
        columns = {**one.columns, BLOCK_COLUMN: f"block {block + 1} of {files[0]}"}
        examples[row] = replace(one, columns=columns, place=replace(one.place, is_border=is_border))
    notes = (_block_note(len(set(files)), len(set(blocks)), by_class),) if marks.any() else ()
    return replace(
        dataset, examples=examples, group_columns=(BLOCK_COLUMN,), notes=(*notes, *dataset.notes)
    )


def _block_note(files: int, blocks: int, by_class: bool) -> str:
    why = "There is a single recording" if files == 1 else "Most classes lie in a single recording"
    what = "each class" if by_class else "it" if files == 1 else "the time"
    drift = " Each class was recorded at its own time, so mere drift can pass for a class."
    return (
        f"{why}, so {what} was split in {blocks} blocks of time, with a gap between them: the "
        "windows beside a cut are never scored. The score is that of more of the same recording; "
        f"expect less on another day, person or machine.{drift if by_class else ''}"
    )
