"""Choosing where, and in which number format, a model runs."""

import logging
import os
import re
from pathlib import Path

import torch

from sceneparser_ros.core.errors import InputError, ModelError

log = logging.getLogger(__name__)

_DRIVER_FILES = ("/dev/nvidiactl", "/etc/nv_tegra_release")  # a desktop GPU, a Jetson


def pick_device(name: str) -> torch.device:
    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < (2, 5):
        raise ModelError(f"torch {torch.__version__} is too old; 2.5 or newer is needed")
    if name == "auto":
        name = "cuda" if _gpu_works() else "cpu"
        if name == "cpu" and any(Path(file).exists() for file in _DRIVER_FILES):
            log.warning("torch %s cannot use this machine's NVIDIA GPU", torch.__version__)
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise InputError(f"device={name!r}: expected auto, cpu, cuda or cuda:N")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device={name!r}: torch sees {torch.cuda.device_count()} CUDA GPUs")
    return _own_gpu() if name == "cuda" else device


def _own_gpu() -> torch.device:
    """Under torchrun, each process has its own."""
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())


def _gpu_works() -> bool:
    """torch calls a GPU available even if it has no kernels for it, as for an old or a new one."""
    try:
        return torch.cuda.is_available() and bool(torch.ones(1, device=_own_gpu()))
    except RuntimeError as error:
        if "no kernel image" in str(error):
            return False
        raise ModelError(f"the GPU fails: {str(error).splitlines()[0]}; try device=cpu") from None


def pick_dtype(name: str, device: torch.device) -> torch.dtype:
    if name != "auto":
        dtype: torch.dtype = getattr(torch, name)
        return dtype
    if device.type == "cpu":
        return torch.float32
    return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16


def free_gpu_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


def is_out_of_memory(error: BaseException) -> bool:
    # torch's CPU allocator raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "allocate memory" in str(
        error
    )
