"""Rendering templates, in which users' text stays text."""

import base64
import math
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from sortal.core.errors import count
from sortal.version import __version__

_SHARED = "sortal.core.report"


def percent(share: float, digits: int = 1) -> str:
    return "–" if math.isnan(share) else f"{share:.{digits}%}"


def data_address(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(_SHARED)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, counted=count, number="{:,}".format)
    environment.globals["version"] = __version__
    return environment


def render(template: str, package: str = _SHARED, /, **values: Any) -> str:
    """A template in the package's templates/, which may extend the shared ones."""
    return _environment(package).get_template(template).render(**values)
