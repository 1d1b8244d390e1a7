"""A calibrated camera, for the pixels that its images really have."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from sceneparser_ros.core.arrays import Floats, Size
from sceneparser_ros.core.errors import InputError

_SAME_SHAPE = 0.01
_LEAST_TILT = math.sin(math.radians(25))  # from straight down; nearer to it, no side is the top


@dataclass(frozen=True)
class Camera:
    """As for boxes, the image spans (0, 0) to `size`, so a pixel's centre is at a half."""

    size: Size
    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    fisheye: bool = False
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)  # a stereo pair's right camera is offset

    @classmethod
    def from_matrix(cls, matrix: ArrayLike, size: Size) -> "Camera":
        """From a 3x3 pinhole matrix as OpenCV and ROS have it, for an image of that size."""
        k = as_matrix(matrix, 3, "intrinsics")
        (fx, skew, cx), (below, fy, cy), last_row = k.tolist()
        if not np.allclose([skew, below, *last_row], [0, 0, 0, 0, 1], atol=1e-6):
            hint = "; is it transposed?" if k[2, :2].any() else ""
            raise InputError(f"intrinsics must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]{hint}")
        width, height = size
        if min(fx, fy) < 0.1 * max(size):  # a pinhole with a view of 157 degrees
            raise InputError(f"intrinsics: {fx:g} and {fy:g} are not focal lengths in pixels")
        if not 0.5 < fx / fy < 2:
            raise InputError(f"intrinsics: fx is {fx:g} but fy {fy:g}; the order is fx, fy, cx, cy")
        if not (0.27 < cx / width < 0.73 and 0.27 < cy / height < 0.73):
            raise InputError(
                f"intrinsics: the centre ({cx:g}, {cy:g}) is far from that of the "
                f"{width}x{height} image; are they for another resolution?"
            )
        return cls(size, (fx, fy), (cx + 0.5, cy + 0.5))

    def resized(self, size: Size) -> "Camera":
        """For the same view at another resolution."""
        sx = size[0] / self.size[0]
        sy = size[1] / self.size[1]
        if abs(sx / sy - 1) > _SAME_SHAPE:
            shapes = "{}x{} image does not have the shape of its {}x{} calibration"
            raise InputError("a " + shapes.format(*size, *self.size))
        fx, fy = self.focal
        cx, cy = self.centre
        return replace(self, size=size, focal=(fx * sx, fy * sy), centre=(cx * sx, cy * sy))

    def sees_as(self, other: "Camera") -> bool:
        """Whether both have one view, to within half a pixel, whatever their resolutions."""
        shares = np.array([(0, 0), (1, 0), (0.5, 0.5), (0.25, 0.75), (1, 1)])
        apart = np.abs(self.rays(shares * self.size) - other.rays(shares * other.size)).max()
        return self.origin == other.origin and bool(apart < 0.5 / min(*self.focal, *other.focal))

    def rays(self, pixels: Floats) -> Floats:
        """[n, 3] points at depth 1, from pixels [n, 2]."""
        flat = (np.asarray(pixels, float) - self.centre) / self.focal
        if self.distortion:
            import cv2  # here, so that --help does not wait for it

            lens = flat[:, None], np.eye(3), np.array(self.distortion)
            until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-3 / self.focal[0])
            if self.fisheye:
                flat = np.asarray(cv2.fisheye.undistortPoints(*lens))[:, 0]
            elif hasattr(cv2, "undistortPointsIter"):  # OpenCV 4
                flat = np.asarray(cv2.undistortPointsIter(*lens, None, None, until))[:, 0]
            else:
                flat = np.asarray(cv2.undistortPoints(*lens, criteria=until))[:, 0]
        return np.column_stack([flat, np.ones(len(flat))])

    def pixels(self, points: Floats) -> Floats:
        """[n, 2] pixels, from points [n, 3] in front of the camera. NaN outside the lens's view."""
        flat = points[:, :2] / points[:, 2:]
        if self.distortion:
            import cv2

            # A lens's polynomial folds points from far outside the view back into the image.
            view = ray_grid(self)[::4, ::4, :2].reshape(-1, 2)
            seen = ((flat >= 1.05 * view.min(0)) & (flat <= 1.05 * view.max(0))).all(axis=1)
            lens = np.zeros(3), np.zeros(3), np.eye(3), np.array(self.distortion)
            project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
            flat = np.asarray(project(points[:, None].astype(float), *lens)[0], float)[:, 0]
            flat[~seen] = np.nan
        return np.asarray(flat * self.focal + self.centre)


def as_matrix(values: ArrayLike, side: int, name: str) -> Floats:
    """A square matrix of finite numbers, or else an `InputError` that names it."""
    try:
        matrix = np.array(values, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a {side}x{side} matrix of numbers") from None
    if matrix.shape != (side, side):
        raise InputError(f"{name} must be {side}x{side}, not of shape {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise InputError(f"{name} must not hold NaN or infinity")
    return matrix


def upright_turn(up: Floats) -> int | None:
    """Degrees clockwise that bring `up` [3], in the optical frame, to the top of the image.

    None for a camera that looks straight down or up.
    """
    right, down, _ = up
    if math.hypot(right, down) < _LEAST_TILT:
        return None
    return round(math.atan2(-right, -down) / (math.pi / 2)) % 4 * 90


@lru_cache(maxsize=16)
def ray_grid(camera: Camera) -> Floats:
    """[height, width, 3]: every pixel's ray."""
    width, height = camera.size
    centres = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1) + 0.5
    return camera.rays(centres.reshape(-1, 2)).reshape(height, width, 3).astype(np.float32)
