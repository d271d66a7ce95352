"""The papers' layers and networks, as plain `torch.nn` modules. They need the torch extra."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sortal.core.errors import needing_extra

if TYPE_CHECKING:
    from sortal.networks.constrained import (
        AttentionGate1d,
        AttentionGate2d,
        ConstrainedConv1d,
        ConstrainedConv2d,
    )
    from sortal.networks.dropconnect import DropConnect
    from sortal.networks.pooling import POOLINGS, Pool1d, Pool2d

__all__ = [
    "POOLINGS",
    "AttentionGate1d",
    "AttentionGate2d",
    "ConstrainedConv1d",
    "ConstrainedConv2d",
    "DropConnect",
    "Pool1d",
    "Pool2d",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `recipe` loads without PyTorch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needing_extra("torch", name):
        homes = [
            import_module(f"{__name__}.{m}") for m in ("constrained", "dropconnect", "pooling")
        ]
    return next(getattr(home, name) for home in homes if hasattr(home, name))


def __dir__() -> list[str]:
    return __all__
