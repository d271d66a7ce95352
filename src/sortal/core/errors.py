"""The errors that users see: each message gives a cause and a remedy."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import islice

TOO_LARGE = "larger than the limit of"
"""How the cause begins for an input that is refused for its size."""


class SortalError(Exception):
    """A refusal. The command prints its message and exits with status 2."""


class UnreadableError(SortalError):
    """One input cannot be used; the others go on. The message is the cause alone."""


class OutOfTime(Exception):
    """Work was broken off, because it would not end within its budget."""


def some(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted, for a message."""
    texts = map(str, islice(values, most + 1))
    shown = [repr(text if len(text) <= 60 else f"{text[:25]}...{text[-32:]}") for text in texts]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def listed(words: Sequence[str]) -> str:
    """'a', 'a and b', 'a, b and c'."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun: '1 class', '1,200 classes'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around imports that only an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SortalError(
            f"{purpose} needs the {extra} extra ({error.name} is missing). "
            f'In Sortal\'s source folder, run: pip install ".[{extra}]"'
        ) from error


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse now if a module that is imported only later is missing."""
    with needing_extra(extra, purpose):
        for module in modules:
            if find_spec(module) is None:
                raise ModuleNotFoundError(name=module)
