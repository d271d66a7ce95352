"""Printing text that may hold users' names."""

import logging
import re


def printable(text: str) -> str:
    """Spell out control characters, with which a file's name could steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def show(result: object) -> None:
    print(printable(str(result)))


class PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))
