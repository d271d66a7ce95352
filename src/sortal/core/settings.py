"""Changing a method's settings from text or Python values, with a check of each."""

import dataclasses
import difflib
import math
import types
import typing
from collections.abc import Iterator, Mapping
from dataclasses import Field, fields, replace
from typing import Any, Literal, TypeVar

from sortal.core.errors import SortalError

Settings = TypeVar("Settings", bound=Any)

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def setting(default: Any, about: str, **limits: Any) -> Any:
    """A field of a method that --set reaches. `limits` may hold `least`, `most` and `filled`."""
    return dataclasses.field(default=default, metadata={"about": about, **limits})


def with_settings(defaults: Settings, given: Mapping[str, Any]) -> Settings:
    known = {field.name: field for field in fields(defaults) if "about" in field.metadata}
    hints = typing.get_type_hints(type(defaults))
    changes = {}
    for typed_name, value in given.items():
        name = typed_name.replace("-", "_")
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            remedy = f"Did you mean {close[0]}?" if close else f"It has {', '.join(known)}."
            raise SortalError(f"This method has no setting {typed_name!r}. {remedy}")
        try:
            changes[name] = _convert(value, hints[name], known[name])
        except (ValueError, TypeError, KeyError) as error:
            allowed = describe_type(hints[name], known[name])
            raise SortalError(f"Setting {name} is {value!r}; it must be {allowed}.") from error
    return replace(defaults, **changes)


def _convert(value: Any, hint: Any, field: Field[Any]) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        is_unset = value is None or str(value).lower() in ("none", "auto")
        return None if is_unset else _convert(value, arguments[0], field)
    if origin is tuple:
        items = (
            value if isinstance(value, list | tuple) else str(value).replace("+", ",").split(",")
        )
        items = [item for item in items if str(item).lower() not in ("", "none")]
        if field.metadata.get("filled") and not items:
            raise ValueError(value)
        return tuple(_convert(item, arguments[0], field) for item in items)
    if origin is Literal:
        return {str(choice): choice for choice in arguments}[str(value)]
    if hint is bool:
        return _TRUTH[str(value).lower()]
    converted = hint(str(value))
    least, most = field.metadata.get("least", 0), field.metadata.get("most", 1e12)
    if hint in (int, float) and not (math.isfinite(converted) and least <= converted <= most):
        raise ValueError(value)
    return converted


def describe_type(hint: Any, field: Field[Any]) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return describe_type(arguments[0], field)
    if origin is tuple:
        return f"a comma-separated list, each {describe_type(arguments[0], field)}"
    if origin is Literal:
        return "one of " + ", ".join(map(str, arguments))
    if hint not in (int, float):
        return "true or false" if hint is bool else "text"
    upper = f" to {field.metadata['most']}" if "most" in field.metadata else ""
    noun = "whole number" if hint is int else "number"
    return f"a {noun} from {field.metadata.get('least', 0)}{upper}"


def describe_settings(method: Any) -> Iterator[tuple[str, str, str]]:
    """Each setting's name, its value as --set takes it, and what it means."""
    hints = typing.get_type_hints(type(method))
    for field in fields(method):
        if "about" in field.metadata:
            allowed = describe_type(hints[field.name], field)
            about = [field.metadata["about"], allowed if "one of" in allowed else ""]
            yield field.name, as_typed(getattr(method, field.name)), "; ".join(filter(None, about))


def as_typed(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(as_typed, value)) or "none"
    return (
        f"{value:.4g}"
        if isinstance(value, float)
        else str(value).lower()
        if value in (None, True, False)
        else str(value)
    )


def settings_of(method: Any) -> dict[str, Any]:
    return {f.name: getattr(method, f.name) for f in fields(method) if "about" in f.metadata}
