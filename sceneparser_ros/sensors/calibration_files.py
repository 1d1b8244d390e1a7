"""A camera's calibration from typed numbers, a ROS YAML, Open3D's JSON or a matrix in text."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveInt
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sceneparser_ros.core.arrays import Floats, Size
from sceneparser_ros.core.camera import Camera
from sceneparser_ros.core.config import BaseConfig
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.sensors.camera_info import camera_from_info

MAX_FILE_BYTES = 1 << 16
_FORMATS = "expected a ROS calibration YAML, Open3D's JSON, or a 3x3 matrix as text"
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_SEPARATORS = r"[\s,;()\[\]]+"
_LABELLED = re.compile(rf"(\w+)\s*[=:]\s*({_NUMBER})")
# The resolutions of common RGB-D cameras.
_USUAL_SIZES = (
    *((320, 240), (424, 240), (512, 424), (640, 360), (640, 400), (640, 480), (640, 576)),
    *((848, 480), (960, 540), (1024, 768), (1280, 720), (1280, 800), (1280, 960), (1920, 1080)),
)
# Other programs' names for the same fields. `ros2 topic echo` writes the message's own.
_ROS_NAMES = {
    "width": "image_width",
    "height": "image_height",
    "k": "camera_matrix",
    "d": "distortion_coefficients",
    "p": "projection_matrix",
}
_PINHOLE_NAMES = {
    **dict.fromkeys(("ppx", "x_offset"), "cx"),
    **dict.fromkeys(("ppy", "y_offset"), "cy"),
    **dict.fromkeys(("img_width", "image_width"), "width"),
    **dict.fromkeys(("img_height", "image_height"), "height"),
}


@dataclass(frozen=True, eq=False)
class Calibration:
    matrix: Floats  # 3x3
    raw: Camera | None = None  # None: the size of its images is not stated
    rectified: Camera | None = None  # None: the same as `raw`
    depth_unit: float = 0.0  # metres in a unit of integer depth, if the file says

    def camera(self, size: Size, *, rectified: bool = False) -> Camera:
        """For an image of this size, which may be the calibrated view at another resolution."""
        if rectified and self.rectified:
            return self.rectified.resized(size)
        if self.raw:
            return self.raw.resized(size)
        camera = Camera.from_matrix(self.matrix, size)
        _refuse_other_resolution(camera)
        return camera


def _refuse_other_resolution(camera: Camera) -> None:
    """A centre far from the middle may be a crop's, but not if it is another format's middle."""
    implied = 2 * np.array(camera.centre)
    if np.allclose(implied, camera.size, rtol=0.2):
        return
    for other in (camera.size[::-1], *_USUAL_SIZES):
        if np.allclose(implied, other, rtol=0.08):
            sizes = "the intrinsics look like those of a {}x{} image, but this one is {}x{}; "
            advice = "if they are right, give them in a file that states their width and height"
            raise InputError(sizes.format(*other, *camera.size) + advice)


def read_calibration(source: str) -> Calibration:
    """`source` is a file's path, or the numbers themselves."""
    with naming(f"--intrinsics {source:.200}"):
        if os.path.exists(source):
            return _from_text(_read_text(Path(source)))
        if _LABELLED.search(source) or re.match(rf"[\s(\[]*{_NUMBER}([\s,;]|$)", source):
            return _from_numbers(source)
        raise InputError("neither a file nor the four numbers FX,FY,CX,CY")


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    if not content:
        raise InputError("the file is empty")
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"the file has over {MAX_FILE_BYTES:,} bytes; {_FORMATS}")
    return content.decode(json.detect_encoding(content), "replace")


