"""Text files with a file on each line, perhaps with its label: train_list.txt and its kin."""

import re
from dataclasses import replace

from sortal.core.data.class_names import with_class_names
from sortal.core.data.columns import header_position
from sortal.core.data.joining import part_of, read_together, with_other_parts
from sortal.core.data.labels import COUNTED_PARTS, part_named
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.numbers import is_number
from sortal.core.data.options import DataOptions
from sortal.core.data.path_table import names_file, table_with_header
from sortal.core.data.sources import read_bytes
from sortal.core.data.tables import Row, Table, decode, make_table
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError

_SUFFIXES = (".txt", ".lst", ".list", ".names")
_TRIED_LINES = 40
_MOST_WORDS = 500
_PATH_AND_REST = re.compile(r"(.+?\.\w{2,5})(?:[\s,;]+(.*))?")
_SPLITS = re.compile("split|partition", re.IGNORECASE)


def read(tree: Tree, options: DataOptions) -> Reading | None:
    entries = tree.indexes(*_SUFFIXES)
    if not entries or not (tree.given or tree.examples):
        return None
    if tree.given:
        entries = with_other_parts(tree.path, ("val", "test"))
    texts = {entry: _lines(entry, tree) for entry in entries}
    paths = _paths_by_number(texts)
    tables, used, left_out = [], {}, {}
    for entry, (rows, encoding) in texts.items():
        if paths and len(rows) == len(paths) and all(cells[0] in paths for _, cells in rows):
            rows = [(n, [paths[cells[0]], *cells[1:]]) for n, cells in rows]
        elif not _names_examples(rows, entry, tree):
            continue
        if header_position(rows[:1], options) is not None and not names_file(rows[0][1][0]):
            tables.append((entry, table_with_header(entry, tree.locator, options)))
        elif rows[0][1][1:] == rows[0][1][:1]:
            used[entry.name] = "file numbers"
        elif (table := _table(entry, rows, encoding)).header[1:] or part_of(entry) or tree.given:
            tables.append((entry, table))
        else:
            left_out[entry.name] = "a list that gives neither labels nor a part"
    if not tables:
        return None
    reading = read_together(tables, tree, options, left_out, replaces=("signal-rows",))
    names = [entry.name for entry, _ in tables]
    layout = f"files listed in {', '.join(names[:3])}{' and others' if names[3:] else ''}"
    reading = replace(
        reading, dataset=replace(reading.dataset, layout=layout), used={**reading.used, **used}
    )
    return with_class_names(reading, tree)


def _lines(entry: FileEntry, tree: Tree) -> tuple[list[Row], str]:
    """No rows for a file that is unreadable, or that holds signals."""
    try:
        text, encoding = decode(read_bytes(entry.source), entry.name)
    except SortalError:
        return [], ""
    rows: list[Row] = []
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            cells = _cells(line.strip())
            if len(cells) > _MOST_WORDS or (not rows and _are_samples(cells)):
                return [], ""
            rows.append((number, cells))
    # Words before a file's name are part of its path, unless it is found without them.
    last = rows[-1][1][0] if rows else ""
    if " " in last and names_file(last) and not tree.locator.candidates(last, entry.parts[:-1]):
        rows = [
            (n, [cells[0].rpartition(" ")[2], *" ".join(cells[1:]).split()]) for n, cells in rows
        ]
    return rows, encoding


def _are_samples(cells: list[str]) -> bool:
    return len(cells) > 5 and all(map(is_number, cells)) and not set(cells[1:]) <= {"0", "1"}


