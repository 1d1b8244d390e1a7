"""Depth files as metres."""

from pathlib import Path
from tokenize import TokenError

import cv2
import numpy as np
from numpy.typing import NDArray

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.sensors.images import MAX_PIXELS, UPRIGHT, open_image, orientation_of
from sceneparser_ros.sensors.videos import silence_opencv

DEPTH_SUFFIXES = frozenset({".png", ".tif", ".tiff", ".pgm", ".npy"})
_FORMATS = "depth is a 16-bit PNG, TIFF or PGM, a 32-bit float TIFF, or a .npy"
_FARTHEST = 1e4  # metres; some drivers and simulators write a huge number for no return


def read_depth(path: Path, scale: float = 0.0, integer_unit: float = 0.0) -> NDArray[np.float32]:
    """Metres [height, width], and NaN wherever there is no measurement.

    `scale` is the metres in one unit. Without it, integers are in `integer_unit` or millimetres.
    """
    values = _read_array(path) if path.suffix.lower() == ".npy" else _read_image(path)
    if values.dtype.kind != "f":
        scale = scale or integer_unit
    return to_metres(values, scale)


def to_metres(values: np.ndarray, scale: float = 0.0) -> NDArray[np.float32]:
    """Unless `scale` gives the metres in a unit, floats are metres and integers mm (REP 118)."""
    if values.dtype.kind == "f":
        unit = scale or 1.0
        limit = _FARTHEST / unit
    else:
        unit = scale or 0.001
        limit = 65535
    measured = (values > 0) & (values < np.float64(limit))
    return np.where(measured, values, np.nan).astype(np.float32) * np.float32(unit)


def could_hold_depth(path: Path) -> bool:
    """Whether it is an array, or an image with one channel of over 8 bits. Reads only a header."""
    if path.suffix.lower() == ".npy":
        return True
    return path.suffix.lower() in DEPTH_SUFFIXES and image_mode(path).startswith(("I", "F"))


def image_mode(path: Path) -> str:
    """Pillow's name for its kind of pixel. Empty if it cannot be read."""
    try:
        with open_image(path) as image:
            return image.mode
    except InputError:
        return ""


def _read_image(path: Path) -> np.ndarray:
    try:
        with open_image(path) as image:
            if not image.mode.startswith(("I", "F")):
                kind = "an 8-bit" if image.mode in ("1", "L", "LA") else "a colour"
                raise InputError(f"it is {kind} picture, which holds no distances")
            if image.format == "PPM" and image.mode == "F":
                raise InputError("it is a PFM, which often holds disparity")
            if getattr(image, "n_frames", 1) > 1:
                raise InputError("it holds several images")
            if orientation_of(image) != UPRIGHT:
                raise InputError("its EXIF tag turns it, so its pixels may not be the image's")
            if image.format == "PPM":
                return _read_pgm(path)
            return np.asarray(image)
    except InputError as error:
        raise InputError(f"{error}; {_FORMATS}") from None


def _read_pgm(path: Path) -> np.ndarray:
    """By OpenCV, since Pillow stretches the values so that the header's maximum is 65535."""
    silence_opencv()  # we name the cause ourselves
    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise InputError("the image is cut off or damaged")
    return values


def _read_array(path: Path) -> np.ndarray:
    try:
        # Mapping never unpickles, and allocates nothing for a header that promises too much.
        values = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"not a whole .npy array of numbers ({error!s:.100})") from None
    if values.dtype.kind not in "fiu" or values.dtype.itemsize == 1:
        raise InputError(f"it holds {values.dtype}, not float metres or 16-bit millimetres")
    if values.size > MAX_PIXELS:
        raise InputError(f"the array has more than {MAX_PIXELS:,} values")
    plane = values.squeeze()  # simulators and networks add axes of length 1
    if plane.ndim != 2:
        raise InputError(f"its shape is {values.shape}, not (height, width)")
    return np.asarray(plane)