def _from_text(text: str) -> Calibration:
    uncommented = re.sub(r"#.*", "", text)
    if ":" not in uncommented:
        return _from_numbers(uncommented)
    try:
        if text.lstrip().startswith("{"):  # Open3D indents with tabs, which YAML forbids
            document = json.loads(text)
        else:
            document = next(YAML(typ="safe", pure=True).load_all(text))
    except (YAMLError, ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{_FORMATS} ({cause:.200})") from None
    return _from_fields(document)


def _from_fields(document: object) -> Calibration:
    if not isinstance(document, dict):
        raise InputError(_FORMATS)
    fields = {str(key).lower(): value for key, value in document.items()}
    if isinstance(fields.get("intrinsic"), dict):  # Open3D's PinholeCameraParameters
        fields = {str(key): value for key, value in fields["intrinsic"].items()}
    if "intrinsic_matrix" in fields:
        return _Open3D.checked(**fields).calibration()
    if "camera_matrix" in fields or "k" in fields:
        return _RosCalibration.checked(**_renamed(fields, _ROS_NAMES)).calibration()
    if "fx" in fields:
        return _Pinhole.checked(**_renamed(fields, _PINHOLE_NAMES)).calibration()
    raise InputError(f"it has no camera_matrix, intrinsic_matrix or fx; {_FORMATS}")


def _renamed(fields: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    renamed = {names.get(key, key): value for key, value in fields.items()}
    if len(renamed) < len(fields):
        raise InputError("a field is given twice, under two names")
    return renamed


def _from_numbers(text: str) -> Calibration:
    labelled = _LABELLED.findall(text)
    words = re.sub(_SEPARATORS, " ", _LABELLED.sub(" ", text)).split()
    if labelled and not words:
        if len(dict(labelled)) < len(labelled):
            raise InputError("a field is given twice")
        return _from_fields(dict(labelled))
    for word in words:
        if labelled or not re.fullmatch(_NUMBER, word):
            raise InputError(f"cannot read {word[:40]!r}; expected numbers such as 525,525,320,240")
    numbers = np.array(words, float)
    if len(numbers) == 4:
        return Calibration(_matrix(*numbers))
    if len(numbers) == 9:
        return Calibration(numbers.reshape(3, 3))
    # ScanNet pads the matrix to 4x4.
    if len(numbers) == 16 and numbers[[3, 7, 11, 12, 13, 14, 15]].tolist() == [0] * 6 + [1]:
        return Calibration(numbers.reshape(4, 4)[:3, :3])
    raise InputError(
        f"expected FX,FY,CX,CY or a 3x3 matrix, with points for decimals; found {len(numbers)} "
        "numbers"
    )


def _matrix(fx: float, fy: float, cx: float, cy: float) -> Floats:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


class _Pinhole(BaseConfig):
    """Other fields are refused, since one of them could be the lens's distortion."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: PositiveInt | None = None
    height: PositiveInt | None = None

    def calibration(self) -> Calibration:
        matrix = _matrix(self.fx, self.fy, self.cx, self.cy)
        if self.width and self.height:
            return Calibration(matrix, Camera.from_matrix(matrix, (self.width, self.height)))
        return Calibration(matrix)


class _Open3D(BaseConfig):
    """PinholeCameraIntrinsic, or the metadata of an RGB-D video, which extends it."""

    model_config = ConfigDict(extra="ignore")

    width: PositiveInt
    height: PositiveInt
    intrinsic_matrix: list[float] = Field(min_length=9, max_length=9)
    depth_scale: float | None = Field(default=None, ge=1)  # units in a metre

    def calibration(self) -> Calibration:
        matrix = np.reshape(self.intrinsic_matrix, (3, 3), order="F")
        if matrix[2, :2].any():
            raise InputError("intrinsic_matrix goes by columns: [fx, 0, 0, 0, fy, 0, cx, cy, 1]")
        camera = Camera.from_matrix(matrix, (self.width, self.height))
        return Calibration(matrix, camera, depth_unit=1 / (self.depth_scale or np.inf))


def _data(matrix: object) -> object:
    """A calibration file has `rows`, `cols` and `data` where the message has a list."""
    return matrix.get("data") if isinstance(matrix, dict) else matrix


_Matrix = Annotated[list[float], BeforeValidator(_data)]


class _Region(BaseConfig):
    model_config = ConfigDict(extra="ignore")

    x_offset: NonNegativeInt = 0
    y_offset: NonNegativeInt = 0
    width: NonNegativeInt = 0
    height: NonNegativeInt = 0


class _RosCalibration(BaseConfig):
    """What camera_calibration_parsers writes."""

    model_config = ConfigDict(extra="ignore")

    image_width: PositiveInt
    image_height: PositiveInt
    camera_matrix: _Matrix = Field(min_length=9, max_length=9)
    distortion_model: str = "plumb_bob"  # as ROS assumes for old files
    distortion_coefficients: _Matrix
    projection_matrix: _Matrix = Field(default=[0.0] * 12, min_length=12, max_length=12)
    binning_x: NonNegativeInt = 0
    binning_y: NonNegativeInt = 0
    roi: _Region = _Region()

    def calibration(self) -> Calibration:
        size = self.image_width, self.image_height
        matrix = np.reshape(self.camera_matrix, (3, 3))
        with naming("camera_matrix"):
            Camera.from_matrix(matrix, size)
        if any(self.projection_matrix):
            with naming("projection_matrix"):
                Camera.from_matrix(np.reshape(self.projection_matrix, (3, 4))[:, :3], size)
        info = SimpleNamespace(
            **dict(self),
            **{name: getattr(self, ours) for name, ours in _ROS_NAMES.items()},
        )
        raw = camera_from_info(info, rectified=False)
        if not all(raw.size):
            raise InputError("its binning leaves no pixels")
        return Calibration(matrix, raw, camera_from_info(info, rectified=True))
