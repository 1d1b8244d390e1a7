"""A camera from its `sensor_msgs/CameraInfo` (REP 104)."""

from typing import Any

import numpy as np

from sceneparser_ros.core.camera import Camera
from sceneparser_ros.core.errors import InputError

_PINHOLE_MODELS = ("plumb_bob", "rational_polynomial", "brown conrady")
_FISHEYE_MODELS = ("equidistant", "fisheye", "kannala brandt4")


def camera_from_info(info: Any, *, rectified: bool) -> Camera:
    """With the region of interest and the binning applied."""
    k, d, p = (_array(info, name) for name in "kdp")
    origin = (0.0, 0.0, 0.0)
    if rectified and p[0] > 0 and p[5] > 0:
        k = p.reshape(3, 4)[:, :3].ravel()
        origin = (-p[3] / p[0], -p[7] / p[5], 0.0)
    if not (np.isfinite([*k, *d]).all() and k[0] > 0 and k[4] > 0 and info.width * info.height):
        raise InputError("the camera is not calibrated: its CameraInfo has no focal length")

    model = info.distortion_model.lower()
    if rectified or not d.any():
        d = d[:0]
    fisheye = model in _FISHEYE_MODELS and not rectified
    if fisheye:
        d = np.pad(d, (0, 4))[:4]
    elif len(d) and (model not in _PINHOLE_MODELS or len(d) not in (4, 5, 8, 12, 14)):
        raise InputError(f"distortion model {model!r} with {len(d)} values is not supported")

    roi = info.roi
    across = info.binning_x or 1
    down = info.binning_y or 1
    size = (roi.width or info.width) // across, (roi.height or info.height) // down
    focal = k[0] / across, k[4] / down
    centre = (k[2] + 0.5 - roi.x_offset) / across, (k[5] + 0.5 - roi.y_offset) / down
    return Camera(size, focal, centre, tuple(d.tolist()), fisheye, origin)


def _array(info: Any, name: str) -> np.ndarray:
    # ROS 1 spells these in capitals.
    return np.array(getattr(info, name if hasattr(info, name) else name.upper()))
