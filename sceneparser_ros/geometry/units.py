"""Recognising depth that is in other units than its encoding says."""

import numpy as np

from sceneparser_ros.core.arrays import Floats
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.hierarchy import Object
from sceneparser_ros.core.synonyms import object_name
from sceneparser_ros.geometry.depth import DepthMap

# Metres between which a depth camera sees something.
_NEAREST = 0.03
_FARTHEST = 20.0
_MOST = 0.98  # of the measured pixels
# Units differ by a factor of ten or more. Things of one kind, from any side, differ by far less.
_TOLERANCE = 7.0
_USUAL_METRES = {  # the longer side of each one's box
    "apple": 0.08,
    "banana": 0.16,
    "beverage can": 0.11,
    "bottle": 0.2,
    "bowl": 0.17,
    "cell phone": 0.12,
    "cup": 0.11,
    "fork": 0.16,
    "keyboard": 0.35,
    "knife": 0.2,
    "laptop": 0.35,
    "mouse": 0.1,
    "orange": 0.08,
    "remote": 0.15,
    "scissors": 0.16,
    "spoon": 0.16,
    "toothbrush": 0.16,
    "wine glass": 0.18,
}
_ADVICE = "set depth_scale to the metres in one of its units"


def check_range(metres: Floats) -> None:
    """Raises `InputError` if nearly all of a depth image is absurdly near or far."""
    samples = metres[::3, ::3]
    known = samples[np.isfinite(samples)]
    known = known if len(known) else metres[np.isfinite(metres)]
    for absurd in (known < _NEAREST, known > _FARTHEST):
        if np.count_nonzero(absurd) > _MOST * len(known):
            raise InputError(f"it puts the scene {np.median(known):.3g} m away; {_ADVICE}")


def check_sizes(objects: list[Object], depth: DepthMap) -> None:
    """Raises `InputError` if most of the familiar objects would be absurdly large or small."""
    sizes = []
    for item in objects:
        if usual := _USUAL_METRES.get(object_name(item.name)):
            x1, y1, x2, y2 = item.bbox
            fx, fy = depth.camera.focal
            size = max((x2 - x1) / fx, (y2 - y1) / fy) * _distance(item, depth)
            if size > 0:
                sizes.append((size / usual, size, item.name))
    too_large = [entry for entry in sizes if entry[0] > _TOLERANCE]
    too_small = [entry for entry in sizes if entry[0] < 1 / _TOLERANCE]
    for absurd in (too_large, too_small):
        if 2 * len(absurd) > len(sizes):
            _, size, name = absurd[0]
            raise InputError(f"it makes the {name} {size:.2g} m long; {_ADVICE}")


def _distance(item: Object, depth: DepthMap) -> float:
    """The lower quartile in its box, since background shows there too. 0 if there is no depth."""
    patch = depth.metres[depth.region(item.bbox, margin=False)]
    known = patch[np.isfinite(patch)]
    return float(np.partition(known, len(known) // 4)[len(known) // 4]) if len(known) else 0.0
