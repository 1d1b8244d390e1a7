"""Masks, upright as their images are, and whether a point lies in one."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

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
        with open_image(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(np.atleast_3d(np.asarray(image)).any(axis=2))
    except InputError:
        return None


def read_region(path: Path, threshold: float = 0.0) -> Mask:
    """Where a mask or heat map, as a viewer shows it, exceeds this share of its peak.

    On a clear background, the region is whatever is painted.
    """
    with naming(path), open_image(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        heat = None
        if image.has_transparency_data:
            heat = np.asarray(image.convert("RGBA").getchannel("A"))
        if heat is None or heat.all():
            grey = image.mode != "P" and len(image.getbands()) == 1
            heat = np.asarray(image) if grey else np.asarray(image.convert("RGB")).max(axis=2)
    return np.asarray(heat > threshold * heat.max())


def in_mask(point: Point, mask: Mask) -> bool:
    x, y = round(point[0]), round(point[1])
    return 0 <= y < mask.shape[0] and 0 <= x < mask.shape[1] and bool(mask[y, x])
