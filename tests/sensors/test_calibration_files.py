import json

import pytest

from sceneparser_ros.core.camera import Camera
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.sensors.calibration_files import read_calibration

SIZE = (640, 480)
CAMERA = Camera(SIZE, (600, 610), (322.5, 238.5))
ROS = """\
image_width: 640
image_height: 480
camera_name: head_camera
camera_matrix:
  rows: 3
  cols: 3
  data: [600.  ,   0.  , 322.  ,
           0.  , 610.  , 238.  ,
           0.  ,   0.  ,   1.  ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.2, 0.1, 1e-03, 0, 0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1, 0, 0, 0, 1, 0, 0, 0, 1]
projection_matrix:
  rows: 3
  cols: 4
  data: [560, 0, 318, 0, 0, 570, 242, 0, 0, 0, 1, 0]
"""
ECHO = """\
header: {frame_id: optical}
height: 480
width: 640
distortion_model: plumb_bob
d: [0.0, 0.0, 0.0, 0.0, 0.0]
k: [600.0, 0.0, 322.0, 0.0, 610.0, 238.0, 0.0, 0.0, 1.0]
roi: {x_offset: 0, y_offset: 0, height: 0, width: 0, do_rectify: false}
---
header: {frame_id: optical}
"""
OPEN3D = {"height": 480, "intrinsic_matrix": [600, 0, 0, 0, 610, 0, 322, 238, 1], "width": 640}
NAMED = {"img_width": 640, "img_height": 480, "fx": 600, "fy": 610, "x_offset": 322, "ppy": 238}


@pytest.fixture
def read(tmp_path):
    def from_file(content, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content, indent="\t")
        (tmp_path / "camera").write_text(text, encoding)
        return read_calibration(str(tmp_path / "camera"))

    return from_file


@pytest.mark.parametrize(
    "text",
    [
        "600,610,322,238",
        " 600, 610, 322.0, 238. ",
        "600 610 322 238",
        "600;610;322;238",
        "[6e2, 610, 322, 238]",
        "(600,610,322,238)",
        "fx=600, cx=322, FY=610, cy: 238",
        "[[600, 0, 322], [0, 610, 238], [0, 0, 1]]",
    ],
)
def test_numbers_as_people_type_them(text):
    assert read_calibration(text).camera(SIZE) == CAMERA


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("600,610,322", "found 3"),
        ("600,5;610,5;322,5;238,5", "points for decimals"),
        ("600,610,nan,238", "cannot read 'nan'"),
        ("600,610,1e999,238", "infinity"),
        ("600,322,610,238", "centre"),
        ("600,610,238,322", "480x640"),
        ("425,425,424,240", "848x480"),
        ("-600,610,322,238", "focal lengths"),
        ("0.94,1.27,0.5,0.5", "focal lengths"),
        ("600,0,0,0,610,0,322,238,1", "transposed"),
        ("fx=600,fy=610,cx=322,cy=238,k1=0.2", "k1"),
        ("fx=600,fy=610,cx=322,cy=238,fx=1", "twice"),
        ("gone.yaml", "neither a file"),
        ("", "neither a file"),
    ],
)
def test_bad_numbers_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read_calibration(text).camera(SIZE)


def test_a_crop_s_centre_may_be_far_from_the_middle():
    assert read_calibration("600,600,210,300").camera((600, 600)).centre == (210.5, 300.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        OPEN3D,
        {"class_name": "PinholeCameraParameters", "intrinsic": OPEN3D},
        NAMED,
        ECHO,
        "# K: rows\n6.0e+02 0 322\n0 610 238\n0 0 1\n",
        "600 0 322 0\n0 610 238 0\n0 0 1 0\n0 0 0 1\n",
    ],
    ids=["open3d", "parameters", "named", "echo", "3x3", "4x4"],
)
def test_each_file_gives_the_same_camera(read, content, encoding):
    assert read(content, encoding).camera(SIZE) == CAMERA


def test_a_ros_file_has_distortion_unless_the_images_are_rectified(read):
    raw = read(ROS).camera(SIZE)
    assert raw == Camera(SIZE, CAMERA.focal, CAMERA.centre, (-0.2, 0.1, 0.001, 0, 0))
    assert read(ROS).camera(SIZE, rectified=True) == Camera(SIZE, (560, 570), (318.5, 242.5))
    assert read(ROS.replace("distortion_model: plumb_bob", "")).camera(SIZE) == raw
    assert read(ROS.replace("plumb_bob", "equidistant")).camera(SIZE).fisheye


def test_a_region_of_interest_moves_the_centre(read):
    cropped = read(ROS + "roi: {x_offset: 100, y_offset: 40, width: 400, height: 400}")
    assert cropped.camera((400, 400)).centre == (222.5, 198.5)


def test_a_file_is_scaled_to_the_same_view_but_not_to_another_shape(read):
    assert read(OPEN3D).camera((320, 240)) == Camera((320, 240), (300, 305), (161.25, 119.25))
    with pytest.raises(InputError, match="shape of its 640x480 calibration"):
        read(OPEN3D).camera((1280, 720))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (OPEN3D | {"intrinsic_matrix": [600, 0, 322, 0, 610, 238, 0, 0, 1]}, "by columns"),
        (OPEN3D | {"intrinsic_matrix": [600, 610, 322, 238]}, "at least 9"),
        (OPEN3D | {"width": -1}, "width"),
        (NAMED | {"coeffs": [0.1]}, "coeffs"),
        (NAMED | {"cx": 300}, "twice"),
        ({"camera": OPEN3D}, "no camera_matrix"),
        (ROS.replace("600.  ", "0"), "camera_matrix.*focal"),
        (ROS.replace("600.  ", ".nan"), "finite"),
        (ROS.replace("560", "5"), "projection_matrix"),
        (ROS.replace("plumb_bob", "omni"), "not supported"),
        (ROS.replace("coefficients", "coefficents"), "distortion_coefficients"),
        (ROS + "image_width: 320", "duplicate"),
        (ROS + "binning_x: 999", "no pixels"),
        (ROS[:120], "expected a ROS"),
        ('{"a": ' + "[" * 60_000, "expected a ROS"),
        ("1 " * 40_000, "65,536 bytes"),
        ("", "empty"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_file_is_refused_by_name(read, content, cause):
    with pytest.raises(InputError, match=f"camera: .*{cause}"):
        read(content)
