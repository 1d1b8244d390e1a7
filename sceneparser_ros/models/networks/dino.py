"""DINOv2-small, which gives a feature for each patch of an image."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sceneparser_ros.models.networks.layers import Block, Checkpoint, patches

DINO = ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
PATCH = 14
_LAYERS = 12
_HEADS = 6
_GRID = 37
_EPS = 1e-6
_PROJECTIONS = "attention.query attention.key attention.value output.dense"


def _block(checkpoint: Checkpoint, name: str) -> Block:
    first, second = (checkpoint[f"{name}.layer_scale{i}.lambda1"] for i in (1, 2))
    return Block(
        checkpoint.attention(f"{name}.attention", _PROJECTIONS, _HEADS, first),
        checkpoint.norm(f"{name}.norm1", _EPS),
        checkpoint.dense(f"{name}.mlp.fc1", "gelu"),
        checkpoint.dense(f"{name}.mlp.fc2", scale=second),
        checkpoint.norm(f"{name}.norm2", _EPS),
    )


class Dino:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        checkpoint = Checkpoint(DINO, device, dtype)
        self._embed = checkpoint.dense("embeddings.patch_embeddings.projection")
        positions = checkpoint["embeddings.position_embeddings"]
        self._class_token = checkpoint.own(checkpoint["embeddings.cls_token"] + positions[:, :1])
        self._grid = positions[0, 1:].unflatten(0, (_GRID, _GRID)).to(device, copy=True)
        self._blocks = [_block(checkpoint, f"encoder.layer.{i}") for i in range(_LAYERS)]
        self._norm = checkpoint.norm("layernorm", _EPS)

    def _position_embeddings(self, rows: int, columns: int) -> Tensor:
        """Bicubic resizing is separable, so it is done as two matrix products."""
        identity = torch.eye(_GRID, device=self._grid.device)[None, None]
        down, across = (
            F.interpolate(identity, (n, _GRID), mode="bicubic") for n in (rows, columns)
        )
        taller = (down[0, 0] @ self._grid.flatten(1)).unflatten(1, (_GRID, -1))
        positions: Tensor = across[0] @ taller
        return positions.flatten(0, 1)[None].to(self._class_token.dtype)

    def __call__(self, pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        """For one image: the result, and each layer's output; all are [1, 1 + patches, 384]."""
        positions = self._position_embeddings(*(side // PATCH for side in pixels.shape[2:]))
        x = torch.cat([self._class_token, self._embed(patches(pixels, PATCH), positions)], 1)
        layers = []
        for block in self._blocks:
            x = block.pre_norm(x)
            layers.append(x)
        return self._norm(x), layers
