"""The papers' layers and networks, as plain `torch.nn` modules. They need the torch extra."""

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
