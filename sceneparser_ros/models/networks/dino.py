"""DINOv2-small, which gives a feature for each patch of an image."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sceneparser_ros.models.networks.layers import Block, Checkpoint, patches

DINO = ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
PATCH = 14
_LAYERS, _HEADS, _GRID, _EPS = 12, 6, 37, 1e-6
_PROJECTIONS = "attention.query attention.key attention.value output.dense"


def _block(load: Checkpoint, name: str) -> Block:
    first, second = (load[f"{name}.layer_scale{i}.lambda1"] for i in (1, 2))
    return Block(
        load.attention(f"{name}.attention", _PROJECTIONS, _HEADS, first),
        load.norm(f"{name}.norm1", _EPS),
        load.dense(f"{name}.mlp.fc1", "gelu"),
        load.dense(f"{name}.mlp.fc2", scale=second),
        load.norm(f"{name}.norm2", _EPS),
    )


class Dino:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        load = Checkpoint(DINO, device, dtype)
        self._embed = load.dense("embeddings.patch_embeddings.projection")
        places = load["embeddings.position_embeddings"]
        self._first = load.own(load["embeddings.cls_token"] + places[:, :1])
        self._square = places[0, 1:].unflatten(0, (_GRID, _GRID)).to(device, copy=True)
        self._blocks = [_block(load, f"encoder.layer.{i}") for i in range(_LAYERS)]
        self._norm = load.norm("layernorm", _EPS)

    def _places(self, rows: int, columns: int) -> Tensor:
        """Resized as two products, since torch's bicubic kernel takes as long as a crop's pass."""
        same = torch.eye(_GRID, device=self._square.device)[None, None]
        down, across = (F.interpolate(same, (n, _GRID), mode="bicubic") for n in (rows, columns))
        taller = (down[0, 0] @ self._square.flatten(1)).unflatten(1, (_GRID, -1))
        places: Tensor = across[0] @ taller
        return places.flatten(0, 1)[None].to(self._first.dtype)

    def __call__(self, pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        """For one image: the result, and each layer's output; all are [1, 1 + patches, 384]."""
        places = self._places(*(side // PATCH for side in pixels.shape[2:]))
        x, layers = torch.cat([self._first, self._embed(patches(pixels, PATCH), places)], 1), []
        for block in self._blocks:
            layers.append(x := block.norms_first(x))
        return self._norm(x), layers
