"""Geometry of [x1, y1, x2, y2] boxes.

The singular functions take one box or one pair, and are many times faster for that than NumPy.
The plural ones take arrays [..., 4] and broadcast: `ious(a[:, None], b)` compares all pairs.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sceneparser_ros.core.arrays import Floats, Size


def area(box: Sequence[float]) -> float:
    return max(box[2] - box[0], 0.0) * max(box[3] - box[1], 0.0)


def centre(box: Sequence[float]) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def contains(box: Sequence[float], point: Sequence[float]) -> bool:
    return box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3]


def with_margin(
    box: Sequence[float], share: float, size: Size
) -> tuple[float, float, float, float]:
    """Grown on every side by a share of its longer side, as far as the image allows."""
    x1, y1, x2, y2 = box
    margin = share * max(x2 - x1, y2 - y1)
    width, height = size
    return (
        max(x1 - margin, 0),
        max(y1 - margin, 0),
        min(x2 + margin, width),
        min(y2 + margin, height),
    )


def intersection(a: Sequence[float], b: Sequence[float]) -> float:
    # Conditional expressions, because scoring spends its time here and min() is a call.
    ax1, ay1, ax2, ay2 = a
    bx1, by1, bx2, by2 = b
    width = (ax2 if ax2 < bx2 else bx2) - (ax1 if ax1 > bx1 else bx1)
    height = (ay2 if ay2 < by2 else by2) - (ay1 if ay1 > by1 else by1)
    return width * height if width > 0 and height > 0 else 0.0


def iou(a: Sequence[float], b: Sequence[float]) -> float:
    """Intersection over union. Inverted and empty boxes score 0, even against themselves."""
    shared = intersection(a, b)
    if not shared:
        return 0.0
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def areas(boxes: ArrayLike) -> Floats:
    boxes = np.asarray(boxes)
    return _areas_between(boxes[..., :2], boxes[..., 2:])


def intersections(a: ArrayLike, b: ArrayLike) -> Floats:
    a = np.asarray(a)
    b = np.asarray(b)
    return _areas_between(np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:]))


def ious(a: ArrayLike, b: ArrayLike) -> Floats:
    shared = intersections(a, b)
    union = areas(a) + areas(b) - shared
    ratios: Floats = shared / np.where(union > 0, union, 1)
    return ratios


def _areas_between(top_left: Floats, bottom_right: Floats) -> Floats:
    sides = np.maximum(bottom_right - top_left, 0)
    products: Floats = sides[..., 0] * sides[..., 1]
    return products
