"""Putting each file into the account: used, litter, or left out with the reason."""

import glob
import posixpath
import shlex
import unicodedata
from collections import Counter
from pathlib import Path

from sortal.core.data.account import Account
from sortal.core.data.archives import ARCHIVE_SUFFIXES
from sortal.core.data.dataset import Dataset
from sortal.core.data.joining import part_of
from sortal.core.data.labels import part_named
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.patterns import suggest_pattern
from sortal.core.data.pictures import UNSUPPORTED_SUFFIXES
from sortal.core.data.recordings.recording import Recording
from sortal.core.data.sources import Unavailable, ZipMember
from sortal.core.data.tables import TABLE_SUFFIXES
from sortal.core.data.tree import RECORD_READERS, Tree
from sortal.core.errors import SortalError, count, listed, some
from sortal.core.files import display_name

_NOT_READ = {
    "sound in this format is not supported; save it as WAV or FLAC": ".m4a .aac .wma .amr",
    "BDF and GDF recordings are not supported; export them as EDF": ".bdf .gdf",
    "files of this kind are not supported; save their arrays in an .npz file, or labels as CSV": (
        ".npy .mat .h5 .hdf5 .pkl .pickle .pt .tfrecord .tfrec .arrow"
    ),
    "an archive inside DATA is not opened; unpack it, or give it as DATA": " ".join(
        (*ARCHIVE_SUFFIXES, ".gz", ".bz2", ".xz")
    ),
    "archives of this kind are not supported; unpack it": ".rar .7z .zst",
    "Parquet that holds no pictures and names none, or the parquet extra is missing": ".parquet",
    "it is in no form that Sortal reads, or names no file that lies beside it": ".json",
    "it names none of the examples": " ".join((*TABLE_SUFFIXES, ".jsonl")),
}
_REASONS = {suffix: reason for reason, all_ in _NOT_READ.items() for suffix in all_.split()}
_UNKNOWN = "no part of this layout"


def account_for(tree: Tree, layout: str, reading: Reading, dataset: Dataset) -> Account:
    """`dataset` is the reading's, once signals are loaded and masks are matched."""
    used, left_out = dict(reading.used), {**reading.left_out, **tree.repeats}
    failed = {}
    for one in dataset.examples:
        name = one.place.file or one.name
        if isinstance(one.source, Unavailable):
            failed[name] = one.source.cause
        elif (
            isinstance(one.source, Path | ZipMember | Recording) or not tree.given or dataset.tables
        ):
            if kind := UNSUPPORTED_SUFFIXES.get(posixpath.splitext(name)[1].lower()):
                failed[name] = f"{kind} files are not supported"
            else:
                used[name] = "example"
    left_out |= failed
    names = [entry.name for entry in tree.everything]
    if tree.given:  # The files that it names lie around it.
        names += [*reading.used, *reading.left_out]
        names += [
            one.place.file or one.name
            for one in reading.dataset.examples
            if isinstance(one.source, Path)
        ]
        beside = _left_beside(tree, reading)
        names, left_out = [*names, *beside], beside | left_out
    else:
        _explain_the_rest(tree, reading, dataset, used, left_out)

    litter = {entry.name for entry in tree.everything if entry.is_litter} - used.keys()
    return Account(
        layout,
        {name: used[name] for name in names if name in used},
        tuple(name for name in dict.fromkeys(names) if name in litter),
        {n: left_out.get(n, _UNKNOWN) for n in names if n not in used and n not in litter},
        "" if dataset.classes[1:] else _advice(tree, dataset, used),
    )


def _left_beside(tree: Tree, reading: Reading) -> dict[str, str]:
    """For a given file: the other parts' tables, and pictures among those that it names."""
    assert tree.given is not None
    left_out = {}
    if part_of(tree.given):
        for path in sorted(tree.path.parent.glob(f"*{glob.escape(tree.path.suffix)}")):
            if part_named(path.stem):
                left_out[display_name(path.name)] = "another part; to use it, give the folder"
    files = [one for one in reading.dataset.examples if isinstance(one.source, Path)]
    folders = {posixpath.dirname(one.name): one.source for one in files}
    named = {one.name.casefold() for one in files}
    for folder, source in folders.items():
        assert isinstance(source, Path)
        for path in sorted(source.parent.glob(f"[!.]*{glob.escape(source.suffix)}")):
            name = posixpath.join(folder, unicodedata.normalize("NFC", display_name(path.name)))
            if name.casefold() not in named:
                left_out[name] = reading.unnamed
    return left_out


