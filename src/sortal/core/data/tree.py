"""The files that the user gave, sorted into the kinds that layouts look for."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from sortal.core.data.archives import is_archive
from sortal.core.data.listing import FileEntry, is_picture, list_files, walk_folder
from sortal.core.data.locating import Locator
from sortal.core.data.masks import part_masks
from sortal.core.data.pictures import PICTURE_SUFFIXES
from sortal.core.data.recordings.opening import RECORDING_READERS
from sortal.core.data.repeats import repeated_files
from sortal.core.data.signal_tables import SIGNAL_SUFFIXES
from sortal.core.data.tables import TABLE_SUFFIXES
from sortal.core.files import display_name

LABELS_FILE = "sortal-labels.csv"
RECORD_READERS = {".hea": "domains.ecg.record_reader:cut_records"}
"""By suffix, what cuts such files into examples."""
RECORD_JOINERS = {".hea": "domains.ecg.segments:whole_records"}
"""By suffix, what finds the files that make up one record."""

_DOCUMENT = re.compile(
    r"(read_?me|licen[cs]e|copying|citation|changelog|sha\d+|md5|checksum|notes|requirements)"
    r"|.*\.(md|rst|pdf|docx?|html?|bib|cff|py|ipynb|sh|url|log)$",
    re.IGNORECASE,
)
_TEXT_SUFFIXES = {*SIGNAL_SUFFIXES, ".json", ".jsonl", ".xml", ".yaml", ".yml", ".parquet"}
_INDEX = re.compile(r"\D*(label|meta|index|reference|annotation|list)\D*", re.IGNORECASE)
_MOST_TABLES_IN_A_FOLDER = 40


class Tree:
    """A folder or an archive; or one file, whose folder is listed only if a layout asks."""

    def __init__(self, path: Path, kind: str | None = None) -> None:
        self.path, self._kind = path, kind
        is_whole = path.is_dir() or is_archive(path)
        self.title = display_name(path.resolve().name if is_whole else path.name)
        self.given = None if is_whole else FileEntry((self.title,), path)
        """The file that was given as DATA, if it is no folder or archive."""
        self.folder = path.parent if self.given else path if path.is_dir() else None
        """Where names start from. None in an archive."""

    @cached_property
    def everything(self) -> list[FileEntry]:
        """What the account must cover: with litter, and only the file if one was given."""
        if self.given:
            return [self.given]
        entries = list_files(self.path, with_litter=True)
        # license_plate_1.txt may hold the boxes of license_plate_1.jpg.
        stems = {e.parts[-1].rpartition(".")[0] for e in entries if e.suffix in PICTURE_SUFFIXES}
        return [replace(e, is_litter=True) if _is_document(e, stems) else e for e in entries]

    @cached_property
    def repeats(self) -> dict[str, str]:
        """The files of a download that holds itself again, each with the reason to leave it out."""
        return repeated_files([entry for entry in self.everything if not entry.is_litter])

    @cached_property
    def files(self) -> list[FileEntry]:
        """All but litter and repeats. With a given file, all that lies in its folder."""
        if self.given:
            return list(walk_folder(self.path.parent))
        return [e for e in self.everything if not e.is_litter and e.name not in self.repeats]

    @cached_property
    def by_name(self) -> dict[str, FileEntry]:
        return {entry.name: entry for entry in self.files}

    def with_suffix(self, *suffixes: str) -> list[FileEntry]:
        """Where a layout starts to look: the given file if it fits, or else all such files."""
        entries = [self.given] if self.given else self.files
        return [entry for entry in entries if entry.suffix in suffixes]

    def indexes(self, *suffixes: str) -> list[FileEntry]:
        """As `with_suffix`, less files that come one per example, and Sortal's own labels."""
        entries = self.with_suffix(*suffixes)
        if self.given:
            return entries
        examples = {entry.name for entry in self.examples}
        entries = [e for e in entries if e.name not in examples and e.name != LABELS_FILE]
        beside = Counter(entry.parts[:-1] for entry in entries)
        return [entry for entry in entries if beside[entry.parts[:-1]] <= _MOST_TABLES_IN_A_FOLDER]

    @cached_property
    def all_pictures(self) -> list[FileEntry]:
        """Pictures and masks."""
        if self._kind == "signal":
            return []
        return [e for e in self.files if e.suffix not in _TEXT_SUFFIXES and is_picture(e)]

    @cached_property
    def _pictures_and_masks(self) -> tuple[list[FileEntry], list[FileEntry]]:
        return part_masks(self.all_pictures)

    @property
    def pictures(self) -> list[FileEntry]:
        return self._pictures_and_masks[0]

    @property
    def masks(self) -> list[FileEntry]:
        return self._pictures_and_masks[1]

    @cached_property
    def examples(self) -> list[FileEntry]:
        """The files that hold an example each: records, or else pictures, or else signals."""
        if records := self.with_suffix(*RECORD_READERS):
            return records
        if self.given:
            return []
        recordings = self.with_suffix(*RECORDING_READERS)
        if self._kind != "picture" and len(recordings) > len(self.pictures):
            return recordings
        texts = [e for e in self.with_suffix(*SIGNAL_SUFFIXES) if e.name != LABELS_FILE]
        tables = sum(entry.suffix in TABLE_SUFFIXES for entry in texts)
        # A few plots may lie among signals, and a few tables among pictures.
        if self._kind == "picture" or (self.pictures and len(self.pictures) >= tables / 2):
            return self.pictures
        return _signal_files(texts)

    @cached_property
    def locator(self) -> Locator:
        """Finds the files that a table or a list names."""
        return Locator(self.folder, self._nameable, is_listed=self.given is None)

    def _nameable(self) -> list[FileEntry]:
        suffixes = (*RECORD_READERS, *RECORDING_READERS, *SIGNAL_SUFFIXES)
        others = [e for e in self.files if e.suffix in suffixes]
        if self.given:
            others = [e for e in others if e.suffix != ".txt" or not self.all_pictures]
            return [*self.all_pictures, *others]
        return list({e.name: e for e in (*self.all_pictures, *self.examples)}.values())


def _is_document(entry: FileEntry, picture_stems: set[str]) -> bool:
    name = entry.parts[-1]
    if not _DOCUMENT.match(name) or entry.suffix in (*TABLE_SUFFIXES, ".json"):
        return False
    return name.rpartition(".")[0] not in picture_stems and not is_picture(entry)


def _signal_files(texts: list[FileEntry]) -> list[FileEntry]:
    """Those that lie below the top, where tables and remarks do; in a flat folder, the usual."""
    top = min((len(entry.parts) for entry in texts), default=0)
    if below := [entry for entry in texts if len(entry.parts) > top]:
        return below
    by_suffix = defaultdict(list)
    for entry in texts:
        by_suffix[entry.suffix].append(entry)
    if len({entry.parts[:-1] for entry in texts}) > 1:
        return texts
    usual = max(by_suffix.values(), key=len, default=[])
    signals = [entry for entry in usual if not _INDEX.fullmatch(entry.parts[-1])]
    return signals if len(signals) > len(usual) / 2 else usual
