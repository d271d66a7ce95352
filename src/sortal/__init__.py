"""Labelled images or signals in; a classifier, an honest score and one model file out."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sortal.version import __version__ as __version__

# These must be set before the libraries load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from sortal.api.auditing import audit as audit
    from sortal.api.biometrics import biometrics as biometrics
    from sortal.api.examining import forensics as forensics
    from sortal.api.explaining import explain as explain
    from sortal.api.forging import forge as forge
    from sortal.api.galleries import enroll as enroll
    from sortal.api.galleries import forget as forget
    from sortal.api.galleries import identify as identify
    from sortal.api.galleries import verify as verify
    from sortal.api.prediction import load as load
    from sortal.api.prediction import predict as predict
    from sortal.api.repeating import repeat as repeat
    from sortal.api.studies import compare as compare
    from sortal.api.studies import reproduce as reproduce
    from sortal.api.studies import tune as tune
    from sortal.api.timing import bench as bench
    from sortal.api.training import demo as demo
    from sortal.api.training import evaluate as evaluate
    from sortal.api.training import methods as methods
    from sortal.api.training import train as train
    from sortal.data.sources import Recorded as Recorded
    from sortal.errors import SortalError as SortalError
    from sortal.identity.gallery import Gallery as Gallery
    from sortal.model.model import Model as Model
    from sortal.server.labelling import label as label
    from sortal.server.predicting import serve as serve

_HOMES = {
    "Gallery": "identity.gallery",
    "Model": "model.model",
    "Recorded": "data.sources",
    "SortalError": "errors",
    "audit": "api.auditing",
    "bench": "api.timing",
    "biometrics": "api.biometrics",
    "compare": "api.studies",
    "demo": "api.training",
    "enroll": "api.galleries",
    "evaluate": "api.training",
    "explain": "api.explaining",
    "forensics": "api.examining",
    "forge": "api.forging",
    "forget": "api.galleries",
    "identify": "api.galleries",
    "label": "server.labelling",
    "load": "api.prediction",
    "methods": "api.training",
    "predict": "api.prediction",
    "repeat": "api.repeating",
    "reproduce": "api.studies",
    "serve": "server.predicting",
    "train": "api.training",
    "tune": "api.studies",
    "verify": "api.galleries",
}
_IN_EXTRAS = ("forensics", "forge", "label", "serve")
__all__ = [name for name in _HOMES if name not in _IN_EXTRAS]


def __getattr__(name: str) -> Any:
    """Import on first use, so that predicting never waits for what training needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'sortal' has no attribute {name!r}")
    return getattr(import_module(f"sortal.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
