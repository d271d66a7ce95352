"""Labelled images or signals in; a classifier, an honest score and one model file out."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sortal.version import __version__ as __version__

# These must be set before the libraries load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from sortal.api.auditing import audit
    from sortal.api.prediction import load, predict
    from sortal.api.training import demo, evaluate, methods, train
    from sortal.errors import SortalError
    from sortal.model.model import Model

__all__ = [
    "Model",
    "SortalError",
    "audit",
    "demo",
    "evaluate",
    "load",
    "methods",
    "predict",
    "train",
]

_HOMES = {
    "Model": "model.model",
    "SortalError": "errors",
    "audit": "api.auditing",
    "demo": "api.training",
    "evaluate": "api.training",
    "load": "api.prediction",
    "methods": "api.training",
    "predict": "api.prediction",
    "train": "api.training",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that predicting never waits for what training needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'sortal' has no attribute {name!r}")
    return getattr(import_module(f"sortal.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
