import json
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.sensors.inputs import list_files
from sceneparser_ros.sensors.rgbd_files import RgbdFiles
from sensors.test_calibration_files import OPEN3D, ROS


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def colour(name, orientation=1, size=(64, 48)):
    Path(name).parent.mkdir(exist_ok=True)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new("RGB", size, "red").save(name, exif=exif)
    return Path(name)


def depth(name, millimetres=800, size=(64, 48)):
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(np.full(size[::-1], millimetres, np.uint16)).save(name)
    return Path(name)


def frames(inputs, depths, intrinsics="60,60,32,24", **settings):
    images = list_files(map(Path, inputs), Path(depths))
    files = RgbdFiles(images, Path(depths), intrinsics, PipelineConfig(**settings))
    return [files.frame(image) for image in images]


def distances(*arguments, **settings):
    return [round(1000 * frame.depth.metres[0, 0]) for frame in frames(*arguments, **settings)]


@pytest.mark.parametrize(
    ("colours", "depths"),
    [
        ("c/{}.jpg", "d/{}.png"),
        ("c/rgb_{}.png", "d/rgb_{}.tif"),
        ("c/rgb_{}.png", "d/depth_{}.png"),
        ("c/{}_Color.png", "d/{}.pgm"),
        ("c/{}-color.jpg", "c/{}-depth.png"),
        ("c/frame-{}.color.jpg", "c/frame-{}.depth.png"),
        ("c/frame{}.jpg", "c/depth{}.png"),
        ("c/apple_{}.png", "c/apple_{}_depth.png"),
        ("c/{}.jpg", "c/{}.png"),
    ],
)
def test_the_namings_of_data_sets_pair(colours, depths):
    for number in (1, 12, 2):
        colour(colours.format(number))
        depth(depths.format(number), 800 + number)
    found = frames(["c"], depths[0])
    assert [frame.image_path for frame in found] == sorted(map(colours.format, (1, 12, 2)))
    for frame in found:
        number = round(1000 * frame.depth.metres[0, 0]) - 800
        assert frame.image_path == colours.format(number)


def test_a_shell_s_star_may_name_the_depth_files_too():
    assert distances([colour("0-color.png"), depth("0-depth.png")], ".") == [800]


def test_the_very_stem_decides_between_namesakes():
    for name, millimetres in (("img_1", 700), ("rgb_1", 900)):
        colour(f"c/{name}.jpg")
        depth(f"d/{name}.png", millimetres)
    assert distances(["c"], "d") == [700, 900]


def test_a_colourised_copy_is_passed_over():
    colour("c/1.jpg")
    colour("c/1_depth.png")
    np.save("c/1_depth.npy", np.full((48, 64), 0.7))
    assert distances(["c"], "c") == [700]


@pytest.mark.parametrize(
    ("colours", "depths", "flag", "cause"),
    [
        ("c/1.jpg c/2.jpg", "d/1.png", "d", "no depth file in d"),
        ("c/1.jpg", "d/01.png", "d", "no file there is named after"),
        ("c/1-color.jpg", "c/1.png", "c", "no file there is named after"),
        ("c/1.jpg", "d/1.png d/1.tif", "d", "could be 1.png or 1.tif"),
        ("c/1.jpg", "c/1.png c/1_depth.png", "c", "could be 1.png or 1_depth.png"),
        ("c/1.jpg e/1.jpg", "d/1.png", "d", "depth of c/1.jpg or e/1.jpg"),
        ("c/1.jpg c/2.jpg", "d/1.png", "d/1.png", "one file, but there are 2 images"),
        ("c/1.jpg", "", "gone", "No such file"),
        ("c/1.png", "", "c/1.png", "both the colour image and its depth"),
    ],
)
def test_a_partner_is_never_guessed(colours, depths, flag, cause):
    for name in depths.split():
        depth(name)
    with pytest.raises(InputError, match=cause):
        frames([colour(name) for name in colours.split()], flag)


def test_depth_of_another_size_is_refused():
    with pytest.raises(InputError, match=r"d\.png is 32x24, but the colour image 64x48"):
        frames([colour("c.jpg")], depth("d.png", size=(32, 24)))


@pytest.mark.parametrize("name", ["c.jpg", "c.png", "c.tif"])
@pytest.mark.parametrize(
    ("orientation", "size"), [(6, (64, 48)), (3, (64, 48)), (2, (64, 48)), (8, (48, 48))]
)
def test_an_exif_turn_that_depth_may_not_share_is_refused(name, orientation, size):
    with pytest.raises(InputError, match="EXIF"):
        frames([colour(name, orientation, size)], depth("d.png", size=size))


def test_a_turned_photograph_needs_upright_depth_and_intrinsics():
    files = [colour("c.jpg", 6)], depth("d.png", size=(48, 64))
    [frame] = frames(*files, "60,60,24,32")
    assert frame.rgb.shape[:2] == frame.depth.metres.shape == (64, 48)
    with pytest.raises(InputError, match="those of a 64x48 image"):
        frames(*files, "60,60,32,24")


@pytest.mark.parametrize(
    ("name", "setting", "focal"),
    [
        ("c.jpg", "auto", 60),
        ("red_rectangle.jpg", "auto", 60),
        ("image_rect/c.jpg", "auto", 56),
        ("c_rect.jpg", "never", 60),
        ("c.jpg", "always", 56),
    ],
)
def test_rectified_images_take_the_projection_matrix(name, setting, focal):
    Path("ost.yaml").write_text(ROS)
    [frame] = frames([colour(name)], depth("d.png"), "ost.yaml", rectified=setting)
    assert frame.depth.camera.focal[0] == pytest.approx(focal)


def test_open3d_s_metadata_gives_the_unit_unless_the_flag_does():
    Path("camera.json").write_text(json.dumps(OPEN3D | {"depth_scale": 4000}))
    files = [colour("c.jpg")], depth("d.png"), "camera.json"
    assert distances(*files) == [200]
    assert distances(*files, depth_scale=0.002) == [1600]


def test_a_folder_s_depth_is_skipped_but_not_its_16_bit_photographs():
    photographs = [colour("f/a.jpg"), colour("f/color.png"), colour("f/deep_depth.jpg")]
    photographs += [depth("f/depth_of_field.png"), depth("f/night.png"), depth("f/night.tif")]
    for name in ("a.png", "depth.png", "lone_depth.tif"):
        depth(f"f/{name}")
    assert list_files([Path("f")]) == photographs
    depth("depth/0.png")
    assert list_files([Path("depth")]) == [Path("depth")]
    assert list_files([Path("f/depth.png")]) == [Path("f/depth.png")]
