"""Qwen2.5-VL's vision tower: pixels to one feature for each 28x28 cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sceneparser_ros.parsers.vlm.config import Config, VisionConfig
from sceneparser_ros.parsers.vlm.kernels import attention, frequencies, joined, rotation
from sceneparser_ros.parsers.vlm.layers import Layers

_EPS = 1e-6


@dataclass(frozen=True)
class Layout:
    """One image size's cells, ordered so that windows of equal size attend as one batch."""

    order: Tensor  # [cells]: raster index of each cell
    inverse: Tensor  # [cells]
    groups: list[tuple[int, int]]  # (windows, patches in each); at most four sizes
    turn: tuple[Tensor, Tensor]


class _Block:
    def __init__(self, load: Layers, name: str, config: VisionConfig) -> None:
        width = config.hidden_size
        self._heads = config.num_heads
        self._rotate = load.kernels.rotate
        self._norm1 = load.norm(f"{name}.norm1", width, _EPS)
        self._qkv = load.linear({f"{name}.attn.qkv": 3 * width}, width, bias=True)
        self._out = load.linear({f"{name}.attn.proj": width}, width, bias=True)
        self._norm2 = load.norm(f"{name}.norm2", width, _EPS)
        self._mlp = load.mlp(f"{name}.mlp", width, config.intermediate_size, bias=True)

    def __call__(
        self, x: Tensor, groups: list[tuple[int, int]], turn: tuple[Tensor, Tensor]
    ) -> Tensor:
        heads = self._heads
        qkv = self._qkv(self._norm1(x)).unflatten(1, (3 * heads, -1))  # [patches, 3 * heads, head]
        qk, v = qkv.split(2 * heads, dim=1)
        sizes = [n * size for n, size in groups]
        mixed = []
        pieces = zip(self._rotate(qk, *turn).split(sizes), v.split(sizes), groups, strict=True)
        for turned, values, shape in pieces:
            q, k = turned.unflatten(0, shape).transpose(1, 2).chunk(2, dim=1)
            attended = attention(q, k, values.unflatten(0, shape).transpose(1, 2))
            mixed.append(attended.transpose(1, 2).reshape(len(values), -1))
        x = x + self._out(joined(mixed))
        return x + self._mlp(self._norm2(x))


class VisionTower:
    def __init__(self, load: Layers, config: Config) -> None:
        self._config = vision = config.vision
        self._device = load.device
        self._dtype = load.dtype
        width = vision.hidden_size
        side = vision.patch_size
        merged = width * vision.spatial_merge_size**2
        self._mean = torch.tensor(config.image.image_mean, device=load.device)
        self._std = torch.tensor(config.image.image_std, device=load.device)
        kernel = (width, 3, vision.temporal_patch_size, side, side)
        embed = load.tensor("visual.patch_embed.proj.weight", *kernel)
        self._embed = load.matrix(embed)
        names = (f"visual.blocks.{i}" for i in range(vision.depth))
        self._blocks = load.stack([_Block(load, name, vision) for name in names])
        self._norm = load.norm("visual.merger.ln_q", width, _EPS)
        self._merge = load.linear({"visual.merger.mlp.0": merged}, merged, bias=True)
        self._out = load.linear({"visual.merger.mlp.2": vision.out_hidden_size}, merged, bias=True)
        self.layout = lru_cache(maxsize=16)(self._layout)

    def _layout(self, height: int, width: int) -> Layout:
        config = self._config
        rows = height // config.cell
        columns = width // config.cell
        merge = config.spatial_merge_size
        side = config.window_size // config.cell
        cells = np.arange(rows * columns).reshape(rows, columns)
        by_size: dict[int, list[np.ndarray]] = {}
        for y in range(0, rows, side):
            for x in range(0, columns, side):
                window = cells[y : y + side, x : x + side].ravel()
                by_size.setdefault(len(window), []).append(window)
        order = torch.from_numpy(np.concatenate([w for same in by_size.values() for w in same]))
        inside = torch.cartesian_prod(torch.arange(merge), torch.arange(merge))
        corners = torch.stack([order // columns, order % columns], dim=1) * merge
        places = (corners[:, None] + inside).flatten(0, 1)  # [patches, (y, x)]
        rates = frequencies(config.rope_theta, config.hidden_size // config.num_heads // 2)
        return Layout(
            order.to(self._device),
            order.argsort().to(self._device),
            [(len(same), size * merge**2) for size, same in by_size.items()],
            rotation((places[..., None] * rates).flatten(1).to(self._device), torch.float32),
        )

    def __call__(self, layouts: Sequence[Layout], *images: Tensor) -> Tensor:
        """Features [cells, width], in raster order, from uint8 images [height, width, 3]."""
        pairs = zip(layouts, images, strict=True)
        x = self._embed(joined([self._patches(*pair) for pair in pairs]))  # [patches, width]
        windows = [group for layout in layouts for group in layout.groups]
        wholes = [(1, len(layout.turn[0])) for layout in layouts]
        turn = tuple(joined([layout.turn[i] for layout in layouts]) for i in range(2))
        for index, block in enumerate(self._blocks):
            x = block(x, wholes if index in self._config.fullatt_block_indexes else windows, turn)
        cells = [len(layout.order) for layout in layouts]
        x = self._out(F.gelu(self._merge(self._norm(x).reshape(sum(cells), -1))))
        pairs = zip(layouts, x.split(cells), strict=True)
        return joined([features[layout.inverse] for layout, features in pairs])

    def _patches(self, layout: Layout, pixels: Tensor) -> Tensor:
        config = self._config
        merge = config.spatial_merge_size
        side = config.patch_size
        x = ((pixels / 255 - self._mean) / self._std).to(self._dtype)
        x = x.reshape(len(x) // config.cell, merge, side, -1, merge, side, 3)
        x = x.permute(0, 3, 1, 4, 6, 2, 5).reshape(-1, merge**2, 3, 1, side**2)[layout.order]
        # A still image is a video of identical frames.
        return x.expand(-1, -1, -1, config.temporal_patch_size, -1).flatten(2).flatten(0, 1)
