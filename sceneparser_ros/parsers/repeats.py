"""Merging what a language model wrote more than once: NMS that keeps the repeats' children."""

import math
from collections.abc import Iterable, Sequence

from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.boxes import iou
from sceneparser_ros.core.hierarchy import Affordance, Box, Object, Part
from sceneparser_ros.core.nms import duplicate_clusters
from sceneparser_ros.core.synonyms import plain, same_object

SAME_IOU = 0.7  # real neighbours of one kind overlap less
_JITTER = 0.01  # of the image's sides: how far a repeat may stray, however small it is
_JITTER_IOU = 0.3  # tiny neighbours also lie within the jitter, but side by side
_POINT_SHARE = 0.05  # of a part's diagonal
_MOST_POINT_JITTER = 0.03  # of the image's diagonal, since a part can fill the image


def merge_repeats(objects: Sequence[Object], size: Size) -> list[Object]:
    """Each object, part and affordance once, where it was first written.

    A repeat of a repeat counts too, since a loop can drift.
    """

    def same(a: Object, b: Object) -> bool:
        return _same_box(a.bbox, b.bbox, size) and same_object(a.name, b.name)

    merged = []
    for group in duplicate_clusters(objects, same):
        parts = _merge_parts((part for item in group for part in item.parts), size)
        merged.append(group[0].model_copy(update={"parts": parts}))
    return merged


def _merge_parts(parts: Iterable[Part], size: Size) -> list[Part]:
    def same(a: Part, b: Part) -> bool:
        return _same_box(a.bbox, b.bbox, size) and plain(a.part_name) == plain(b.part_name)

    merged = []
    for group in duplicate_clusters(parts, same):
        written = (affordance for part in group for affordance in part.affordances)
        affordances = _merge_affordances(written, group[0].bbox, size)
        merged.append(group[0].model_copy(update={"affordances": affordances}))
    return merged


def _merge_affordances(
    affordances: Iterable[Affordance], part: Box, size: Size
) -> list[Affordance]:
    diagonal = math.hypot(*size)
    radius = max(_POINT_SHARE * math.dist(part[:2], part[2:]), _JITTER * diagonal)
    radius = min(radius, _MOST_POINT_JITTER * diagonal)

    def same(a: Affordance, b: Affordance) -> bool:
        return math.dist(a.point, b.point) <= radius and plain(a.action) == plain(b.action)

    return [group[0] for group in duplicate_clusters(affordances, same)]


def _same_box(a: Box, b: Box, size: Size) -> bool:
    overlap = iou(a, b)
    if overlap <= _JITTER_IOU:
        return False
    return overlap > SAME_IOU or all(abs(a[i] - b[i]) <= _JITTER * size[i % 2] for i in range(4))
