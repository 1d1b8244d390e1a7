"""How the objects that a checkpoint was trained on look to SigLIP, kept in its folder.

The file is JSON, since servers read every safetensors file in a folder as weights.
"""

import base64
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.core.files import read_json

EXEMPLARS = "taught_exemplars.json"
BACKGROUND = ""  # the name of crops that show no labelled object
_FORMAT = 1
_WIDTH = 768


def read_exemplars(folder: Path) -> dict[str, Tensor]:
    """Unit vectors [crops, 768] for each name. Empty if training recorded none."""
    path = folder / EXEMPLARS
    if not path.exists():
        return {}
    stored = read_json(path)
    if stored.get("format") != _FORMAT:
        raise ModelError(f"{path}: unknown format; a later version may have written it")
    try:
        return {name: _decode(text) for name, text in stored["exemplars"].items()}
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is damaged: {error}") from None


def write_exemplars(folder: Path, exemplars: Mapping[str, Tensor]) -> None:
    encoded = {name: _encode(vectors) for name, vectors in exemplars.items()}
    (folder / EXEMPLARS).write_text(json.dumps({"format": _FORMAT, "exemplars": encoded}, indent=1))


def _encode(vectors: Tensor) -> str:
    return base64.b64encode(vectors.numpy().astype("<f2").tobytes()).decode()


def _decode(text: str) -> Tensor:
    values = np.frombuffer(base64.b64decode(text, validate=True), "<f2")
    if not values.size:
        raise ValueError("a name has no exemplar")
    return F.normalize(torch.from_numpy(values.reshape(-1, _WIDTH).astype(np.float32)), dim=-1)
