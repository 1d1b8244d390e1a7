"""The pictures that we draw carry a mark, so that a command replaces no others."""

import io
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import finished, holds_data
from sceneparser_ros.sensors.images import open_image

log = logging.getLogger(__name__)

JPEG_OPTIONS: dict[str, Any] = {"quality": 92, "subsampling": 0}
# The EXIF tag Software. An editor writes its own name there, which makes the picture the user's.
_RESULT = "sceneparser overlay"
_FAILURE = "sceneparser overlay of a failure"


def _mark(path: Path) -> object:
    try:
        with open_image(path) as image:
            return image.getexif().get(ExifTags.Base.Software)
    except InputError:
        return None


def is_unmarked(path: Path) -> bool:
    """Whether there is a file to lose that does not say that we drew it."""
    return holds_data(path) and _mark(path) not in (_RESULT, _FAILURE)


def refuse_foreign_picture(path: Path, looks_ours: Callable[[Path], bool]) -> None:
    """`looks_ours` judges a file that has no mark."""
    if is_unmarked(path) and not looks_ours(path):
        raise InputError(
            f"{path} is not a picture that this command drew, and would be overwritten; "
            "choose another place, or delete it"
        )


def save_picture(path: Path, content: bytes, *, failed: bool = False) -> None:
    """Write what `encode_picture` gave. The picture of a failure replaces only another such."""
    if failed and holds_data(path) and _mark(path) != _FAILURE:
        log.warning("%s is kept from an earlier run, since this one has no result for it", path)
        return
    with finished(path) as partial:
        partial.write_bytes(content)


def encode_picture(rgb: Rgb, kind: str, *, failed: bool = False, **options: Any) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _FAILURE if failed else _RESULT
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, kind, exif=exif.tobytes(), **options)
    return file.getvalue()
