"""The layers that the frozen networks share, made from a checkpoint's tensors."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sceneparser_ros.models.hub import fetch
from sceneparser_ros.models.kernels import Activation, Dense, attend, keep_freed_memory
from sceneparser_ros.models.tensor_files import open_tensors

Source = tuple[str, str]  # a hub name, and the revision whose shapes and settings are assumed
Norm = Callable[[Tensor], Tensor]
NetworkLoader = Callable[[torch.device, torch.dtype], Callable[[Any], Any]]


class Checkpoint:
    def __init__(self, source: Source, device: torch.device, dtype: torch.dtype) -> None:
        self.folder = fetch(*source)
        self._device = device
        self._dtype = dtype
        self._file = open_tensors(self.folder / "model.safetensors", "delete it to fetch it again")
        keep_freed_memory(device)

    def with_dtype(self, dtype: torch.dtype) -> "Checkpoint":
        """The same file, for layers in another number format."""
        other = copy(self)
        other._dtype = dtype
        return other

    def __getitem__(self, name: str) -> Tensor:
        """As stored: float32, and a view of the file."""
        tensor: Tensor = self._file.get_tensor(name)
        return tensor

    def own(self, tensor: Tensor) -> Tensor:
        """A copy to compute with, so that nothing keeps the file mapped."""
        return tensor.to(self._device, self._dtype, copy=True)

    def dense(self, name: str, then: Activation = "none", scale: Tensor | None = None) -> Dense:
        """`scale` [outputs] or [1] is folded into the weights."""
        weight = self[f"{name}.weight"].flatten(1)
        bias = self[f"{name}.bias"]
        if scale is not None:
            weight = weight * scale[:, None]
            bias = bias * scale
        return Dense(self.own(weight), self.own(bias), then)

    def norm(self, name: str, eps: float) -> Norm:
        weight = self.own(self[f"{name}.weight"])
        bias = self.own(self[f"{name}.bias"])
        return partial(F.layer_norm, normalized_shape=bias.shape, weight=weight, bias=bias, eps=eps)

    def attention(
        self, name: str, projections: str, heads: int, scale: Tensor | None = None
    ) -> "Attention":
        """`projections` names the query's, key's, value's and output's, which `scale` scales."""
        q, k, v, out = (f"{name}.{projection}" for projection in projections.split())
        head_width = len(self[f"{q}.bias"]) / heads
        queries = self.dense(q, scale=torch.tensor([head_width]).rsqrt())
        return Attention(queries, self.dense(k), self.dense(v), self.dense(out, scale=scale), heads)


class Attention(NamedTuple):
    query: Dense  # which also scales
    key: Dense
    value: Dense
    out: Dense
    heads: int

    def __call__(
        self, q: Tensor, k: Tensor, v: Tensor, residual: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        """Each is [batch, tokens, width], before its projection."""
        projected = self.query(q), self.key(k), self.value(v)
        q, k, v = (x.unflatten(2, (self.heads, -1)).transpose(1, 2) for x in projected)
        return self.out(attend(q, k, v, mask).flatten(2), residual)


class Block(NamedTuple):
    """A transformer's layer, which has its norms either before each half or after."""

    attention: Attention
    norm1: Norm
    expand: Dense
    contract: Dense
    norm2: Norm

    def pre_norm(self, x: Tensor) -> Tensor:
        normed = self.norm1(x)
        x = self.attention(normed, normed, normed, x)
        return self.contract(self.expand(self.norm2(x)), x)

    def post_norm(
        self, x: Tensor, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        x = self.norm1(self.attention(q, k, v, x, mask))
        return self.norm2(self.contract(self.expand(x), x))


def patches(pixels: Tensor, side: int) -> Tensor:
    """[batch, 3, height, width] as [batch, patches, 3 * side * side], in raster order."""
    squares = pixels.unfold(2, side, side).unfold(3, side, side)
    return squares.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)
