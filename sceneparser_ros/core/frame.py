"""A camera frame, wherever it came from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sceneparser_ros.core.arrays import Floats, Rgb, Size
from sceneparser_ros.core.camera import Camera, as_matrix, upright_turn
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.reasons import Reason

# The names of the frames that results from arrays are in, without a pose and with one.
CAMERA_FRAME = "camera"
WORLD_FRAME = "world"


@dataclass(frozen=True, eq=False)
class Depth:
    """All that 3D needs, bound to a frame when it arrives."""

    # Gives `metres`. Most frames are never lifted, so decoding and registering wait until then.
    read: Callable[[], Floats]
    camera: Camera  # the colour image's
    frame_id: str  # of the results
    to_output: Floats  # 4x4, from the colour camera's optical frame to `frame_id`
    to_fixed: Floats | None = None  # 4x4, from there to a frame in which objects stay put

    @cached_property
    def metres(self) -> Floats:
        """Float32 over the colour camera's whole view, at any resolution. NaN where unknown."""
        return self.read()

    @cached_property
    def points_to_output(self) -> Floats:
        """4x4, from points along the camera's rays, which a stereo pair's offset moves."""
        matrix = self.to_output.copy()
        matrix[:3, 3] += matrix[:3, :3] @ self.camera.origin
        return matrix

    @cached_property
    def output_to_points(self) -> Floats:
        return np.linalg.inv(self.points_to_output)


@dataclass(frozen=True, eq=False)
class Frame:
    rgb: Rgb | None  # None: it could not be read, and `error` says why
    stream: str = ""  # frames of one camera or recording share it
    image_path: str | None = None
    stamp_ns: int | None = None  # None for a still image
    error: str | None = None
    frame_id: str = ""  # the camera's optical frame
    depth: Depth | None = None
    no_depth: Reason | None = None  # why a camera's frame has none
    repeated_ns: int = 0  # how long before this frame its stamp first arrived
    rotate: int | None = None  # degrees clockwise that make it upright, if gravity shows that

    @classmethod
    def from_arrays(
        cls,
        rgb: ArrayLike,
        depth: ArrayLike | None = None,
        intrinsics: ArrayLike | Camera | None = None,
        pose: ArrayLike | None = None,
        stream: str = "",
        stamp_ns: int | None = None,
    ) -> "Frame":
        """A frame from uint8 colour [height, width, 3], and for 3D, depth that is aligned with it.

        `depth` is float metres [height, width], with 0 or NaN for none. `intrinsics` is 3x3.
        `pose` is 4x4, from the optical frame to one whose z is up, and results are in that frame.
        Frames with one `stream` and rising stamps are one camera's, and their objects keep ids.
        """
        colour = np.array(rgb, order="C")  # a copy, since a driver may fill its buffer again
        check_rgb(colour)
        size = colour.shape[1], len(colour)
        if stamp_ns is not None and not (isinstance(stamp_ns, int | np.integer) and stamp_ns >= 0):
            raise InputError(f"stamp_ns is a whole number of nanoseconds, not {stamp_ns!r}")
        to_world = None if pose is None else _rigid(pose)
        return cls(
            colour,
            stream,
            stamp_ns=None if stamp_ns is None else int(stamp_ns),
            frame_id=CAMERA_FRAME,
            depth=None if depth is None else _bound_depth(depth, intrinsics, to_world, size),
            rotate=None if to_world is None else upright_turn(to_world[2, :3]),
        )

    @property
    def time_ns(self) -> int:
        """When it was captured. A driver that stamps nothing gets a clock from its arrivals."""
        return self.stamp_ns or self.repeated_ns

    @property
    def age_ns(self) -> int:
        """How old it was when it arrived, as far as can be known."""
        return self.repeated_ns if self.stamp_ns else 0


def check_rgb(rgb: np.ndarray) -> None:
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or not rgb.size:
        raise InputError(
            f"expected uint8 RGB of shape (height, width, 3), got {rgb.dtype} {rgb.shape}"
        )


def _bound_depth(
    depth: ArrayLike, intrinsics: ArrayLike | Camera | None, to_world: Floats | None, size: Size
) -> Depth:
    metres = _metres(depth, size)
    if intrinsics is None:
        raise InputError("depth needs the camera's intrinsics")
    if isinstance(intrinsics, Camera):
        camera = intrinsics.resized(size)
    else:
        camera = Camera.from_matrix(intrinsics, size)
    if to_world is None:
        return Depth(lambda: metres, camera, CAMERA_FRAME, np.eye(4))
    return Depth(lambda: metres, camera, WORLD_FRAME, to_world, np.eye(4))


def _metres(depth: ArrayLike, size: Size) -> Floats:
    values = np.asarray(depth)
    if values.ndim == 3 and values.shape[2] == 1:  # as simulators give it
        values = values[..., 0]
    if values.dtype.kind != "f":
        raise InputError(f"depth is float metres, not {values.dtype}; divide millimetres by 1000")
    if values.ndim != 2:
        raise InputError(f"depth has the shape (height, width), not {values.shape}")
    if values.shape[::-1] != size:
        sizes = "the depth image is {}x{}, but the colour image {}x{}; align depth to colour"
        raise InputError(sizes.format(*values.shape[::-1], *size))
    measured = np.isfinite(values) & (values > 0)
    return np.ascontiguousarray(np.where(measured, values, np.nan), np.float32)


def _rigid(pose: ArrayLike) -> Floats:
    matrix = as_matrix(pose, 4, "pose")
    if not np.allclose(matrix[3], [0, 0, 0, 1], atol=1e-6):
        raise InputError("pose must end with the row [0, 0, 0, 1]; is it transposed?")
    turn = matrix[:3, :3]
    if not np.allclose(turn.T @ turn, np.eye(3), atol=0.01) or np.linalg.det(turn) < 0:
        raise InputError("pose must be a rotation and a translation, with no scale or mirror")
    return matrix
