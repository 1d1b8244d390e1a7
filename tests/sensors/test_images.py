import numpy as np
import pytest
from PIL import Image

from sceneparser_ros import InputError
from sceneparser_ros.sensors import images
from sceneparser_ros.sensors.images import read_image

GREY = np.kron(np.array([[0, 85, 170, 255]], np.uint8), np.ones((16, 16), np.uint8))
RGB = np.dstack([GREY] * 3)


@pytest.mark.parametrize(
    ("image", "name"),
    [
        (Image.fromarray(GREY), "grey.png"),
        (Image.fromarray(GREY.astype(np.uint16) * 257), "sixteen.png"),
        (Image.fromarray(GREY.astype(np.uint16) * 16), "twelve.tif"),
        (Image.fromarray(GREY.astype(np.float32) / 255), "float.tif"),
        (Image.fromarray(RGB).quantize(4), "palette.gif"),
        (Image.fromarray(np.dstack([RGB * 0, 255 - GREY])), "alpha.png"),
        (Image.fromarray(RGB).convert("CMYK"), "print.jpg"),
        (Image.fromarray(RGB), "café photo.WEBP"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ordinary_files_give_the_same_pixels(tmp_path, image, name):
    image.save(tmp_path / name)
    assert abs(read_image(tmp_path / name).astype(int) - RGB).mean() < 2


def test_a_phone_s_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "a.jpg", exif=exif)
    assert abs(read_image(tmp_path / "a.jpg").astype(int) - RGB).mean() < 2


def test_too_many_pixels_are_refused(tmp_path, monkeypatch):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="1,000 pixels"):
        read_image(tmp_path / "a.png")
