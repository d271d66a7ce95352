"""Every method, by name."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sortal.core.data.dataset import Dataset, Kind
from sortal.core.errors import SortalError
from sortal.core.lazy import is_present, resolve
from sortal.core.methods import papers, small_cnns
from sortal.core.methods.base import Method
from sortal.core.methods.spectrogram import suits_spectrogram
from sortal.core.settings import settings_of, with_settings


class MethodEntry(NamedTuple):
    place: str
    paper: papers.Paper
    about: str

    @property
    def method(self) -> Method:
        method: Method = resolve(self.place)
        return method


_ENTRIES = {
    "probe": MethodEntry(
        "core.methods.probe:PROBE", papers.DINOV2, "frozen pretrained features and a linear head"
    ),
    "kernels": MethodEntry(
        "core.methods.kernels:KERNELS",
        papers.MINIROCKET,
        "fixed convolution kernels and a linear head",
    ),
    "spectrogram": MethodEntry(
        "core.methods.spectrogram:SPECTROGRAM",
        papers.DINOV2,
        "a spectrogram's statistics and frozen pretrained features, and a linear head",
    ),
    "auto": MethodEntry(
        "core.methods.auto:AUTO",
        papers.DINOV2,
        "for sound and long signals: spectrogram, kernels or both, by cross-validation",
    ),
    "beat-trees": MethodEntry(
        "domains.ecg.beat_method:BEAT_TREES",
        papers.BOOSTING,
        "boosted trees on a heartbeat's rhythm and shape",
    ),
    "best": MethodEntry(
        "core.methods.best:BEST",
        papers.DINOV2,
        "--effort best: the default, blended with costlier features",
    ),
    "finetune": MethodEntry(
        "core.methods.finetune:FINETUNE", papers.DINOV2, "a pretrained backbone, trained further"
    ),
    "traces": MethodEntry(
        "domains.forensics.traces_method:TRACES",
        papers.MANIPULATION,
        "constrained convolution and forensic cues, at full resolution",
    ),
    "bayar-resnet": MethodEntry(
        "domains.forensics.paper_methods:BAYAR_RESNET",
        papers.MANIPULATION,
        "constrained convolution with attention, beside a frozen ResNet-50",
    ),
    "bayar-efficientnet": MethodEntry(
        "domains.forensics.paper_methods:BAYAR_EFFICIENTNET",
        papers.MANIPULATION,
        "constrained convolution with attention, beside a frozen EfficientNet-B0",
    ),
    "bayar": MethodEntry(
        "domains.forensics.paper_methods:BAYAR",
        papers.MANIPULATION,
        "constrained convolution with attention, alone",
    ),
    "ela-efficientnet": MethodEntry(
        "domains.forensics.paper_methods:ELA_EFFICIENTNET",
        papers.MANIPULATION,
        "error levels into a frozen EfficientNet-B0",
    ),
    "hybrid": MethodEntry(
        "core.methods.hybrid:HYBRID", papers.AGGREGATION, "aggregated vectors of frozen backbones"
    ),
    "alexnet": MethodEntry(
        "core.methods.small_cnns:ALEXNET", papers.AGGREGATION, "AlexNet, trained from scratch"
    ),
    "small-cnn": MethodEntry(
        "core.methods.small_cnns:SMALL_CNN", papers.AGGREGATION, "a three-block CNN"
    ),
    "dropout-cnn": MethodEntry(
        "core.methods.small_cnns:DROPOUT_CNN", papers.DROPOUT, "a small CNN with dropout and ELU"
    ),
    "pooling-cnn": MethodEntry(
        "core.methods.small_cnns:POOLING_CNN",
        papers.POOLING,
        "a small CNN with half-Gaussian or other pooling",
    ),
    "del": MethodEntry(
        "core.methods.small_cnns:DEL", papers.EARPRINT, "the deep earprint learning network"
    ),
}
METHODS = {name: entry for name, entry in _ENTRIES.items() if is_present(entry.place)}
DEFAULT_METHODS: dict[Kind, str] = {"picture": "probe", "signal": "kernels"}
READERS_METHODS = {"beats": "beat-trees"}
"""By reader, the default for examples that are cut in a way of their own."""


def default_method(dataset: Dataset, settings: Collection[str] = ()) -> str:
    """Settings that only the usual method for this kind of data has ask for that method."""
    if suits_spectrogram(dataset):
        return "auto"
    usual = DEFAULT_METHODS[dataset.kind]
    own = READERS_METHODS.get(dataset.cutting.reader, usual) if dataset.cutting else usual
    asks_for_usual = not settings_of(entry_for(usual).method).keys().isdisjoint(settings)
    return usual if asks_for_usual else own


def entry_for(name: str) -> MethodEntry:
    if name not in METHODS:
        raise SortalError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def choose_method(given: Any, settings: Mapping[str, Any], kind: Kind) -> tuple[str, Method]:
    """From a name, a torch module or None: the method's name and its checked settings."""
    if hasattr(given, "state_dict"):
        return type(given).__name__, with_settings(small_cnns.OwnModule(module=given), settings)
    name = str(given or DEFAULT_METHODS[kind])
    method = entry_for(name).method
    if kind not in method.kinds:
        suitable = ", ".join(other for other, one in METHODS.items() if kind in one.method.kinds)
        raise SortalError(f"Method {name} does not take {kind}s. Choose from {suitable}.")
    return name, with_settings(method, settings)
