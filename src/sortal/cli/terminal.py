"""Printing text that may hold users' names."""

import json
import logging
import re
import sys
from typing import Any

from sortal.core.files import csv_text


def printable(text: str) -> str:
    """Spell out control characters, with which a file's name could steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def show(result: object) -> None:
    print(printable(str(result)))


def show_rows(rows: list[dict[str, Any]], as_json: bool = False) -> int:
    """Print CSV or JSON, and give the exit status: 1 if a row has an error."""
    sys.stdout.write(
        json.dumps(rows, ensure_ascii=False, indent=1) + "\n" if as_json else csv_text(rows)
    )
    return int(any(row["error"] for row in rows))


class PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))
