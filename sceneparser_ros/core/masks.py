"""Masks, which are boolean arrays [height, width]."""

from collections.abc import Sequence

import cv2
import numpy as np

from sceneparser_ros.core.arrays import Bools, Floats, Size
from sceneparser_ros.core.hierarchy import Box


def box_mask(box: Sequence[float], size: Size) -> Bools:
    """Every pixel that the box touches."""
    x1, y1 = np.floor(box[:2]).clip(0).astype(int)
    x2, y2 = np.ceil(box[2:]).astype(int)
    mask = np.zeros(size[::-1], bool)
    mask[y1:y2, x1:x2] = True
    return mask


def mask_box(mask: Bools) -> Box:
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return x, y, x + width, y + height


def distance_to_edge(mask: Bools) -> Floats:
    """The distance transform, in pixels. The array's border counts as an edge."""
    padded = np.pad(mask, 1).astype(np.uint8)
    return np.asarray(cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1], np.float32)
