"""Following one parse's objects through later frames, by optical flow."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from sceneparser_ros.core.arrays import Rgb, Size
from sceneparser_ros.core.boxes import area, contains, intersection
from sceneparser_ros.core.frame import Depth
from sceneparser_ros.core.hierarchy import Box, Object, Point, without_3d
from sceneparser_ros.geometry.occlusion import Parsed
from sceneparser_ros.tracking.appearance import Spots
from sceneparser_ros.tracking.corners import Corners, flow

_SIDE = 400  # frames are followed at this size, in colour: an edge can vanish in grey
_IN_VIEW = 0.6


def small_copy(rgb: Rgb) -> Rgb:
    scale = min(_SIDE / max(rgb.shape[:2]), 1)
    size = max(round(rgb.shape[1] * scale), 1), max(round(len(rgb) * scale), 1)
    step = max(int(0.5 / scale), 1)  # past twice the size, pixels add only time
    return np.asarray(cv2.resize(rgb[::step, ::step], size), np.uint8)


@dataclass
class Followed:
    """An object as it was parsed, and the shift, turn and scale that take it to where it is."""

    parsed: Parsed
    outlines: dict[Box, NDArray[np.float64]]  # for each of its boxes, [points, 2]
    corners: Corners  # in the small copy
    spots: Spots  # there too, at each affordance in order
    motion: NDArray[np.float64]  # 2x3, in the source's pixels

    def point(self, point: Point) -> Point:
        x, y = (self.motion @ (*point, 1)).tolist()
        return x, y

    def box(self, box: Box) -> Box:
        """Around its moved outline, since a turned box's own corners say little of the shape."""
        outline = self.outlines[box] @ self.motion[:, :2].T + self.motion[:, 2]
        x1, y1 = outline.min(axis=0).tolist()
        x2, y2 = outline.max(axis=0).tolist()
        return x1, y1, x2, y2

    def moved(self, small: Rgb, size: Size) -> tuple[Object, list[str]]:
        """Without 3D, and without what has left the image. Also names what is covered."""
        item = self.parsed.item
        view = (0, 0, *size)
        changed = iter(self.spots.changed(small, self.corners.motion))
        parts = []
        covered = []
        for part in item.parts:
            seen = []
            for affordance, is_covered in zip(part.affordances, changed, strict=False):
                point = self.point(affordance.point)
                if not contains(view, point):
                    continue
                if is_covered:
                    path = f"{item.name} #{item.id}", part.part_name, affordance.action
                    covered.append(" > ".join(path))
                else:
                    seen.append(without_3d(affordance, point=point))
            box = self.box(part.bbox)
            if intersection(box, view):
                parts.append(without_3d(part, bbox=_clipped(box, size), affordances=seen))
        return without_3d(item, bbox=_clipped(self.box(item.bbox), size), parts=parts), covered


def _clipped(box: Box, size: Size) -> Box:
    x1, y1, x2, y2 = box
    return max(x1, 0.0), max(y1, 0.0), min(x2, float(size[0])), min(y2, float(size[1]))


def start_following(
    objects: list[Object], small: Rgb, size: Size, depth: Depth | None
) -> list[Followed]:
    """Those of the objects that have corners to follow."""
    scale = np.divide(small.shape[1::-1] * 2, size * 2)
    followed = []
    for item in objects:
        x1, y1, x2, y2 = (item.bbox * scale + np.array([-3, -3, 4, 4])).clip(0).astype(int)
        patch = small[y1:y2, x1:x2]
        if min(patch.shape[:2]) < 4:
            continue
        corners = Corners.find(small, x1, y1, patch)
        if corners is None:
            continue
        rows, columns = np.nonzero(cv2.Canny(patch, 40, 80))
        edges = np.column_stack([columns + x1 + 0.5, rows + y1 + 0.5]) / scale[:2]
        boxes = [item.bbox, *(part.bbox for part in item.parts)]
        outlines = {box: _outline(box, edges) for box in boxes}
        parsed = Parsed(item, depth)
        spots = Spots(small, _touched_pixels(parsed) * scale[:2] - 0.5)
        followed.append(Followed(parsed, outlines, corners, spots, np.eye(2, 3)))
    return followed


def _touched_pixels(parsed: Parsed) -> NDArray[np.float64]:
    """[affordances, 2]: where each one's pose is, or else its 2D point."""
    pixels = []
    for part in parsed.item.parts:
        for affordance in part.affordances:
            contact = parsed.contact(affordance)
            pixels.append(contact[0] if contact else affordance.point)
    return np.array(pixels, float).reshape(-1, 2)


def _outline(box: Box, edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """The hull of the edges in a box, stretched to fill it; or else the box's corners."""
    low, high = np.reshape(box, (2, 2))
    inside = edges[((edges > low - 2) & (edges < high + 2)).all(axis=1)]
    if len(inside) < 3 or (np.ptp(inside, axis=0) < 0.7 * (high - low)).any():
        return np.array([low, high, (low[0], high[1]), (high[0], low[1])])
    hull = cv2.convexHull(inside.astype(np.float32))[:, 0].astype(float)
    return np.asarray(low + (hull - hull.min(axis=0)) * (high - low) / np.ptp(hull, axis=0))


def advance(followed: list[Followed], before: Rgb, after: Rgb, size: Size) -> list[Followed]:
    """Move the objects on to the next frame. Returns those that are not lost."""
    if not followed:
        return []
    found, errors = flow(before, after, np.concatenate([item.corners.now for item in followed]))
    scale = size[0] / before.shape[1]
    kept = []
    end = 0
    for item in followed:
        own = slice(end, end := end + len(item.corners.now))
        if not item.corners.move(found[own], errors[own]):
            continue
        turn = item.corners.motion[:, :2]
        shift = item.corners.motion[:, 2]
        item.motion = np.column_stack([turn, (shift + 0.5 - turn.sum(axis=1) / 2) * scale])
        box = item.box(item.parsed.item.bbox)
        if intersection(box, (0, 0, *size)) > _IN_VIEW * area(box):
            kept.append(item)
    return kept
