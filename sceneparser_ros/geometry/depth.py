"""Depth as the colour camera sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sceneparser_ros.geometry.camera import Camera, Floats, ray_grid
from sceneparser_ros.geometry.clouds import median
from sceneparser_ros.geometry.holes import fill_scattered_holes
from sceneparser_ros.geometry.transforms import apply
from sceneparser_ros.hierarchy import Box
from sceneparser_ros.sensors.messages import decode_depth

Bools = NDArray[np.bool_]
Region = tuple[slice, slice]  # rows and columns

_SAMPLES = 72  # at most, along the side of a square of a box's area
_GAP, _RING = 0.04, 0.2  # of a box's mean side: a detector's slack, and the surroundings' edge


@dataclass(frozen=True)
class DepthView:
    """All that 3D needs, bound to a frame when it arrives. Decoding waits until it is used."""

    message: Any
    camera: Camera  # the colour image's
    sensor: tuple[Camera, Floats] | None  # if not aligned: its camera, and its pose in ours
    frame_id: str  # of the results
    to_output: Floats  # 4x4, from the colour camera
    to_fixed: Floats | None  # 4x4, from the results' frame
    scale: float = 0.0  # metres in a unit of the message; 0 takes its encoding's

    @cached_property
    def metres(self) -> Floats:
        """Depth over the colour camera's whole view, at any resolution. NaN where unknown."""
        depth = decode_depth(self.message, self.scale)
        if self.sensor is None:
            self.camera.resized(depth.shape[::-1])  # refuses another shape
            return depth
        return _register(
            depth, self.sensor[0].resized(depth.shape[::-1]), self.sensor[1], self.camera
        )

    def depth_map(self, ignored: Bools | None = None) -> "DepthMap":
        """`ignored` is a mask of any resolution, over pixels whose depth is not to be used."""
        metres = self.metres
        if ignored is not None:
            rows, columns = (
                np.arange(n) * m // n for n, m in zip(metres.shape, ignored.shape, strict=True)
            )
            metres = np.where(ignored[np.ix_(rows, columns)], np.nan, metres)
        return DepthMap(metres, self.camera)

    @cached_property
    def points_to_output(self) -> Floats:
        """4x4, from points along the camera's rays, which a stereo pair's offset moves."""
        matrix = self.to_output.copy()
        matrix[:3, 3] = apply(matrix, np.array(self.camera.origin))
        return matrix

    @cached_property
    def from_output(self) -> Floats:
        return np.linalg.inv(self.points_to_output)


def _register(depth: Floats, sensor: Camera, pose: Floats, colour: Camera) -> Floats:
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
        self.metres, self.camera = metres, camera
        self._grid = camera.resized(metres.shape[::-1])
        self.scale = np.divide(self._grid.size, camera.size)  # depth pixels to a colour pixel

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
