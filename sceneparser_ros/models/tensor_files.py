"""Opening a safetensors file, with an error that names it."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor

from sceneparser_ros.core.errors import ModelError


def open_tensors(path: Path, remedy: str = "") -> Any:
    """The file, memory-mapped. `remedy` tells the user what to do if it is damaged."""
    try:
        return safe_open(path, "pt")
    except FileNotFoundError:
        raise ModelError(f"{path} is missing; only safetensors load") from None
    except (OSError, SafetensorError) as error:
        advice = f"; {remedy}" if remedy else ""
        raise ModelError(f"{path} is damaged or cut off{advice}: {error}") from None


def read_tensors(path: Path) -> dict[str, Tensor]:
    file = open_tensors(path)
    names = file.keys()
    return {name: file.get_tensor(name) for name in names}
