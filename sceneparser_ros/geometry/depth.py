"""Depth as the colour camera sees it."""

from typing import NamedTuple

import numpy as np

from sceneparser_ros.core.arrays import Bools, Floats
from sceneparser_ros.core.camera import Camera, ray_grid
from sceneparser_ros.core.frame import Depth
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.geometry.holes import fill_scattered_holes
from sceneparser_ros.geometry.point_clouds import median
from sceneparser_ros.geometry.transforms import apply

Region = tuple[slice, slice]  # rows and columns

_SAMPLES = 72  # at most, along the side of a square of a box's area
_GAP = 0.04  # of a box's mean side: a detector's slack
_RING = 0.2  # of the same: where the surroundings end


def register(depth: Floats, sensor: Camera, pose: Floats, colour: Camera) -> Floats:
    """A sensor's depth in the colour camera's view, by z-buffering. `pose` is the sensor's."""
    # Slightly coarser than the sensor, so that no background shows between a surface's samples.
    scale = min(0.85 * sensor.focal[0] / colour.focal[0], 1)
    grid = colour.resized((round(colour.size[0] * scale), round(colour.size[1] * scale)))
    known = np.isfinite(depth)
    points: Floats = ray_grid(sensor)[known] * depth[known, None] + np.array(
        sensor.origin, np.float32
    )
    points = apply(pose.astype(np.float32), points) - np.array(colour.origin, np.float32)
    points = points[points[:, 2] > 0]
    nearest = np.full(grid.size[::-1], np.inf, np.float32)
    if len(points):
        pixels = grid.pixels(points)
        inside = ((pixels >= 0) & (pixels < grid.size)).all(axis=1)
        x, y = pixels[inside].astype(np.int64).T
        np.minimum.at(nearest.ravel(), y * grid.size[0] + x, points[inside, 2])
    return np.where(np.isfinite(nearest), nearest, np.nan)


class Window(NamedTuple):
    """A grid of samples over a box and its surroundings."""

    points: Floats  # [rows, columns, 3] in the camera's frame; NaN where unknown
    pixels: tuple[Floats, Floats]  # the colour image's x of each column and y of each row
    inside: Bools
    ring: Bools
    pitch: float  # metres between samples, at depth 1


class DepthMap:
    """Depth at any resolution, looked up by the colour image's pixels."""

    def __init__(self, metres: Floats, camera: Camera) -> None:
        self.metres = metres
        self.camera = camera
        self._grid = camera.resized(metres.shape[::-1])
        self.scale = np.divide(self._grid.size, camera.size)  # depth pixels to a colour pixel

    @classmethod
    def of(cls, depth: Depth, ignored: Bools | None = None) -> "DepthMap":
        """`ignored` is a mask of any resolution, over pixels whose depth is not to be used."""
        metres = depth.metres
        if ignored is not None:
            rows = np.arange(len(metres)) * len(ignored) // len(metres)
            columns = np.arange(metres.shape[1]) * ignored.shape[1] // metres.shape[1]
            metres = np.where(ignored[np.ix_(rows, columns)], np.nan, metres)
        return cls(metres, depth.camera)

    def region(self, box: Box, *, margin: bool = True) -> Region:
        """The depth pixels of a box, and with `margin` of its surroundings too."""
        low, high = np.reshape(box, (2, 2)) * self.scale
        reach = 5 + _RING * np.sqrt(np.prod(high - low)) if margin else 0.0
        left, top = np.clip(low - reach, 0, self._grid.size).astype(int)
        right, bottom = np.clip(high + reach, 0, self._grid.size).astype(int)
        return slice(top, bottom), slice(left, right)

    def patched(self, region: Region, patch: Floats) -> "DepthMap":
        metres = self.metres.copy()
        metres[region] = patch
        return DepthMap(metres, self.camera)

    def filled(self, box: Box) -> "DepthMap":
        """Without scattered holes in and around a box."""
        region = self.region(box)
        patch = fill_scattered_holes(self.metres[region])
        return self if patch is None else self.patched(region, patch)

    def at(self, pixels: Floats) -> Floats:
        """[n] depths at pixels [n, 2]. NaN outside the image."""
        cells = np.floor(pixels * self.scale).astype(int)
        seen = np.asarray(((cells >= 0) & (cells < self._grid.size)).all(axis=1))
        x, y = (cells * seen[:, None]).T
        return np.where(seen, self.metres[y, x], np.nan)

    def window(self, box: Box) -> Window:
        low, high = np.reshape(box, (2, 2)) * self.scale
        side = float(np.sqrt(np.prod(high - low)))
        # A thin part keeps a few samples across.
        step = max(min(int(np.ceil(side / _SAMPLES)), int(min(high - low) / 8)), 1)
        gap = 1 + _GAP * side
        rows, columns = (slice(span.start, span.stop, step) for span in self.region(box))
        xs, ys = (np.arange(span.start, span.stop, step) + 0.5 for span in (columns, rows))
        beyond = np.maximum.outer(
            np.maximum(low[1] - ys, ys - high[1]), np.maximum(low[0] - xs, xs - high[0])
        )
        return Window(
            ray_grid(self._grid)[rows, columns] * self.metres[rows, columns, None],
            (xs / self.scale[0], ys / self.scale[1]),
            beyond <= 0,
            beyond > gap,
            step / self._grid.focal[0],
        )

    def point(self, pixel: tuple[float, float], about: float, slack: float) -> Floats:
        """The 3D point at a pixel, from the depths around it that are near `about`."""
        x, y = np.multiply(pixel, self.scale).astype(int)
        around = self.metres[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        near = around[np.abs(around - about) < slack]
        return np.asarray(
            self.camera.rays(np.array([pixel]))[0] * (median(near) if len(near) else about)
        )
