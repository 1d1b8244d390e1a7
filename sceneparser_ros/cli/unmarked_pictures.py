"""Knowing our pictures by their pixels: those of version 0.1.0, and formats with no EXIF."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.sensors.images import decode_image
from sceneparser_ros.visualization.overlay import PALETTE, Canvas, Colour

_START_OF_SCAN = b"\xff\xda"  # the JPEG marker that ends the header
_NOISE = 16  # grey levels by which compression may change a flat colour
_LEAST_INK = 50  # pixels; the smallest label has more
_LEAST_UNTOUCHED = 0.05  # of an overlay's pixels; tinted boxes may cover most of it
_GREY = PALETTE[-1]


def is_overlay_of(path: Path, rgb: Rgb, options: Mapping[str, Any], *, has_ids: bool) -> bool:
    """Whether the file is our own JPEG of this frame, with nothing but our colours added.

    JPEG codes each block by itself, so where nothing is drawn the pixels are exactly the same.
    """
    plain = io.BytesIO()
    Image.fromarray(rgb).save(plain, "JPEG", **options)
    header = plain.getvalue().partition(_START_OF_SCAN)[0]
    with path.open("rb") as file:
        if file.read(len(header)) != header:
            return False
    picture = _pixels(path)
    if picture is None:
        return False
    changed = (picture != decode_image(plain)).any(axis=2)
    if not changed.any():  # nothing was found in the frame
        return True
    # Grey is common in photographs, and only an id can make it a frame's one colour.
    colours = PALETTE if has_ids else PALETTE[:-1]
    ink = _is_near(picture[changed], colours).sum()
    return bool(ink >= _LEAST_INK and (~changed).mean() >= _LEAST_UNTOUCHED)


def is_plan_of(path: Path, rgb: Rgb) -> bool:
    """Whether the file is this image with a plan drawn over it."""
    picture = _pixels(path)
    if picture is None or picture.shape != rgb.shape:
        return False
    same = np.abs(picture.astype(np.int16) - rgb).max(axis=2) <= _NOISE
    unit = Canvas(rgb).unit
    return bool(same.mean() > 0.5 and not _title(same, unit).all() and _has_title(picture, unit))


def is_row_of_plans(path: Path) -> bool:
    """Whether the file is one or three pictures of plans, side by side."""
    picture = _pixels(path)
    if picture is None:
        return False
    widths = picture.shape[1], max(picture.shape[1] // 3, 1)
    return any(_has_title(picture, Canvas(picture[:, :width]).unit) for width in widths)


def _title(pixels: np.ndarray, unit: float) -> np.ndarray:
    """Where the first letters of a plan's task are."""
    return pixels[: round(16 * unit), : round(24 * unit)]


def _has_title(picture: Rgb, unit: float) -> bool:
    """The task is in the top left corner, in black on grey."""
    title = np.asarray(Image.fromarray(_title(picture, unit)).convert("L"))
    paper = np.abs(title.astype(np.int16) - _GREY[0]) <= _NOISE
    margin = paper[:, : max(round(2 * unit), 1)]
    return bool(margin.mean() > 0.7 and paper.mean() > 0.4 and title.min() < 128)


def _is_near(pixels: np.ndarray, colours: Sequence[Colour]) -> np.ndarray:
    near = np.zeros(len(pixels), bool)
    for colour in np.array(colours, np.int16):
        near |= np.abs(pixels - colour).max(axis=1) <= _NOISE
    return near


def _pixels(path: Path) -> Rgb | None:
    try:
        return decode_image(path)
    except InputError:
        return None