def _advice(tree: Tree, dataset: Dataset, used: dict[str, str]) -> str:
    """What was found in place of classes."""
    told = []
    if masks := sum(one.mask is not None for one in dataset.examples):
        told.append(f"It has {count(masks, 'mask')}, which mark pixels and give no class.")
    stems = {posixpath.basename(name).partition(".")[0] for name in dataset.names}
    beside = [
        entry.name
        for entry in tree.with_suffix(".txt", ".json", ".xml")
        if entry.name not in used and entry.parts[-1].partition(".")[0] in stems
    ]
    if dataset.kind == "picture" and 2 * len(beside) > len(stems):
        told.append(
            f"Files such as {beside[0]} may hold labels, in a form that Sortal does not read. "
            "Export them as COCO, YOLO or Pascal VOC."
        )
    learnt = [one.name for one in dataset.examples if one.part != "test"]  # It may be unlabelled.
    are_files = dataset.kind == "picture" or dataset.holds_records
    if are_files and (found := suggest_pattern(learnt)):
        pattern, classes = found
        data = shlex.quote(display_name(tree.path))
        told.append(
            f"If the file names start with the class ({some(classes, 3)}), run:\n"
            f"  sortal train {data} --pattern {shlex.quote(pattern)} --out RUN"
        )
    return " ".join(told)


def _explain_the_rest(
    tree: Tree, reading: Reading, dataset: Dataset, used: dict[str, str], left_out: dict[str, str]
) -> None:
    marked = {one.mask for one in dataset.examples if isinstance(one.mask, Path | ZipMember)}
    records = {
        name.rpartition(".")[0] for name in used if "." + name.rpartition(".")[2] in RECORD_READERS
    }
    masks, examples = ({entry.name for entry in kind} for kind in (tree.masks, tree.examples))
    pictures = {entry.name for entry in tree.pictures}
    for entry in tree.files:
        name = entry.name
        if name in used or name in left_out:
            continue
        if marked and entry.source in marked:
            used[name] = "mask"
        elif name.rpartition(".")[0] in records and name not in pictures:
            used[name] = "part of a record"
        elif name in masks:
            left_out[name] = "a second mask, or one that fits no single picture in use"
        elif name in examples:
            left_out[name] = reading.unnamed
        elif name in pictures:
            left_out[name] = "a picture among signals"
        else:
            left_out[name] = _REASONS.get(entry.suffix, _UNKNOWN)


def nothing_to_read(tree: Tree) -> SortalError:
    """The refusal for data that no layout fits. It says what is there."""
    entries: list[FileEntry] = [tree.given] if tree.given else tree.files
    suffixes = Counter(entry.suffix for entry in entries)
    shown = display_name(tree.path)
    if not entries:
        litter = len(tree.everything)
        held = f"holds only {count(litter, 'hidden file or document', 'hidden files or documents')}"
        return SortalError(f"{shown} {held if litter else 'is empty'}: no pictures or signals.")
    reason = next(
        (_REASONS[suffix] for suffix, _ in suffixes.most_common() if suffix in _REASONS), ""
    )
    remedy = (
        f"{reason[0].upper()}{reason[1:]}."
        if reason and (tree.given or not reason.startswith("it "))
        else "Give a folder or an archive of pictures or signals, a table, or an .npz file."
    )
    if tree.given:
        return SortalError(f"Cannot use {shown} as data. {remedy}")
    found = [count(n, f"{suffix or 'other'} file") for suffix, n in suffixes.most_common(3)]
    return SortalError(
        f"{shown} has no pictures or signals that Sortal reads. It holds {listed(found)}, such as "
        f"{entries[0].name}. {remedy}"
    )
