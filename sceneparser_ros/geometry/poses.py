"""Where on a part's surface to act, facing which way; and boxes around things."""

from typing import NamedTuple

import cv2
import numpy as np

from sceneparser_ros.core.arrays import Bools, Floats
from sceneparser_ros.core.hierarchy import Point
from sceneparser_ros.geometry.depth import DepthMap, Window
from sceneparser_ros.geometry.point_clouds import (
    centroid,
    cross,
    median,
    plane_distances,
    principal_axes,
)
from sceneparser_ros.geometry.segmentation import Plane, depth_discontinuity

_ELONGATED = 1.15  # a part has a long axis if it spreads this much more one way
_CURVED = 0.6  # a face is curved if a quadric leaves less than this of a plane's error
_NEARBY = 0.035  # metres around the point that give its normal
_ALONG_BAR = 1.1  # of a loop's spread: as far as its bar is taken to be straight
_THINNEST = 0.005
_TOUCHING = 0.03


class Contact(NamedTuple):
    position: Floats
    axes: Floats | None  # 3x3, with x, y and z as columns
    width: float | None


def contact(
    depth: DepthMap,
    window: Window,
    mask: Bools,
    rest: Bools,
    pixel: Point,
    centre: Floats,
    known: Point | None = None,
) -> Contact:
    """The pose for a 2D point. `rest` is the object outside the part, and `centre` its middle.

    `known` is the pixel that an earlier frame's contact has moved to, which keeps the pose still.
    """
    xs, ys = window.pixels

    def cell_of(point: Point) -> tuple[int, int]:
        return int(np.abs(ys - point[1]).argmin()), int(np.abs(xs - point[0]).argmin())

    in_hole = not mask[cell_of(pixel)]
    pixel = known or pixel
    cell = cell_of(pixel)
    if not mask[cell]:
        cell = _nearest(mask, cell) if known else _onto_part(mask, rest, cell)
        pixel = xs[cell[1]], ys[cell[0]]
    about = float(window.points[cell][2])
    position = depth.point(pixel, about, float(depth_discontinuity(about, window.pitch)))
    points = window.points[mask] - position
    spread, axes = principal_axes(points)
    normal = _normal(points, window.pitch * about)
    if normal is None:
        return Contact(position, None, None)
    z = normal if normal @ position > 0 else -normal
    if in_hole:  # a loop has no long axis of its own, but its bar has one
        bar = points[np.linalg.norm(points, axis=1) < _ALONG_BAR * spread[0]]
        if len(bar) > 2:
            spread, axes = principal_axes(bar)
    x = axes[0] - (axes[0] @ z) * z
    if spread[0] < _ELONGATED * spread[1] or np.linalg.norm(x) < 0.5:
        return Contact(position, None, None)
    x /= np.linalg.norm(x)
    # Away from the object's middle if the part sticks out; else to the right, or down.
    outward = (position + centroid(points) - centre) @ x
    if abs(outward) <= spread[0]:
        outward = x @ (1, 0.6, 0.1)
    x *= np.sign(outward) or 1
    frame = np.column_stack([x, cross(z, x), z])
    return Contact(position, frame, _width(points @ frame, window.pitch * about))


def _nearest(mask: Bools, cell: tuple[int, int]) -> tuple[int, int]:
    cells = np.argwhere(mask)
    row, column = cells[np.square(cells - cell).sum(axis=1).argmin()]
    return int(row), int(column)


def _onto_part(mask: Bools, rest: Bools, cell: tuple[int, int]) -> tuple[int, int]:
    """For a point in a handle's hole: the middle of its bar, near the point and off the body."""

    def distance(region: Bools) -> Floats:
        return np.asarray(cv2.distanceTransform(region.astype(np.uint8), cv2.DIST_L2, 5))

    rows, columns = np.indices(mask.shape)
    cost = np.hypot(rows - cell[0], columns - cell[1]) - 3 * distance(mask)
    if rest.any():
        cost -= 1.5 * distance(~rest)
    row, column = np.unravel_index(np.where(mask, cost, np.inf).argmin(), mask.shape)
    return int(row), int(column)


def _normal(points: Floats, pitch: float) -> Floats | None:
    """Of the face that most of the nearby points lie on; the contact is at the origin.

    By least median of squares, since a plain fit leans towards whichever side of a bar is in view.
    """
    nearby = points[np.linalg.norm(points, axis=1) < max(_NEARBY, 6 * pitch)].astype(float)
    nearby = nearby[:: len(nearby) // 600 + 1]
    if len(nearby) < 12:
        return None
    away = plane_distances(nearby)
    away = away[median(away).argmin()]
    for _ in range(3):
        face = nearby[away <= 2.5 * median(away) + 1e-5]
        spread, axes = principal_axes(face)
        middle = centroid(face)
        away = np.abs((nearby - middle) @ axes[2])
    if spread[1] < max(0.6 * pitch, 1.5 * spread[2]):  # too narrow, or too rough, to have a side
        return None
    # On a curved face, take the slope at the contact and not the mean slope.
    u, v, height = (face @ axes.T).T
    terms = np.column_stack([u, v, u * u, v * v, u * v, np.ones_like(u)])
    fitted = np.linalg.lstsq(terms, height, rcond=None)[0]
    if np.std(terms @ fitted - height) > _CURVED * spread[2]:
        return np.asarray(axes[2])
    normal = axes[2] - fitted[:2] @ axes[:2]
    return np.asarray(normal / np.linalg.norm(normal))


def _width(local: Floats, pitch: float) -> float:
    """Across the unbroken run of the part that holds the point, which is at the origin."""
    band = np.abs(local[:, 0]) <= np.abs(local[:, 0]).min() + 2 * pitch
    across = np.sort(local[band, 1])
    runs = np.split(across, np.flatnonzero(np.diff(across) > 4 * pitch) + 1)
    run = min(runs, key=lambda run: np.abs(run).min())
    return float(run[-1] - run[0] + pitch)


def oriented_box(points: Floats, planes: list[Plane]) -> tuple[Floats, Floats, Floats]:
    """The centre, axes as columns, and size of a box around a thing seen from one side.

    The camera cannot see an object's back, so its box is extended to the plane that it stands on,
    and is assumed to be at least as deep as it is wide.
    """
    middle = centroid(points)
    touched = [p for p in planes if abs(p.height(points).min()) < _TOUCHING + p.tolerance]
    _, (u, _, up) = principal_axes(points)
    if touched:
        up = touched[0].normal
    # The smallest rectangle around the footprint, by rotating calipers.
    v = cross(up, u if abs(u @ up) < 0.9 else np.roll(up, 1) * (1, -1, 1))
    v /= np.linalg.norm(v)
    u = cross(v, up)
    footprint = (points @ np.column_stack([u, v])).astype(np.float32)  # [n, 2]
    angle = np.radians(cv2.minAreaRect(footprint)[2])
    x = np.cos(angle) * u + np.sin(angle) * v
    axes = np.column_stack([x, cross(up, x), up])
    local = axes.T @ points.T
    low = local.min(axis=1)
    high = local.max(axis=1)
    if touched:
        low[2] = min(low[2], touched[0].offset)
    view = middle @ axes
    hidden = int(np.abs(view).argmax())
    if not (touched and hidden == 2):
        lacking = max(np.delete(high - low, hidden).min() - (high - low)[hidden], 0)
        far_side = high if view[hidden] > 0 else low
        far_side[hidden] += lacking * np.sign(view[hidden])
    return axes @ (low + high) / 2, axes, np.maximum(high - low, _THINNEST)
