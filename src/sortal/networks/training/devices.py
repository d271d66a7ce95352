"""Choosing where, and in what precision, to train."""

import ctypes
import platform

import torch

from sortal.core.errors import SortalError
from sortal.core.workers import usable_cores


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


def reuse_freed_memory() -> None:
    """glibc hands each step's tensors back to the system, and faulting them in again is slow."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**29)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)
