"""Pixels as 1,000 bins along each axis, written as the tokens <0> to <999>."""

import re
from collections.abc import Sequence

from sceneparser_ros.core.arrays import Size

BINS = 1000
Bins = tuple[int, ...]  # x, y, or x1, y1, x2, y2

_TOKEN = re.compile(r"<([0-9]{1,3})>")


def quantise(pixels: Sequence[float], size: Size) -> Bins:
    return tuple(int(min(max(v / size[i % 2], 0), 1) * (BINS - 1)) for i, v in enumerate(pixels))


def dequantise(bins: Sequence[int], size: Size) -> tuple[float, ...]:
    return tuple(n / (BINS - 1) * size[i % 2] for i, n in enumerate(bins))


def write_bins(bins: Sequence[int]) -> str:
    return "".join(f"<{n}>" for n in bins)


def read_bins(text: object) -> Bins:
    return tuple(map(int, _TOKEN.findall(str(text))))
