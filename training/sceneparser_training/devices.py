"""The device that this process works on."""

import os

import torch

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.models.devices import pick_device


def claim_device(name: str) -> torch.device:
    """Made the current one too, since NCCL and compiled kernels run there."""
    device = pick_device(name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def lend_to_deepspeed(device: torch.device) -> None:
    """It ignores our choice: it takes a GPU if there is one, and always number LOCAL_RANK."""
    place = int(os.environ.get("LOCAL_RANK", 0))
    if device.type == "cpu":
        os.environ["DS_ACCELERATOR"] = "cpu"
    elif device.index != place:
        raise InputError(
            f"process {place} of this machine must train on cuda:{place}, not {device}. Start at "
            "most one process for each GPU, and choose GPUs with CUDA_VISIBLE_DEVICES, not --device"
        )