def _cells(line: str) -> list[str]:
    """A path may hold spaces, and so may a label."""
    if "\t" in line:
        return [cell.strip() for cell in line.split("\t")]
    first, *others = re.split(r"[\s,;]+", line, maxsplit=1)
    rest = "".join(others)
    found = _PATH_AND_REST.fullmatch(line)
    if not names_file(first) and found and names_file(found[1]):
        is_numbered = first.isdecimal() and not found[2] and "/" not in first
        first, rest = (first, rest) if is_numbered else (found[1], found[2] or "")
    words = [word for word in re.split(r"[\s,;]+", rest) if word]
    return (
        [first, *words]
        if len(words) < 2 or all(map(is_number, words[2:] or words))
        else [first, rest]
    )


def _paths_by_number(texts: dict[FileEntry, tuple[list[Row], str]]) -> dict[str, str]:
    """CUB's images.txt numbers the files, and its other lists go by those numbers."""
    for rows, _ in texts.values():
        paths = {cells[0]: cells[-1] for _, cells in rows if len(cells) == 2}
        if len(paths) == len(rows) > 0 and all(
            n.isdecimal() and names_file(paths[n]) for n in paths
        ):
            return paths
    return {}


def _names_examples(rows: list[Row], entry: FileEntry, tree: Tree) -> bool:
    tried = [_path_first(cells) for _, cells in rows[:: len(rows) // _TRIED_LINES + 1]]
    names = {cells[0] for cells in tried}
    if all(map(is_number, names)):
        # The numbers in classes.txt, or in a signal, would fit any pictures that are numbered.
        are_ids = all(map(str.isdecimal, names)) and len(names) == len(tried)
        labels_repeat = 1 < len({tuple(cells[1:]) for _, cells in rows}) < len(rows)
        if not (are_ids and (part_of(entry) or labels_repeat)):
            return False
    found = sum(bool(tree.locator.candidates(name, entry.parts[:-1])) for name in names)
    if any(map(names_file, names)):
        return bool(found or tree.given)
    return found > max(len(names) / 2, 0 if part_of(entry) else 1)


def _path_first(cells: list[str]) -> list[str]:
    """Some lists end with the path; MXNet's start with a row number."""
    if names_file(cells[0]) or not names_file(cells[-1]):
        return cells
    return [cells[-1], *cells[(len(cells) > 2) : -1]]


def _table(entry: FileEntry, rows: list[Row], encoding: str) -> Table:
    rows = [(number, _path_first(cells)) for number, cells in rows]
    width = max(len(cells) for _, cells in rows)
    first = next((i for i, (_, cells) in enumerate(rows) if names_file(cells[0])), 0)
    if first and width > 2 and len(names := " ".join(rows[first - 1][1]).split()) == width - 1:
        return make_table(entry.name, ["path", *names], rows[first:], encoding)  # As CelebA's.
    rows = [(number, cells + [""] * (width - len(cells))) for number, cells in rows]
    values = {cells[1] for _, cells in rows} if width > 1 else set()
    header = ["path", "label", *(f"column {number}" for number in range(3, width + 1))][:width]
    if width > 3 and all(set(cells[1:]) <= {"0", "1"} for _, cells in rows):
        header = ["path", *map(str, range(width - 1))]
    elif re.search("box|landmark", entry.parts[-1].lower()) or values == {""}:
        header, rows = ["path"], [(number, cells[:1]) for number, cells in rows]
    elif values and all(map(names_file, values)):
        header[1] = "mask"
    elif len(values) > 1 and all(map(part_named, values)):
        header[1] = "split"
    elif values and values <= {"0", "1", "2"} and _is_split_list(entry):
        # CUB marks training with 1; CelebA counts the three parts from 0.
        parts = COUNTED_PARTS if "2" in values else {"0": "test", "1": "train"}
        header[1] = "split"
        rows = [(number, [cells[0], parts[cells[1]], *cells[2:]]) for number, cells in rows]
    return Table(entry.name, header, rows, encoding)


def _is_split_list(entry: FileEntry) -> bool:
    """train_test_split.txt is, and train_split.txt is the training part's list."""
    name = entry.parts[-1].lower()
    return bool(_SPLITS.search(name)) and ("partition" in name or not part_named(name))
