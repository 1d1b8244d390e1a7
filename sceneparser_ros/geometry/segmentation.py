"""Which depth samples in a box belong to the thing, and which to what is around it.

The ring around the box shows the surroundings. Its planes, and surfaces that run on into it, are
not the thing. The same test separates an object from its table, and a handle from its drawer.
"""

from typing import NamedTuple

import cv2
import numpy as np

from sceneparser_ros.core.arrays import Bools, Floats
from sceneparser_ros.geometry.depth import Window
from sceneparser_ros.geometry.point_clouds import centroid, median, plane_distances, principal_axes

_LEAST_SAMPLES = 6
_SPAN = 0.5  # of the box, each way: anything smaller is not what the box was drawn around
_FINEST = 0.003  # metres that a thing must stand out from a plane


class Plane(NamedTuple):
    normal: Floats  # towards the camera
    offset: float
    tolerance: float

    def height(self, points: Floats) -> Floats:
        return np.asarray(points @ self.normal - self.offset)

    def holds(self, points: Floats) -> Bools:
        return np.abs(self.height(points)) < self.tolerance


class Segment(NamedTuple):
    mask: Bools  # over the window
    planes: list[Plane]  # the surroundings; none if the thing lies flush with them
    near: float
    far: float
    surroundings: list[Plane]  # the ring's planes, also if the thing lies flush with them
    runs_on: bool  # its surface goes on beyond its box

    def admits(self, points: Floats) -> Bools:
        """Which samples of a finer window could be this thing's."""
        possible = (points[..., 2] >= self.near) & (points[..., 2] <= self.far)
        for plane in self.planes:
            possible &= ~plane.holds(points)
        return np.asarray(possible)


def depth_discontinuity(depth: Floats | float, pitch: float) -> Floats:
    """A step in depth between neighbouring samples that no one surface makes."""
    return np.asarray(0.005 + depth * (0.005 + 4 * pitch))


def segment(window: Window, whole: Segment | None = None) -> Segment | None:
    """The thing in the window's box; within `whole`, if it is a part. None if depth misses it."""
    points = window.points
    inside = window.inside
    known = np.isfinite(points[..., 2])
    possible = whole.admits(points) if whole else known
    if np.count_nonzero(possible & inside) < _LEAST_SAMPLES:
        return None
    ring = points[possible & window.ring]
    # A part's plane must surround it, or a curved body would be cut by its own tangent.
    share = 0.4 * window.ring.sum() / max(len(ring), 1) if whole else 0.2
    planes = _planes(ring, share)
    surroundings = planes
    standing = possible.copy()
    for plane in planes:
        standing &= ~plane.holds(points)
    mask = _main_surfaces(window, standing, contained=True)
    if runs_on := not _spans(mask, inside):
        # Nothing stands out. Either the thing is flush, or the sensor cannot see it.
        if _has_hole(inside & ~known, inside):
            return None
        mask = _main_surfaces(window, possible, contained=False)
        planes = []
        if not _spans(mask, inside) or mask.sum() < 0.5 * (possible & inside).sum():
            return None
    depths = points[..., 2][mask]
    slack = float(depth_discontinuity(depths.max(), window.pitch))
    return Segment(mask, planes, depths.min() - slack, depths.max() + slack, surroundings, runs_on)


def _planes(points: Floats, share: float) -> list[Plane]:
    """By RANSAC, the planes that each hold this share of the points."""
    points = points[:: len(points) // 300 + 1].astype(float)
    least = max(share * len(points), 2 * _LEAST_SAMPLES)
    planes = []
    while len(points) >= least:
        close = plane_distances(points) < _FINEST * (1 + points[:, 2] ** 2)
        on = close[close.sum(axis=1).argmax()]
        if on.sum() < least:
            break
        normal = principal_axes(points[on])[1][2]
        middle = centroid(points[on])
        if normal @ middle > 0:
            normal = -normal
        scatter = 1.48 * median(np.abs((points[on] - middle) @ normal))  # sigma, from the MAD
        plane = Plane(normal, float(normal @ middle), max(4 * float(scatter), _FINEST))
        points = points[~(on | plane.holds(points))]
        # Points along one line of the image, or across an edge, give a plane seen edge-on.
        if -plane.offset > 0.05 * np.linalg.norm(middle):
            planes.append(plane)
    return planes


def _main_surfaces(window: Window, usable: Bools, *, contained: bool) -> Bools:
    """In the box, the widest smooth surface and those beside it in depth."""
    if np.count_nonzero(usable & window.inside) < _LEAST_SAMPLES:
        return np.zeros_like(usable)
    depth = np.where(usable, window.points[..., 2], np.nan)
    step = depth_discontinuity(depth, window.pitch)
    # Connected components, with samples on even cells and the links between them on odd ones.
    links = np.zeros((2 * len(depth) - 1, 2 * depth.shape[1] - 1), np.uint8)
    links[::2, ::2] = usable
    links[1::2, ::2] = np.abs(np.diff(depth, axis=0)) < step[1:]
    links[::2, 1::2] = np.abs(np.diff(depth, axis=1)) < step[:, 1:]
    count, grid = cv2.connectedComponents(links, connectivity=4)
    labels = grid[::2, ::2].astype(np.int64)
    sizes = np.bincount(labels[window.inside], minlength=count)
    kept = sizes >= max(_LEAST_SAMPLES, 0.01 * window.inside.sum())
    kept[0] = False
    if contained:
        kept &= np.bincount(labels[window.ring], minlength=count) < 0.5 * sizes
    if not kept.any():
        return np.zeros_like(usable)
    # By extent, since the background in a loop's hole can have more samples than the loop.
    merits = [_extent(labels == n) if contained else sizes[n] for n in np.flatnonzero(kept)]
    main = depth[(labels == np.flatnonzero(kept)[np.argmax(merits)]) & window.inside]
    reach = 0.3 * main.mean() * window.pitch * np.sqrt(window.inside.sum())
    within = window.inside & usable
    means = np.bincount(labels[within], depth[within], count) / sizes.clip(1)
    kept &= (means > main.min() - reach) & (means < main.max() + reach)
    return np.asarray(kept[labels] & window.inside)


def _extent(mask: Bools) -> int:
    _, _, width, height = cv2.boundingRect(mask.view(np.uint8))
    return (2 * width - 1) * (2 * height - 1)  # in cells of samples and links


def _spans(mask: Bools, inside: Bools) -> bool:
    ours, box = (np.array(cv2.boundingRect(m.astype(np.uint8))[2:]) for m in (mask, inside))
    return bool((ours >= _SPAN * box).all())


def _has_hole(unknown: Bools, inside: Bools) -> bool:
    """Whether the missing depth could be the thing itself. Scattered dropouts are not."""
    count, labels = cv2.connectedComponents(unknown.astype(np.uint8), connectivity=8)
    if count == 1:
        return False
    largest = labels == 1 + np.bincount(labels.ravel().astype(np.int64))[1:].argmax()
    return _spans(largest, inside) or bool(largest.sum() > 0.25 * inside.sum())
