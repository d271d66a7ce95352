"""JSON files that are tables: an object on each line, a list of objects, or labels by name."""

import json
from typing import Any

from sortal.core.data.arrays import value_text
from sortal.core.data.listing import FileEntry
from sortal.core.data.sources import read_bytes
from sortal.core.data.tables import Table, decode
from sortal.core.errors import SortalError

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def json_table(entry: FileEntry) -> Table:
    text, encoding = decode(read_bytes(entry.source), entry.name)
    records = _whole(text, entry.name) if entry.suffix == ".json" else _lines(text, entry.name)
    if not records:
        raise SortalError(f"{entry.name} is empty.")
    header = list(dict.fromkeys(key for _, record in records for key in record))
    rows = [(n, [value_text(record.get(key)) for key in header]) for n, record in records]
    return Table(entry.name, header, rows, encoding)


def _lines(text: str, name: str) -> list[tuple[int, dict[str, Any]]]:
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                records.append((number, dict(json.loads(line))))
        except (ValueError, TypeError, RecursionError) as error:
            raise SortalError(f"{name}, line {number} is not a JSON object.") from error
    return records


def _whole(text: str, name: str) -> list[tuple[int, dict[str, Any]]]:
    """Anything nested more deeply is some tool's export, for a layout of its own."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SortalError(f"{name} is not valid JSON ({error}).") from error
    if isinstance(content, dict):
        content = [{"name": key, "label": label} for key, label in content.items()]
    if not isinstance(content, list) or not all(map(_is_flat, content)):
        raise SortalError(f"{name} is not a table.")
    return list(enumerate(content, 1))


def _is_flat(record: Any) -> bool:
    return isinstance(record, dict) and not any(
        isinstance(one, dict | list)
        for value in record.values()
        for one in (value if isinstance(value, list) else [value])
    )
