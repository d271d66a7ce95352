"""How the core reaches a domain: its tables hold places, which are imported only when needed."""

from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from sortal.core.errors import SortalError


def is_present(place: str) -> bool:
    """False for a place in a domain whose folder has been deleted."""
    return find_spec(".".join(["sortal", *place.partition(":")[0].split(".")[:2]])) is not None


def resolve(place: str) -> Any:
    """The object at a place such as 'domains.ecg.specs:BeatsSpec'."""
    if not is_present(place):
        raise SortalError(f"This copy of Sortal lacks its {place.split('.')[1]} folder.")
    return resolve_name(f"sortal.{place}")
