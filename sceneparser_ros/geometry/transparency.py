"""Recognising depth that has passed through an object and measured what is behind it.

Glass looks to a depth sensor just as paper on a table does. Only what the object is tells them
apart: a cup cannot be flat.
"""

import numpy as np

from sceneparser_ros.core.hierarchy import Object
from sceneparser_ros.core.synonyms import action_name, plain, singulars
from sceneparser_ros.geometry.depth import Window
from sceneparser_ros.geometry.segmentation import Segment


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# By the last word of a name: what is never flat and often clear, what may be a pane, and what is
# thin enough to lie within a sensor's noise or is built into a wall.
_VESSELS = _words(
    "aquarium beaker bottle bowl carafe container cup decanter flask glass glassware goblet jar "
    "jug kettle mug pitcher pot tank teacup teapot tub tube tumbler vase vial"
)
_PANES = frozenset({"door", "window"})
_FLAT = _words(
    "blanket board book booklet button cabinet cable calculator card cardboard carpet cd chopstick "
    "clock cloth coaster coin cupboard disc dishwasher disk document door drawer envelope folder "
    "fork fridge handle key keyboard keypad knife label laptop leaf letter lid machine magazine "
    "magnet mat microwave mirror money monitor napkin newspaper note notebook outlet oven pad page "
    "painting panel paper pen pencil phone photo picture placemat plate poster rag receipt "
    "refrigerator remote rug ruler scissors screen screwdriver sheet shirt sign smartphone socket "
    "spatula spoon stamp sticker stove switch table tablet tape television ticket tile tissue "
    "toothbrush touchscreen towel tray tv wall washer whiteboard window wire wrench"
)
_BACKGROUND = 0.8  # of a segment's samples on the surroundings' planes
_RELIEF = 0.04  # of a box's shorter side: the least by which a solid stands out
_ROUND = 0.3  # and by which a vessel does, both across and down
_RECESS = 0.4  # metres that a door or window may be set back in its wall


def is_seen_through(item: Object, window: Window, found: Segment) -> bool:
    """Whether what was `found` in an object's box is the scene behind it."""
    kinds = set(singulars(_head_noun(item.name)))
    if kinds & _PANES:
        return _is_far_behind(window, found)
    actions = {action_name(a.action) for part in item.parts for a in part.affordances}
    # What is only pressed or pulled may be flush. What is picked up needs a thickness.
    is_vessel = bool(kinds & _VESSELS)
    if not is_vessel and ("grasp" not in actions or kinds & _FLAT):
        return False
    if _lies_on_surroundings(window, found):
        return True
    reliefs = _reliefs(window, found)
    if is_vessel and found.runs_on:  # it may be another object, behind the glass
        return min(reliefs) < _ROUND
    return max(reliefs) < _RELIEF


def _head_noun(name: str) -> str:
    words = plain(name).replace("-", " ").split()
    if "of" in words[1:] and words[0] in ("piece", "sheet", "pair", "stack"):
        return words[-1]
    words = words[: words.index("of")] if "of" in words[1:] else words  # a glass of water
    return "".join(words[-1:])


def _is_far_behind(window: Window, found: Segment) -> bool:
    points = window.points[found.mask]
    return any(np.quantile(p.height(points), 0.9) < -_RECESS for p in found.surroundings)


def _lies_on_surroundings(window: Window, found: Segment) -> bool:
    points = window.points[found.mask]
    on_planes = np.zeros(len(points), bool)
    for plane in found.surroundings:
        on_planes |= plane.holds(points)
    return bool(np.count_nonzero(on_planes) > _BACKGROUND * len(points))


def _reliefs(window: Window, found: Segment) -> tuple[float, float]:
    """By how much of its box's shorter side a segment stands out, across the box and down it.

    The background is interpolated between the ring's two sides, in inverse depth, which is exact
    for a plane. Infinite where the ring does not show both sides.
    """
    depth = window.points[..., 2]
    samples = min(window.inside.sum(axis=0).max(), window.inside.sum(axis=1).max())
    side = float(samples * window.pitch * depth[found.mask].mean())
    layers = depth, window.ring, window.inside, found.mask
    across = _relief_along_rows(*layers)
    down = _relief_along_rows(*(layer.T for layer in layers))
    return across / side, down / side


def _relief_along_rows(
    depth: np.ndarray, ring: np.ndarray, inside: np.ndarray, mask: np.ndarray
) -> float:
    columns = np.arange(depth.shape[1])
    middle = columns[inside.any(axis=0)].mean()
    sides = []
    for half in (columns < middle, columns > middle):
        usable = ring & half & np.isfinite(depth)
        with np.errstate(invalid="ignore"):  # NaN for a row with no depth on this side
            counts = usable.sum(axis=1, keepdims=True)
            place = (usable * columns).sum(axis=1, keepdims=True) / counts  # [rows, 1]
            inverse = np.where(usable, 1 / depth, 0).sum(axis=1, keepdims=True) / counts
        sides.append((place, inverse))
    (left, left_inverse), (right, right_inverse) = sides
    share = (columns - left) / (right - left)
    heights = (1 / (left_inverse + share * (right_inverse - left_inverse)) - depth)[mask]
    heights = heights[np.isfinite(heights)]
    return float(np.quantile(heights, 0.8)) if 4 * len(heights) > mask.sum() else np.inf
