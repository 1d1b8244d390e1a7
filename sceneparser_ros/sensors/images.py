"""Image files as upright 8-bit RGB."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.errors import InputError

MAX_PIXELS = 120_000_000
UPRIGHT = 1  # values of the EXIF orientation
QUARTER_TURNS = (6, 8)
_HOT = 0.001  # the share of a sensor's pixels that may be stuck at a high value
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # ours is the limit
# Pillow knows more, but some of them run other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF")
IMAGE_SUFFIXES = frozenset(
    suffix for suffix, kind in Image.registered_extensions().items() if kind in _FORMATS
)


def read_image(path: Path) -> Rgb:
    """The picture as a viewer shows it: EXIF rotation applied, and transparency over white."""
    return read_with_orientation(path)[0]


def read_with_orientation(path: Path) -> tuple[Rgb, int]:
    """What `read_image` gives, and the EXIF orientation that was applied to it."""
    try:
        if path.stat().st_size == 0:
            raise InputError("the file is empty")
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    with open_image(path) as image:
        orientation = orientation_of(image)
        ImageOps.exif_transpose(image, in_place=True)
        return _to_rgb(image), orientation


def orientation_of(image: Image.Image) -> int:
    """Ask before the pixels are loaded: a TIFF then turns itself upright, and drops its tag."""
    orientation = image.getexif().get(ExifTags.Base.Orientation, UPRIGHT)
    return int(orientation) if orientation in range(2, 9) else UPRIGHT


def checked_size(path: Path) -> tuple[int, int]:
    """The upright width and height of a file that `read_image` can read, found more quickly."""
    with open_image(path) as image:
        width, height = image.size
        image.draft("L", (1, 1))  # a JPEG is then decoded at an eighth of its size
        image.load()
        # A TIFF turns itself upright, and drops its tag, as it loads.
        sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (height, width) if sideways else (width, height)


def decode_image(source: Path | io.BytesIO, *, upright: bool = True) -> Rgb:
    with open_image(source, upright=upright) as image:
        return _to_rgb(image)


@contextmanager
def open_image(source: Path | io.BytesIO, *, upright: bool = False) -> Iterator[Image.Image]:
    """Whatever goes wrong while the image is read becomes an `InputError`."""
    try:
        with Image.open(source, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if upright:
                ImageOps.exif_transpose(image, in_place=True)
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"the image has more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise InputError(f"not an image in a known format ({', '.join(_FORMATS)})") from None
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or f"the image is cut off or damaged ({error})"
        raise InputError(reason) from None


def _to_rgb(image: Image.Image) -> Rgb:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these to white
        image = Image.fromarray(to_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def to_eight_bits(values: np.ndarray) -> Rgb:
    """Keep the top eight of the bits in use: a 16-bit image often holds 10 or 12.

    A few hot pixels do not count as using a bit, and become white.
    """
    if values.dtype == np.uint8:
        return values
    channels = values.shape[2] if values.ndim == 3 else 1
    hot = int(_HOT * values.size) + channels
    if values.size <= 10 * hot:  # in a tiny image, every pixel counts
        hot = 0
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0)
        if np.count_nonzero(values > 1) <= hot:
            values = values.clip(0, 1) * 255
    values = values.clip(0).astype(np.uint32, copy=False)
    shift = max(int(values.max()).bit_length() - 8, 0)
    while shift and np.count_nonzero(values >= 1 << (shift + 7)) <= hot:
        shift -= 1
    return np.asarray(np.minimum(values >> shift, 255), np.uint8)
