"""Masks, upright as their images are, and whether a point lies in one."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.core.hierarchy import Point
from sceneparser_ros.sensors.images import open_image

Mask = NDArray[np.bool_]  # [height, width]


@lru_cache(maxsize=32)
def read_mask(path: Path) -> Mask | None:
    """As the benchmark's scorer has it: true wherever some channel is not zero.

    None if the file is not a readable image.
    """
    try:
        with open_image(path, upright=True) as image:
            return np.asarray(np.atleast_3d(np.asarray(image)).any(axis=2))
    except InputError:
        return None


def read_region(path: Path, threshold: float = 0.0) -> Mask:
    """Where a mask or heat map, as a viewer shows it, exceeds this share of its peak.

    On a clear background, the region is whatever is painted.
    """
    with naming(path), open_image(path, upright=True) as image:
        heat = _heat(image)
    return np.asarray(heat > threshold * heat.max())


def _heat(image: Image.Image) -> np.ndarray:
    """[height, width]: the opacity if any pixel is clear, or else the brightest channel."""
    if image.has_transparency_data:
        alpha = np.asarray(image.convert("RGBA").getchannel("A"))
        if not alpha.all():
            return alpha
    if image.mode != "P" and len(image.getbands()) == 1:
        return np.asarray(image)
    return np.asarray(np.asarray(image.convert("RGB")).max(axis=2))


def in_mask(point: Point, mask: Mask) -> bool:
    x = round(point[0])
    y = round(point[1])
    return 0 <= y < mask.shape[0] and 0 <= x < mask.shape[1] and bool(mask[y, x])
