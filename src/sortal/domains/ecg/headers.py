"""What a WFDB header says of its files and in its comments. Loading wfdb would take a second."""

from dataclasses import dataclass

from sortal.core.data.sources import FileSource, read_bytes
from sortal.core.errors import UnreadableError

HEADER_SUFFIX = ".hea"
GAP = "~"
"""In place of a segment or a signal file, where nothing was recorded."""


@dataclass(frozen=True)
class Outline:
    segments: tuple[str, ...]
    """The names of the records that this one is joined from."""
    signal_files: tuple[str, ...]
    comments: dict[str, str]
    """From lines such as '#Age: 85'."""


def outline_of(source: FileSource) -> Outline:
    """Empty for a header that cannot be read; opening its record gives the cause."""
    try:
        text = read_bytes(source).decode("utf-8-sig", "replace")
    except UnreadableError:
        text = ""
    firsts, comments = [], {}
    for line in filter(None, map(str.strip, text.splitlines())):
        if not line.startswith("#"):
            firsts.append(line.split()[0])
        elif ":" in line:
            key, _, value = line[1:].partition(":")
            comments[key.strip()] = value.strip()
    named = tuple(dict.fromkeys(name for name in firsts[1:] if name != GAP))
    is_joined = bool(firsts) and "/" in firsts[0]
    return Outline(named, (), comments) if is_joined else Outline((), named, comments)
