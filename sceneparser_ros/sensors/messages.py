"""Image messages as arrays. Works on rclpy's messages and on those read from bags."""

import io
import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sceneparser_ros.core.arrays import Floats, Rgb
from sceneparser_ros.core.camera import Camera
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.geometry.depth import register
from sceneparser_ros.sensors.depth_images import to_metres
from sceneparser_ros.sensors.images import MAX_PIXELS, decode_image, open_image, to_eight_bits

# Encoding -> (sample type, samples a pixel, OpenCV's conversion to RGB).
_COLOUR: dict[str, tuple[str, int, int | None]] = {
    f"{name}{bits}": (kind, channels, conversion)
    for bits, kind in ((8, "u1"), (16, "u2"))
    for name, channels, conversion in (
        ("rgb", 3, None),
        ("bgr", 3, cv2.COLOR_BGR2RGB),
        ("rgba", 4, cv2.COLOR_RGBA2RGB),
        ("bgra", 4, cv2.COLOR_BGRA2RGB),
        ("mono", 1, cv2.COLOR_GRAY2RGB),
        # ROS names a Bayer pattern by its first row, OpenCV's short names by its second.
        ("bayer_rggb", 1, cv2.COLOR_BayerBG2RGB),
        ("bayer_bggr", 1, cv2.COLOR_BayerRG2RGB),
        ("bayer_gbrg", 1, cv2.COLOR_BayerGR2RGB),
        ("bayer_grbg", 1, cv2.COLOR_BayerGB2RGB),
    )
}
_COLOUR |= dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY))
_COLOUR |= dict.fromkeys(("yuv422_yuy2", "yuyv", "yuy2"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2))
# What cv_bridge writes for an OpenCV image when it is given no encoding.
_COLOUR |= {"8uc1": _COLOUR["mono8"], "8uc3": _COLOUR["bgr8"], "8uc4": _COLOUR["bgra8"]}
_DEVELOPED = ("bgr", "mono")  # what cv_bridge may have made of a mosaic before it was compressed

_DEPTH = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}  # encoding -> sample type
_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth's: a format, and two inverse-depth terms

# image_transport advertises each of its transports for every image, even where it cannot serve.
_TRANSPORTS = {"image": ("/compressed",), "depth": ("/compressedDepth", "/compressed")}


def transport_topics(role: str, topic: str) -> list[str]:
    """Where an `image` or a `depth` may come, the best first."""
    return [topic, *(topic + transport for transport in _TRANSPORTS[role])]


def base_topic(topic: str) -> str:
    return topic.removesuffix("/compressedDepth").removesuffix("/compressed")


def stamp_of(message: Any) -> int:
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def frame_of(message: Any) -> str:
    return str(message.header.frame_id).lstrip("/")


def _is_compressed(message: Any) -> bool:
    return hasattr(message, "format")


def _encoding(message: Any) -> str:
    """A compressed image's format begins with the encoding that it had, if it says."""
    text: str = message.format if _is_compressed(message) else message.encoding
    return text.partition(";")[0].strip().lower()


def is_depth(message: Any, topic: str) -> bool:
    """mono16 can be either, so there the topic's name decides."""
    encoding = _encoding(message)
    return encoding in _DEPTH and (encoding != "mono16" or "depth" in topic.lower())


def _samples(message: Any, kind: str, channels: int) -> np.ndarray:
    """[height, width, channels] in this machine's byte order, without row padding."""
    dtype = np.dtype(kind).newbyteorder(">" if message.is_bigendian else "<")
    height = message.height
    width = message.width
    step = message.step
    row = width * channels * dtype.itemsize
    if not height or not width:
        raise InputError(f"the image is {width}x{height}")
    if height * width > MAX_PIXELS:
        raise InputError(f"the image has more than {MAX_PIXELS:,} pixels")
    if step < row:
        raise InputError(f"step is {step}, but a row of {width} {message.encoding} takes {row}")
    if len(message.data) < height * step:
        raise InputError(f"the image has {len(message.data)} bytes, but needs {height * step}")
    strides = (step, channels * dtype.itemsize, dtype.itemsize)
    array = np.ndarray((height, width, channels), dtype, message.data, strides=strides)
    return np.ascontiguousarray(array, dtype=kind)


def decode_colour(message: Any) -> Rgb:
    if _is_compressed(message):
        return _decompress(message)
    known = _COLOUR.get(_encoding(message))
    if known is None:
        raise InputError(f"encoding {message.encoding!r} is not a known colour or mono format")
    kind, channels, conversion = known
    samples = _samples(message, kind, channels)
    if channels == 4 and kind == "u2":
        samples = samples * np.array(
            [1, 1, 1, 0], kind
        )  # alpha uses every bit, whatever colour does
    pixels = to_eight_bits(samples)
    if channels == 2 and message.width % 2:
        raise InputError(f"{message.encoding} needs an even width, not {message.width}")
    return pixels if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion))


def _decompress(message: Any) -> Rgb:
    """The format is like `rgb8; jpeg compressed bgr8`, and ends with what OpenCV was given."""
    rgb = decode_image(io.BytesIO(message.data), upright=False)  # as its calibration has it
    encoding = _encoding(message)
    given = message.format.lower().partition(" compressed ")[2]
    if given.startswith("rgb"):  # which OpenCV took for bgr
        return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_BGR2RGB))
    if encoding.startswith("bayer") and encoding in _COLOUR and not given.startswith(_DEVELOPED):
        return np.asarray(cv2.cvtColor(rgb[..., 0], _COLOUR[encoding][2] or 0))
    return rgb


def decode_depth(message: Any, scale: float = 0.0) -> NDArray[np.float32]:
    """Metres along the optical axis, and NaN wherever there is no measurement.

    `scale` is the metres in one unit; 0 takes the encoding's own (REP 118).
    """
    encoding = _encoding(message)
    if encoding not in _DEPTH:
        raise InputError(f"encoding {encoding!r} is not 16UC1, mono16 or 32FC1")
    kind = _DEPTH[encoding]
    if _is_compressed(message):
        return to_metres(_unpack(message, kind), scale)
    return to_metres(_samples(message, kind, 1)[..., 0], scale)


def aligned_depth(
    message: Any, scale: float, camera: Camera, sensor: tuple[Camera, Floats] | None
) -> Floats:
    """Metres over `camera`'s view. `sensor` is the depth camera and its pose, if it is another."""
    metres = decode_depth(message, scale)
    size = metres.shape[1], len(metres)
    if sensor is None:
        camera.resized(size)  # refuses another shape
        return metres
    own_camera, pose = sensor
    return register(metres, own_camera.resized(size), pose, camera)


def _unpack(message: Any, kind: str) -> np.ndarray:
    form = message.format.lower()
    data = bytes(message.data)
    # Old versions of compressed_depth_image_transport name only the encoding.
    has_header = "compresseddepth" in form or data.startswith(b"\x89PNG", _DEPTH_HEADER.size)
    if "rvl" in form or not (has_header or (kind == "u2" and "png" in form)):
        raise InputError(f"format {message.format!r} is not supported; publish depth as PNG")
    with open_image(io.BytesIO(data[_DEPTH_HEADER.size * has_header :])) as image:
        if not image.mode.startswith("I"):
            raise InputError("the compressed depth is not a 16-bit image")
        values = np.asarray(image)
    if kind == "u2":
        return values
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, scale / (values.astype(np.float32) - offset), 0)
