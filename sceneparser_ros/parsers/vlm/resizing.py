"""Pillow's bicubic resize, bit for bit, for a GPU, beside which Pillow is slow."""

from functools import lru_cache

import numpy as np
import PIL
import torch
from torch import Tensor

from sceneparser_ros.core.arrays import Size

_PILLOW = int(PIL.__version__.split(".")[0])
_BITS = 22  # of Pillow's fixed-point weights


@lru_cache(maxsize=32)
def _taps(before: int, after: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Which pixels each new one mixes, and their weights: [taps, after] each."""
    scale = before / after
    stretch = max(scale, 1)
    centres = (np.arange(after) + 0.5) * scale
    first = (centres - 2 * stretch + 0.5).astype(int).clip(0)
    end = (centres + 2 * stretch + 0.5).astype(int).clip(max=before)
    sources = first + np.arange((end - first).max())[:, None]
    x = np.abs((sources - centres + 0.5) * (1 / stretch))
    cubic = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5)
    cubic *= (x < 2) & (sources < end)
    fixed = cubic / cubic.sum(0) * (1 << _BITS)
    weights = torch.from_numpy((fixed + np.copysign(0.5, fixed)).astype(np.int32))
    return torch.from_numpy(sources.clip(max=before - 1)).to(device), weights.to(device)


def resize_tensor(pixels: Tensor, size: Size) -> Tensor:
    """Of uint8 [height, width, 3]."""
    passes = [(1, size[0]), (0, size[1])]
    # The order shows, since each pass rounds. From version 13, Pillow may shrink the height first.
    if _PILLOW >= 13 and len(pixels) - size[1] > max(2 * (pixels.shape[1] - size[0]), 0):
        passes.reverse()
    for axis, after in passes:
        if pixels.shape[axis] != after:
            lines = pixels.transpose(0, axis)
            total = lines.new_full((after, *lines.shape[1:]), 1 << _BITS - 1, dtype=torch.int32)
            for sources, weights in zip(*_taps(len(lines), after, pixels.device), strict=True):
                total.addcmul_(lines[sources], weights[:, None, None])
            pixels = (total >> _BITS).clamp_(0, 255).byte().transpose(0, axis)
    return pixels
