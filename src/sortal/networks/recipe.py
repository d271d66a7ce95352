"""The training loop's settings. Reading them needs no PyTorch."""

from dataclasses import dataclass
from typing import Literal

from sortal.core.settings import setting

Change = Literal["crop", "rotate", "spin", "quarter-turn", "flip", "contrast", "recolour"]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    epochs: int = setting(20, "passes over the training data", least=1)
    batch: int = setting(32, "examples a step", least=1)
    optimiser: Literal["adam", "adamw", "sgd", "rmsprop"] = setting("adam", "")
    rate: float = setting(1e-3, "the learning rate")
    momentum: float = setting(0.9, "of SGD, and Adam's first beta", most=0.999)
    weight_decay: float = setting(0.0, "")
    schedule: Literal["constant", "cosine", "step"] = setting("constant", "of the rate")
    class_weights: Literal["none", "balanced"] = setting("none", "in the loss")
    label_smoothing: float = setting(0.0, "", most=0.5)
    augment: tuple[Change, ...] = setting(
        (), "rotate is up to 15 degrees, spin by any angle; recolour swaps or inverts colours"
    )
    flip_symbols: bool = setting(False, "flip even if classes are characters, left or right")
    validation: float = setting(0.125, "the training data's share for it", least=0.01, most=0.5)
    patience: int | None = setting(None, "stop after this many epochs without gain", least=1)
    keep: Literal["best", "last"] = setting(
        "best", "the epoch to ship, by calibrated validation loss"
    )
    device: Literal["cpu", "cuda", "mps"] | None = setting(None, "by default the fastest")
    bfloat16: bool | None = setting(None, "by default, where the hardware has it")
