"""Strict reading of a checkpoint's tensors, one at a time so that memory never holds two copies."""

import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.models.hub import weight_files
from sceneparser_ros.models.tensor_files import open_tensors


def classic_name(name: str) -> str:
    """transformers 4.52 moved both towers under `model.`; we use the names from before."""
    return re.sub(r"^model\.visual\.", "visual.", name).replace("model.language_model.", "model.")


class Weights:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self.device = device
        self._folder = folder
        self._unread: dict[str, tuple[Any, str]] = {}
        for shard in weight_files(folder):
            file = open_tensors(folder / shard)
            names = file.keys()
            self._unread |= {classic_name(name): (file, name) for name in names}

    def __contains__(self, name: str) -> bool:
        return name in self._unread

    def take(self, name: str, dtype: torch.dtype, *shape: int) -> Tensor:
        if name not in self._unread:
            raise ModelError(f"{self._folder}: tensor {name} is missing")
        file, stored = self._unread.pop(name)
        tensor: Tensor = file.get_tensor(stored)
        if tensor.shape != shape:
            raise ModelError(
                f"{self._folder}: tensor {stored} has shape {list(tensor.shape)}, "
                f"but config.json implies {list(shape)}"
            )
        return tensor.to(self.device, dtype, copy=True)  # never a view of the file

    def check_all_taken(self) -> None:
        if self._unread:
            raise ModelError(
                f"{self._folder}: tensor {min(self._unread)} is not part of the model "
                "that config.json describes"
            )
