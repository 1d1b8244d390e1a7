"""Parsing a turned camera's image upright, and giving the result in the sensor's own pixels."""

import cv2
import numpy as np
from numpy.typing import NDArray

from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.hierarchy import Box, Object, Point, Scene

CLOCKWISE = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def upright(rgb: NDArray[np.uint8], degrees: int) -> NDArray[np.uint8]:
    return np.asarray(cv2.rotate(rgb, CLOCKWISE[degrees]), np.uint8) if degrees else rgb


def turn_back(scene: Scene, degrees: int, size: Size) -> None:
    """Move a scene from the upright image to the sensor's image, whose size is given."""
    if not degrees:
        return
    scene.rotate = degrees
    scene.objects = [_object(item, degrees, size) for item in scene.objects]
    scene.answers = [answer.model_copy() for answer in scene.answers]
    for answer in scene.answers:
        answer.objects = [_object(item, degrees, size) for item in answer.objects]


def upright_scene(scene: Scene) -> Scene:
    """A turned camera's scene in the pixels of its upright image."""
    size = (scene.width, scene.height) if scene.rotate == 180 else (scene.height, scene.width)
    objects = [_object(item, 360 - scene.rotate, size) for item in scene.objects]
    changes = {"width": size[0], "height": size[1], "rotate": 0, "objects": objects}
    return scene.model_copy(update=changes)


def _object(item: Object, degrees: int, size: Size) -> Object:
    item = item.model_copy(deep=True)  # a scene and its answers share their nodes
    item.bbox = _box(item.bbox, degrees, size)
    for part in item.parts:
        part.bbox = _box(part.bbox, degrees, size)
        for affordance in part.affordances:
            affordance.point = unturned_point(affordance.point, degrees, size)
    return item


def _box(box: Box, degrees: int, size: Size) -> Box:
    x1, y1 = unturned_point(box[:2], degrees, size)
    x2, y2 = unturned_point(box[2:], degrees, size)
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)


def unturned_point(point: Point, degrees: int, size: Size) -> Point:
    """From an image that was turned clockwise by `degrees`, to the one of `size` that it was."""
    x, y = point
    width, height = size
    if degrees == 90:
        return y, height - x
    if degrees == 180:
        return width - x, height - y
    return width - y, x
