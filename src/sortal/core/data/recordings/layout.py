"""Recordings whose labels change along the way: logs, and files with intervals beside them."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from posixpath import dirname

from sortal.core.data.columns import PATH_NAMES
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.folders import class_folders
from sortal.core.data.joining import part_of, with_other_parts
from sortal.core.data.labels import plain_word
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.path_table import find_path_column, names_file
from sortal.core.data.recordings.edf import edf_intervals, has_signals
from sortal.core.data.recordings.intervals import Annotated, IntervalTable, Spans, read_intervals
from sortal.core.data.recordings.log_columns import Log
from sortal.core.data.recordings.logs import TextLog
from sortal.core.data.recordings.opening import LOG_READERS, RECORDING_READERS, open_recording
from sortal.core.data.recordings.recording import Hints, Recording
from sortal.core.data.roles import TableUse
from sortal.core.data.sources import Source, Unavailable
from sortal.core.data.texts import size_of
from sortal.core.data.tree import LABELS_FILE, Tree
from sortal.core.errors import UnreadableError, some
from sortal.core.files import display_name

_LABEL_WORDS = (
    r"labels?|annotations?|events|intervals|hypnogram|segments|marks|table\.\d+\.selections"
)
_WORDS = rf"{_LABEL_WORDS}|eeg|psg|data|signals?|raw"
_AROUND = re.compile(rf"^({_WORDS})[-_. ]+|[-_. ]+({_WORDS})$")
_SAMPLED, _FEW_FILES, _MOST_CHANNELS = 6, 12, 64
_MOST_INTERVAL_BYTES = 2**25
_UNPAIRED = "its intervals fit no recording's name, or that recording has others"
_MISREADING = ("signal-rows", "folders", "parquet", "lists", "folder-table", "channel-files")


def read(tree: Tree, options: DataOptions) -> Reading | None:
    suffixes = (*RECORDING_READERS, *LOG_READERS)
    entries = [entry for entry in tree.with_suffix(*suffixes) if entry.name != LABELS_FILE]
    if not entries or options.kind == "picture" or options.path_column:
        return None
    if not tree.given and tree.examples and tree.examples[0].suffix not in suffixes:
        return None
    if tree.given:
        entries = with_other_parts(tree.path, ("test",))
    hints = Hints(options.label_column, options.rate, groups=options.groups)
    tables = _interval_tables(_with_namesakes(tree, entries), options.label_column)
    entries = _usual([entry for entry in entries if entry.name not in tables])
    if spans := _paired(entries, tables):
        hints = replace(hints, label_column=None)
    elif not entries or not (options.layout or _carry_labels(entries, tree, hints, options)):
        return None

    said = {name: one.columns for name, one in spans.items()}
    parts = [part_of(entry) for entry in entries]
    examples = [
        Example(
            entry.name,
            _opened(entry, hints, spans.get(entry.name)),
            part=part if "train" in parts and len(set(parts)) > 1 else "",
            columns={"folder": dirname(entry.name), **said.get(entry.name, {})},
        )
        for entry, part in zip(entries, parts, strict=True)
    ]
    used = {one.table: tables[one.table] for one in spans.values()}
    paired = set(map(id, spans.values()))
    dataset = Dataset(
        examples,
        tree.title,
        "labelled by intervals" if spans else "",
        "signal",
        notes=tuple(note for table in used.values() for note in _notes(table, paired, tree)),
        holds_records=True,
        tables=tuple(table.use for table in used.values() if table.use.roles),
    )
    return Reading(
        dataset,
        dict.fromkeys(used, "labels") | {e.name: "example" for e in entries if tree.given},
        {name: _UNPAIRED for name in tables if name not in used},
        unnamed="it is not like the other recordings",
        replaces=(*_MISREADING, "table") if spans or tree.given else _MISREADING,
    )


def _notes(table: IntervalTable, paired: set[int], tree: Tree) -> list[str]:
    lost = [file for file, one in table.by_file.items() if id(one) not in paired]
    note = f"{table.use.name} also has intervals for {some(lost)}, but no recording has that name."
    return [*table.notes, note] if lost and not tree.given else table.notes


def _opened(entry: FileEntry, hints: Hints, spans: Spans | None) -> Source:
    try:
        recording = open_recording(entry.source, entry.name, hints)
    except UnreadableError as error:
        return Unavailable(str(error))
    return Annotated(recording, spans) if spans else recording


def _usual(entries: list[FileEntry]) -> list[FileEntry]:
    """Without the remarks and tables that lie among recordings."""
    if always := [entry for entry in entries if entry.suffix in RECORDING_READERS]:
        return always
    sizes: dict[str, int] = defaultdict(int)
    for entry in entries[:: len(entries) // 200 + 1]:
        sizes[entry.suffix] += size_of(entry.source)
    usual = max(sizes, key=sizes.__getitem__, default="")
    return [entry for entry in entries if entry.suffix == usual]


def _carry_labels(entries: list[FileEntry], tree: Tree, hints: Hints, options: DataOptions) -> bool:
    """Whether labels change inside these files. A file with one label is another layout's."""
    in_classes = not tree.given and len(entries) > 1 and class_folders(entries)
    is_alone = len(entries) == 1 or bool(tree.given)
    sample = entries[:: -(-len(entries) // _SAMPLED)]
    for entry in sample:
        with suppress(UnreadableError):
            found = open_recording(entry.source, entry.name, hints)
            if not isinstance(found, Log):
                if is_alone or (not in_classes and found.intervals()):
                    return True
            elif (
                _has_steps(found, tree, options)
                and (found.has_named_label or not in_classes)
                and not _lists_files(found, entry, tree, options)
                and (is_alone or _changes_label(found))
            ):
                return True
    return bool(tree.given) and entries[0].suffix in RECORDING_READERS


def _has_steps(log: Log, tree: Tree, options: DataOptions) -> bool:
    is_bare = tree.given and log.label is None and log.tick and log.is_long
    return log.shows_steps or bool(
        (options.window or is_bare) and len(log.channels) <= _MOST_CHANNELS
    )


def _lists_files(log: Log, entry: FileEntry, tree: Tree, options: DataOptions) -> bool:
    """A table of pictures with their sizes, sorted by class, looks much like a log."""
    rows = log.top if isinstance(log, TextLog) else []
    cells = {cell for _, row in rows for cell in row}
    if not any(plain_word(cell) in PATH_NAMES or names_file(cell) for cell in cells):
        return False
    if any(map(names_file, rows[-1][1])):
        return True
    return find_path_column(rows, tree.locator, entry.parts[:-1], options) is not None


def _changes_label(recording: Recording) -> bool:
    seen = set()
    for stretch in recording.stretches([]):
        seen.add(stretch.labels)
        if len(seen) > 1:
            return True
    return False


def _key(name: str) -> str:
    """What a recording and its intervals have in common."""
    return _AROUND.sub("", PurePosixPath(name.replace("\\", "/")).stem.casefold())


def _with_namesakes(tree: Tree, entries: list[FileEntry]) -> list[FileEntry]:
    """The files that may hold intervals: by their names, or because the files are few."""
    if tree.given:
        return [
            FileEntry((display_name(path.name),), path)
            for path in sorted(tree.path.parent.iterdir())
            if _key(path.name) == _key(tree.path.name) and path != tree.path and path.is_file()
        ]
    suffixes = defaultdict(set)
    keys = [_key(entry.name) for entry in entries]
    for entry, key in zip(entries, keys, strict=True):
        suffixes[key].add(entry.suffix)
    return [
        entry
        for entry, key in zip(entries, keys, strict=True)
        if len(entries) <= _FEW_FILES
        or len(suffixes[key]) > 1
        or re.search(_LABEL_WORDS, entry.name.casefold())
        or (len(entry.parts) == 1 and entry.suffix != entries[len(entries) // 2].suffix)
    ]


def _interval_tables(entries: list[FileEntry], label: str | None) -> dict[str, IntervalTable]:
    tables: dict[str, IntervalTable] = {}
    for tried, entry in enumerate(entries):
        if tried > _FEW_FILES and not tables:
            break
        if entry.suffix == ".edf" and not has_signals(entry.source):
            spans = Spans(entry.name, edf_intervals(entry.source), tick=1.0)
            tables[entry.name] = IntervalTable({"": spans}, TableUse(entry.name, "", {}))
        elif (
            entry.suffix in LOG_READERS.keys() - {".parquet"}
            and size_of(entry.source) < _MOST_INTERVAL_BYTES
            and (table := read_intervals(entry, label))
        ):
            tables[entry.name] = table
    return tables


def _paired(entries: list[FileEntry], tables: dict[str, IntervalTable]) -> dict[str, Spans]:
    """By recording. Of several with one name, that whose folders are most like the table's."""
    by_key = defaultdict(list)
    for entry in entries if tables else ():
        by_key[_key(entry.name)].append(entry.name)
    paired = {}
    for name, table in tables.items():
        for file, spans in table.by_file.items():
            found = by_key.get(_key(file or name), [])
            if not found and name.lower().endswith(".edf"):  # SC4001E0-PSG, SC4001EC-Hypnogram.
                found = [n for key in by_key if key[:-1] == _key(name)[:-1] for n in by_key[key]]
            if not found and not file and len(entries) == len(tables) == 1:
                found = [entries[0].name] if re.search(_LABEL_WORDS, name.casefold()) else []
            folders = {*PurePosixPath(name).parts[:-1], *PurePosixPath(file).parts[:-1]}
            ranks = [
                (len(folders & {*one.split("/")}), dirname(one) == dirname(name)) for one in found
            ]
            if ranks and ranks.count(max(ranks)) == 1:
                paired[found[ranks.index(max(ranks))]] = spans
    return paired
