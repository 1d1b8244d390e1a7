"""What has come in front of a followed object since it was parsed.

The parsed frame's depth is moved as the object has moved. Whatever is nearer than that now is
something else: a hand, the arm or another object.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sceneparser_ros.core.arrays import Bools, Floats
from sceneparser_ros.core.frame import Depth
from sceneparser_ros.core.hierarchy import Affordance, Box, Object, Point
from sceneparser_ros.geometry.depth import DepthMap, Window
from sceneparser_ros.geometry.transforms import apply

_SAMPLES = 300  # of the object's surface, which measure its change in depth
_LEAST_SAMPLES = 6
_SCALE_ERROR = 0.12  # of the depth: how wrong optical flow may be about an object's approach
_SLIP = 2  # pixels by which flow may miss a point that has not moved
_PARALLAX = 0.06  # and this share of the distance that it has
_MOST_SLIP = 12
_CLEARANCE = 0.008  # metres around a contact that must be in view
_MOST_COVERED = 0.25  # of a part's box


def tolerance(depth: Floats | float) -> Floats:
    """Metres by which two measurements of one surface may differ. Stereo's error is quadratic."""
    return np.asarray(0.006 + 0.008 * np.square(depth))


@dataclass
class Parsed:
    """An object as it was parsed, with that frame's depth if it had any."""

    item: Object
    depth: Depth | None
    surface: "Surface | None" = None  # made when a later frame first needs it

    def contact(self, affordance: Affordance) -> tuple[Point, float] | None:
        """The pixel and the depth of its pose, which for a handle is not its 2D point."""
        if affordance.position is None or self.depth is None:
            return None
        point = apply(self.depth.output_to_points, np.array([affordance.position]))  # [1, 3]
        x, y = self.depth.camera.pixels(point)[0].tolist()
        return (x, y), float(point[0, 2])


