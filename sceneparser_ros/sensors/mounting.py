"""What tf says about how a camera is mounted: its optical frame, and which way is up."""

import math
import re

import numpy as np

from sceneparser_ros.core.arrays import Floats
from sceneparser_ros.core.camera import upright_turn
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.reasons import No3DError
from sceneparser_ros.sensors.tf_buffer import TfBuffer

# REP 103: optical axes (right, down, forward), as columns in a body's (forward, left, up).
_OPTICAL_AXES = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_ALIGNED = 1 + 2 * math.cos(math.radians(10))  # the trace of a rotation by that angle
_SAME_PLACE = 0.002  # metres
_SAME_HOUSING = 0.2  # metres
_LOOKING_UP = math.sin(math.radians(25))


def optical_frame(transforms: TfBuffer, frame: str, calibrated: str, stamp_ns: int) -> str:
    """The frame whose z is an image's line of sight.

    That is the image's own `frame`, unless tf shows it to be a camera's body, with x forward.
    `calibrated` is the frame that its CameraInfo names, if any.
    """
    if calibrated not in ("", frame):
        if _lens_pose(transforms, frame, calibrated, stamp_ns) is not None:
            return calibrated
        if _lens_pose(transforms, calibrated, frame, stamp_ns) is not None:
            return frame
        raise No3DError(
            "bad_calibration",
            f"the calibration is for frame {calibrated!r}, but the image is in {frame!r}, "
            "and tf does not show that one is the other's optical frame",
        )
    lenses = _lenses(transforms, frame, stamp_ns)
    if not lenses:
        return frame
    if np.ptp([pose[:3, 3] for pose in lenses.values()], axis=0).max() > _SAME_PLACE:
        raise No3DError(
            "not_optical",
            f"{frame!r} is not an optical frame, and tf has several for it: "
            f"{', '.join(sorted(lenses))}; stamp the image or its CameraInfo with the right one",
        )
    return min(lenses, key=lambda name: (not _named_optical(name), name))


def _lenses(transforms: TfBuffer, body: str, stamp_ns: int) -> dict[str, Floats]:
    """The frames that are optical ones of this body, with their poses in it."""
    mount = transforms.ancestry(body)[:2][-1]  # a lens may hang beside its body, not under it
    lenses = {}
    for frame in transforms.frames:
        above = transforms.ancestry(frame)[1:]
        by_name = _named_optical(frame) and not _named_optical(body) and mount in above
        if not by_name and above[:1] != [body]:
            continue
        pose = _lens_pose(transforms, body, frame, stamp_ns)
        # Any link may happen to be turned like a lens, so one of another name must be in its place.
        if pose is not None and (by_name or np.linalg.norm(pose[:3, 3]) < _SAME_PLACE):
            lenses[frame] = pose
    own = {frame: pose for frame, pose in lenses.items() if body in transforms.ancestry(frame)}
    in_place = {f: pose for f, pose in lenses.items() if np.linalg.norm(pose[:3, 3]) < _SAME_PLACE}
    return own or in_place or lenses


def _lens_pose(transforms: TfBuffer, body: str, lens: str, stamp_ns: int) -> Floats | None:
    """4x4, if `lens` is near `body` and turned from it as an optical frame is."""
    try:
        pose = transforms.roughly(body, lens, stamp_ns)
    except InputError:
        return None
    aligned = np.trace(_OPTICAL_AXES.T @ pose[:3, :3]) > _ALIGNED
    return pose if aligned and np.linalg.norm(pose[:3, 3]) < _SAME_HOUSING else None


def _named_optical(frame: str) -> bool:
    return bool(re.search(r"optical|(^|_)opt($|_)", frame, re.IGNORECASE))


def turn_by_gravity(transforms: TfBuffer, optical: str, world: str, stamp_ns: int) -> int | None:
    """Degrees clockwise that bring the world's z to the top of the image. None if tf cannot say."""
    try:
        up = transforms.roughly(optical, world, stamp_ns)[:3, 2]
    except InputError:
        return None
    degrees = upright_turn(up)
    # A level body frame that is pitched down would read as a camera on its side that looks up.
    if degrees == 90 and up[2] > _LOOKING_UP and not _named_optical(optical):
        return None
    return degrees
