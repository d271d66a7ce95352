"""Choosing where, and in what precision, to train."""

import torch

from sortal.errors import SortalError
from sortal.workers import usable_cores


def choose_device(asked: str | None) -> torch.device:
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    name = asked or next(name for name, present in available.items() if present)
    if not available[name]:
        raise SortalError(f"Device {name} is not available here. Leave device unset.")
    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    return torch.device(name)


def bfloat16_is_faster(device: torch.device) -> bool:
    """Only with instructions for it; emulated, it is several times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