class Surface:
    """The parsed frame's depth, and samples of it that lie on the object."""

    def __init__(self, depth: DepthMap, window: Window, mask: Bools) -> None:
        self.depth = depth
        core = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        rows, columns = np.nonzero(core if core.sum() >= 4 * _LEAST_SAMPLES else mask)
        chosen = slice(None, None, len(rows) // _SAMPLES + 1)
        rows = rows[chosen]
        columns = columns[chosen]
        self.pixels = np.column_stack([window.pixels[0][columns], window.pixels[1][rows]])  # [n, 2]
        self.depths = window.points[rows, columns, 2]  # [n]


class Cover:
    """What hides an object in the current frame. `motion` is 2x3, from parsed pixels to these."""

    def __init__(self, surface: Surface, motion: Floats, depth: DepthMap, box: Box) -> None:
        self._motion = motion
        self._depth = depth
        self._zoom = float(np.hypot(*motion[:, 0]))
        self._origin = self._moved(surface.pixels).mean(axis=0)
        self._region = depth.region(box)
        change = self._fit_change(surface)
        self.is_whole = change is None  # nothing of the object's own surface is left to see
        self._change = np.zeros(3) if change is None else change
        self._covered = self._nearer_than(surface)  # over the region

    def uncovered(self) -> DepthMap:
        """The current depth without what covers the object."""
        if not self._covered.any():
            return self._depth
        patch = np.where(self._covered, np.nan, self._depth.metres[self._region])
        return self._depth.patched(self._region, patch)

    def expect(self, pixel: Point, depth: float) -> tuple[Point, Floats]:
        """Where a point of the parsed frame should be now: its pixel, and its place [3]."""
        moved = self._moved(np.array([pixel]))
        x, y = moved[0].tolist()
        now = depth / self._zoom + self._change_at(x, y)
        return (x, y), self._depth.camera.rays(moved)[0] * now

    def hides_part(self, box: Box) -> bool:
        return self._share(box) > _MOST_COVERED

    def hides_point(self, pixel: Point, depth: float) -> bool:
        x, y = pixel
        reach = max(_CLEARANCE * self._depth.camera.focal[0] / depth, 2)
        return self._share((x - reach, y - reach, x + reach, y + reach)) > 0.1

    def _share(self, box: Box) -> float:
        rows, columns = self._depth.region(box, margin=False)
        top = self._region[0].start
        left = self._region[1].start
        rows = slice(max(rows.start - top, 0), max(rows.stop - top, 0))
        columns = slice(max(columns.start - left, 0), max(columns.stop - left, 0))
        patch = self._covered[rows, columns]
        return np.count_nonzero(patch) / max(patch.size, 1)

    def _moved(self, pixels: Floats) -> Floats:
        return np.asarray(pixels @ self._motion[:, :2].T + self._motion[:, 2])

    def _change_at(self, x: Floats | float, y: Floats | float) -> Floats:
        level, across, down = self._change
        return np.asarray(level + across * (x - self._origin[0]) + down * (y - self._origin[1]))

    def _fit_change(self, surface: Surface) -> Floats | None:
        """The change in depth that flow's zoom leaves unexplained, as a plane over the image.

        By IRLS with Tukey's weights. It starts behind the median, since what covers is nearer.
        """
        pixels = self._moved(surface.pixels)
        expected = surface.depths / self._zoom
        changes = self._depth.at(pixels) - expected
        distance = float(expected.mean())
        plausible = np.abs(changes) < _SCALE_ERROR * distance
        if np.count_nonzero(plausible) < max(_LEAST_SAMPLES / 2, 0.2 * np.isfinite(changes).sum()):
            return None
        changes = changes[plausible]
        design = np.column_stack([np.ones(len(changes)), pixels[plausible] - self._origin])
        rank = 2 * len(changes) // 3
        fitted = np.array([np.partition(changes, rank)[rank], 0, 0])
        limit = 1.5 * tolerance(distance)
        for _ in range(3):
            weights = np.square(1 - np.square((changes - design @ fitted) / limit).clip(max=1))
            weighted = design.T * weights
            ridge = np.diag([1e-9, 10, 10])  # a thin object does not show its tilt across
            fitted = np.linalg.solve(weighted @ design + ridge, weighted @ changes)
        return fitted

    def _nearer_than(self, surface: Surface) -> Bools:
        now = self._depth.metres[self._region]
        if not now.size:
            return np.zeros(now.shape, bool)
        rows, columns = self._region
        # From an index into the region to the colour pixel, the parsed pixel and its depth's index.
        sx, sy = self._depth.scale
        to_pixel = [[1 / sx, 0, (columns.start + 0.5) / sx], [0, 1 / sy, (rows.start + 0.5) / sy]]
        to_parsed = cv2.invertAffineTransform(self._motion) @ np.vstack([to_pixel, [0, 0, 1]])
        to_index = to_parsed * surface.depth.scale[:, None] - [[0, 0, 0.5]]
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        before = cv2.warpAffine(surface.depth.metres, to_index, now.shape[::-1], flags=flags)

        # The nearest depth within flow's error. Where there was none, the object may have been.
        travel = np.linalg.norm(self._origin - surface.pixels.mean(axis=0))
        slip = int(np.ceil(min(_SLIP + _PARALLAX * travel, _MOST_SLIP) * sx))
        before = np.where(before > 0, before, surface.depths.min())
        before = cv2.erode(before, np.ones((2 * slip + 1, 2 * slip + 1), np.uint8))
        xs = (np.arange(columns.start, columns.stop) + 0.5) / sx
        ys = (np.arange(rows.start, rows.stop) + 0.5) / sy
        # A camera's approach takes the same distance off every depth, and not the same share.
        approach = surface.depths.mean() * (1 - 1 / self._zoom)
        expected = np.minimum(before / self._zoom, before - approach)
        expected = expected + self._change_at(xs, ys[:, None])
        # What moves behind the object hides nothing.
        expected = np.minimum(expected, surface.depths.max() / self._zoom + self._change[0])
        nearer = (now < expected - tolerance(expected)).view(np.uint8)
        nearer = cv2.morphologyEx(nearer, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))  # speckle
        return np.asarray(cv2.dilate(nearer, np.ones((5, 5), np.uint8)), bool)  # and its soft edge
