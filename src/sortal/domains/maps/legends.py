"""Names for a mask's values and colours: from --legend, or from a file beside the masks."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from sortal.core.data.dataset import Legend
from sortal.core.errors import SortalError

UNLABELLED = ("unlabelled", "unlabeled", "ignore", "void")
"""Names that are no class."""

_MARK = re.compile(r"\d{1,5}|#[0-9a-f]{6}")
_SEPARATORS = r"[\s,;:=()\[\]\"']"
_COLOUR = re.compile(
    rf"#[0-9a-fA-F]{{6}}\b|(?<!\w)\d{{1,3}}({_SEPARATORS}+\d{{1,3}}){{2}}(?!\w|{_SEPARATORS}+\d)"
)
_NUMBER = re.compile(rf"^\d{{1,5}}(?={_SEPARATORS})|(?<={_SEPARATORS})\d{{1,5}}$")
_NAME_KEY = re.compile("name|label|class|title|categor", re.IGNORECASE)
_MARK_KEYS = (
    re.compile("colou?r|rgb|palette", re.IGNORECASE),
    re.compile("id$|value|index", re.IGNORECASE),
)


def parse_legend(given: str | Mapping[str, int | str]) -> Legend:
    """A class may be named twice, to join two marks."""
    if isinstance(given, str):
        pairs = [item.rpartition("=")[::2] for item in given.split(",")]
    else:
        pairs = [(str(name), _as_mark(mark) or str(mark)) for name, mark in given.items()]
    legend = tuple((name.strip(), mark.strip().lower()) for name, mark in pairs)
    named: dict[str, str] = {}
    for name, mark in legend:
        if not name or not _MARK.fullmatch(mark):
            raise SortalError(
                f"--legend has {f'{name}={mark}'.lstrip('=')!r}. Give each class a value or a "
                "colour, as in soil=0,weed=1 or soil=#000000,weed=#ff0000."
            )
        if named.setdefault(mark, name) != name:
            raise SortalError(f"--legend gives {mark} to both {named[mark]!r} and {name!r}.")
    return legend


def legend_in(text: str) -> Legend:
    """What a file of class names says. Empty if it is no such file."""
    try:
        pairs = list(_in_json(json.loads(text)))
    except (ValueError, RecursionError):
        pairs = _in_lines([line.strip() for line in text.splitlines() if line.strip()])
    is_clear = len({mark for _, mark in pairs}) == len(pairs) > 1
    return tuple(pairs) if is_clear and all(name for name, _ in pairs) else ()


def _as_mark(value: Any) -> str | None:
    if isinstance(value, list | tuple) and len(value) in (3, 4):
        with suppress(TypeError, ValueError):
            return "#" + bytes(value[:3]).hex()
    return text if _MARK.fullmatch(text := str(value).lower()) else None


def _in_json(content: Any) -> Iterator[tuple[str, str]]:
    if isinstance(content, list):
        for place, item in enumerate(content):
            if isinstance(item, dict):
                name = _first(item, _NAME_KEY, str)
                marks = (_as_mark(_first(item, key, object)) for key in _MARK_KEYS)
                yield name or "", next(filter(None, marks), str(place))
            elif isinstance(item, str):
                yield item, str(place)
    elif isinstance(content, dict):
        if all(map(_as_mark, content.values())):
            yield from ((name, _as_mark(mark) or "") for name, mark in content.items())
        elif all(_as_mark(key) and isinstance(name, str) for key, name in content.items()):
            yield from ((name, mark.lower()) for mark, name in content.items())
        elif names := _first(content, _NAME_KEY, list | dict):
            colours = _first(content, _MARK_KEYS[0], list) or ()
            pairs = list(_in_json(names))
            marks = (_as_mark(colour) for colour in colours)
            yield from ((name, next(marks, None) or mark) for name, mark in pairs)


def _first(content: dict[str, Any], key: re.Pattern[str], kind: Any) -> Any:
    return next((v for k, v in content.items() if key.search(k) and isinstance(v, kind)), None)


def _in_lines(lines: list[str]) -> list[tuple[str, str]]:
    """Each line has a name with a colour, or with a number; or else each is a name alone."""
    lines = [line for line in lines if not line.startswith("# ")]
    for form in (_COLOUR, _NUMBER):
        found = [form.search(line) for line in lines]
        if len(found) > 1 and all(found[1:]):  # The first may be a header.
            return [_named(one) for one in found if one]
    return [(line, str(place)) for place, line in enumerate(lines)]


def _named(found: re.Match[str]) -> tuple[str, str]:
    rest = f"{found.string[: found.start()]} {found.string[found.end() :]}"
    name = re.sub(rf"^(\d+{_SEPARATORS}+|{_SEPARATORS}+)+|{_SEPARATORS}+$", "", rest)
    numbers = [int(number) for number in re.findall(r"\d+", found[0])]
    return name, _as_mark(found[0]) or _as_mark(numbers) or ""
