"""Every method, by name."""

from collections.abc import Mapping
from typing import Any

from sortal.data.dataset import Kind
from sortal.errors import SortalError
from sortal.learners.base import Method
from sortal.learners.kernels import Kernels
from sortal.learners.probe import Probe
from sortal.learners.settings import with_settings

METHODS: dict[str, Method] = {
    "probe": Probe(),
    "kernels": Kernels(),
}
DEFAULT_METHODS: dict[Kind, str] = {"picture": "probe", "signal": "kernels"}


def choose_method(given: Any, settings: Mapping[str, Any], kind: Kind) -> tuple[str, Method]:
    """A method's name and checked settings."""
    name = given or DEFAULT_METHODS[kind]
    if name not in METHODS:
        raise SortalError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    if kind not in METHODS[name].kinds:
        suitable = ", ".join(other for other, one in METHODS.items() if kind in one.kinds)
        raise SortalError(f"Method {name} does not take {kind}s. Choose from {suitable}.")
    return name, with_settings(METHODS[name], settings)
