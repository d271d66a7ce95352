"""Labelled images or signals in; a classifier, an honest score and one model file out."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sortal.core.lazy import is_present, resolve
from sortal.version import __version__ as __version__

# These must be set before the libraries load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from sortal.core.api.auditing import audit as audit
    from sortal.core.api.explaining import explain as explain
    from sortal.core.api.inspecting import inspect as inspect
    from sortal.core.api.prediction import load as load
    from sortal.core.api.prediction import predict as predict
    from sortal.core.api.repeating import repeat as repeat
    from sortal.core.api.timing import bench as bench
    from sortal.core.api.training import demo as demo
    from sortal.core.api.training import evaluate as evaluate
    from sortal.core.api.training import methods as methods
    from sortal.core.api.training import train as train
    from sortal.core.data.sources import Recorded as Recorded
    from sortal.core.errors import SortalError as SortalError
    from sortal.core.model.model import Model as Model
    from sortal.domains.forensics.examining import forensics as forensics
    from sortal.domains.forensics.forging import forge as forge
    from sortal.domains.identity.biometrics import biometrics as biometrics
    from sortal.domains.identity.enrolling import enroll as enroll
    from sortal.domains.identity.enrolling import forget as forget
    from sortal.domains.identity.enrolling import identify as identify
    from sortal.domains.identity.enrolling import verify as verify
    from sortal.domains.identity.gallery import Gallery as Gallery
    from sortal.domains.labelling.opening import label as label
    from sortal.domains.studies.commands import compare as compare
    from sortal.domains.studies.commands import reproduce as reproduce
    from sortal.domains.studies.commands import tune as tune
    from sortal.web.serving import serve as serve

_HOMES = {
    "Gallery": "domains.identity.gallery",
    "Model": "core.model.model",
    "Recorded": "core.data.sources",
    "SortalError": "core.errors",
    "audit": "core.api.auditing",
    "bench": "core.api.timing",
    "biometrics": "domains.identity.biometrics",
    "compare": "domains.studies.commands",
    "demo": "core.api.training",
    "enroll": "domains.identity.enrolling",
    "evaluate": "core.api.training",
    "explain": "core.api.explaining",
    "forensics": "domains.forensics.examining",
    "forge": "domains.forensics.forging",
    "forget": "domains.identity.enrolling",
    "identify": "domains.identity.enrolling",
    "inspect": "core.api.inspecting",
    "label": "domains.labelling.opening",
    "load": "core.api.prediction",
    "methods": "core.api.training",
    "predict": "core.api.prediction",
    "repeat": "core.api.repeating",
    "reproduce": "domains.studies.commands",
    "serve": "web.serving",
    "train": "core.api.training",
    "tune": "domains.studies.commands",
    "verify": "domains.identity.enrolling",
}
__all__ = [name for name, home in _HOMES.items() if is_present(home)]


def __getattr__(name: str) -> Any:
    """Import on first use, so that predicting never waits for what training needs."""
    if name == "networks":
        return import_module("sortal.networks")
    if name not in _HOMES:
        raise AttributeError(f"module 'sortal' has no attribute {name!r}")
    return resolve(f"{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
