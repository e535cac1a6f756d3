"""What this machine can do. Torch is imported only by the questions that need it."""

from __future__ import annotations

import ctypes
import os
import platform
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

CORES_VARIABLE = "POLYPATH_CORES"


def cores() -> int:
    """Count the cores that this process may use."""
    if (given := os.environ.get(CORES_VARIABLE, "")).isdecimal():
        return max(int(given), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_freed_memory() -> None:
    """Have glibc keep what one training step frees for the next, which would else map each page anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**30)
        mallopt(mmap_threshold, 2**25)


def gpu_count() -> int:
    """Count the CUDA GPUs that torch can use; where there is no driver, without the seconds that torch takes."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def gpu_memory_gb() -> float:
    """Give the memory of the smallest GPU, so that every process chooses alike, or 0 if there is none."""
    if not (gpus := gpu_count()):
        return 0
    import torch

    return min(float(torch.cuda.get_device_properties(gpu).total_memory) for gpu in range(gpus)) / 2**30


def device() -> torch.device:
    """Give this process's GPU (under `torchrun`, the one of its rank), else the CPU."""
    import torch

    if gpus := gpu_count():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % gpus)
    return torch.device("cpu")


def fast_dtype(device: torch.device) -> torch.dtype:
    """Give bfloat16 where the device has instructions for it, else float32.

    Never float16: Gemma and the larger encoders overflow in it.
    """
    import torch

    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        capabilities = torch.cpu.get_capabilities()
        native = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return torch.bfloat16 if native else torch.float32
