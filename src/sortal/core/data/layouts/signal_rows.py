"""A table with a signal in each row, or one such table for each part."""

from sortal.core.data.joining import part_of, with_other_parts
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.signal_tables import (
    PEEK_ROWS,
    SIGNAL_SUFFIXES,
    holds_signals,
    read_signal_tables,
    tables_by_part,
)
from sortal.core.data.texts import peek_rows
from sortal.core.data.tree import LABELS_FILE, Tree
from sortal.core.errors import SortalError

_MOST_FILES = 11
"""More are a signal each, whatever their names."""


def read(tree: Tree, options: DataOptions) -> Reading | None:
    texts = [entry for entry in tree.with_suffix(*SIGNAL_SUFFIXES) if entry.name != LABELS_FILE]
    if not texts or options.kind == "picture" or options.path_column:
        return None
    if tree.given:
        entries = with_other_parts(tree.path, ("test",))
    elif len(texts) > _MOST_FILES or (tree.examples and tree.examples[0] not in texts):
        return None
    else:
        entries = tables_by_part(texts) or (texts if len(texts) == 1 else [])
    if not entries or not (options.layout or _holds_signals(entries[0])):
        return None
    stems = {entry.name.rpartition(".")[0] for entry in entries}
    others = [e for e in texts if e.name.rpartition(".")[0] not in stems]
    if not tree.given and (another := [e for e in others if part_of(e) == "train"]):
        raise SortalError(
            f"{tree.title} holds several sets of signals, such as {entries[0].name} and "
            f"{another[0].name}. Give one of these files as DATA."
        )
    return Reading(
        read_signal_tables(entries, tree.title, options),
        {entry.name: "examples" for entry in entries},
        unnamed="the signals are read from " + " and ".join(entry.name for entry in entries),
        replaces=("folders",),
    )


def _holds_signals(entry: FileEntry) -> bool:
    if entry.suffix == ".ts":
        return True
    return holds_signals(peek_rows(entry.source, entry.name, PEEK_ROWS))
