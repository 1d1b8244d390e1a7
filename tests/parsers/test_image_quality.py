"""An image that shows nothing fails, and a bare table does not."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from helpers import PHOTOS, needs_photos, scene_with, scenes
from robot.world import Knows, image
from sceneparser_ros import Request
from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.parsers.image_quality import why_blind
from sceneparser_ros.pipeline.pipeline import Pipeline
from sceneparser_ros.sensors.images import read_image
from sceneparser_ros.sensors.messages import decode_colour

PHOTO = data.coffee()
RAMP = np.linspace(0, 1, 600)[None, :, None] + np.zeros(PHOTO.shape)


def noisy(levels, sigma):
    noise = np.random.default_rng(0).normal(0, sigma, PHOTO.shape)
    return (levels + noise).clip(0, 255).astype(np.uint8)


def with_hot_pixels(rgb):
    rgb = rgb.copy()
    rgb[::97, ::113] = 255
    return rgb


BLIND = {
    "black": (PHOTO * 0, "black"),
    "hot pixels": (with_hot_pixels(PHOTO * 0), "black"),
    "capped at high gain": (noisy(24, 14), "black"),
    "light round the cap": (noisy(70 * RAMP**4, 3), "black"),
    "capped, and brightened": (noisy(70, 40), "noise"),
    "white": (PHOTO * 0 + 255, "white"),
    "nearly white": (noisy(251, 4), "white"),
    "defocused": (cv2.GaussianBlur(PHOTO, (0, 0), 8), "blurred"),
    "defocused and noisy": (noisy(cv2.GaussianBlur(PHOTO, (0, 0), 20), 5), "blurred"),
    "shaken": (cv2.blur(PHOTO, (45, 1)), "blurred"),
}
SEEING = {
    "a photograph": PHOTO,
    "dim": PHOTO // 5,
    "a little soft": cv2.GaussianBlur(PHOTO, (0, 0), 2),
    "a plain table in uneven light": noisy(110 + 70 * RAMP, 2),
    "a drawn bare table": replace(scene_with("mug"), items=[]).draw(),
    "gravel": np.dstack([data.gravel()] * 3),
    "one small thing on white": cv2.circle(PHOTO * 0 + 255, (90, 90), 20, (200, 0, 0), -1),
    "one small thing on black": cv2.circle(PHOTO * 0, (90, 90), 20, (0, 90, 0), -1),
}


@pytest.mark.parametrize("scale", [1, 3])
@pytest.mark.parametrize("name", BLIND)
def test_a_blind_image_fails_with_its_cause(name, scale):
    rgb, cause = BLIND[name]
    scene = Knows([]).parse(cv2.resize(rgb, None, fx=scale, fy=scale), ["cup", "bowl"])
    assert (scene.status, scene.objects, scene.width) == ("failed", [], 600 * scale)
    assert cause in scene.error
    assert [answer.status for answer in scene.answers] == ["failed"] * 2


@pytest.mark.parametrize("name", SEEING)
def test_an_image_that_shows_something_is_parsed(name):
    assert Knows([[]]).parse(SEEING[name]).status == "ok"


def test_a_blind_image_leaves_the_rest_of_its_batch_alone(load_standin):
    table = scene_with("mug")
    requests = [Request(rgb) for rgb in (PHOTO * 0, table.draw(), PHOTO * 0 + 255)]
    results = load_standin(batch_size=4).parse_batch(requests)
    assert [len(scene.objects) for scene in results] == [0, len(table.items), 0]


def test_the_edge_of_an_ignore_mask_does_not_pass_for_sharpness(tmp_path):
    cv2.imwrite(str(tmp_path / "mask.png"), cv2.circle(PHOTO * 0, (300, 400), 200, (255,) * 3, -1))
    pipeline = Pipeline(Knows([[]]), PipelineConfig(ignore_mask=str(tmp_path / "mask.png")))
    assert "blurred" in pipeline.parse([Frame(BLIND["defocused"][0])], [])[0].error


def test_the_command_names_the_cause(parse, tmp_path):
    Image.fromarray(BLIND["capped at high gain"][0]).save(tmp_path / "a.jpg")
    status, [line], [error] = parse(tmp_path / "a.jpg")
    assert (status, line["status"], "lens covered" in error) == (1, "failed", True)


def test_no_drawing_is_taken_for_blind():
    assert not any(why_blind(table.draw()) for table in scenes(200, seed=1))


@needs_photos
def test_no_robot_s_view_is_taken_for_blind():
    paths = [*PHOTOS.glob("views/images/*"), *PHOTOS.glob("kitchen_rgbd/*.jpg")]
    assert len(paths) > 100
    assert [path.name for path in paths if why_blind(read_image(path))] == []


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
@pytest.mark.parametrize("encoding", ["mono16", "rgb16", "rgba16", "bayer_rggb16"])
def test_a_hot_pixel_does_not_change_a_16_bit_frame_s_brightness(encoding, bits):
    values = PHOTO.astype(np.uint16) << (bits - 8)
    opaque = np.dstack([values, np.full(PHOTO.shape[:2], 65535, np.uint16)])
    values = {"rgb16": values, "rgba16": opaque}.get(encoding, values[..., 0].copy())
    clean = decode_colour(image(values, encoding))
    values[2, 2] = 65535
    assert (decode_colour(image(values, encoding))[6:] == clean[6:]).all()
    assert abs(clean[..., 0].mean() - PHOTO[..., 0].mean()) < 1


@pytest.mark.parametrize(("values", "hot"), [(np.uint16(16), 65535), (np.float32(1 / 255), 900)])
def test_nor_a_file_s(tmp_path, values, hot):
    values = PHOTO[..., 0].astype(values.dtype) * values
    values[0, 0] = hot
    Image.fromarray(values).save(tmp_path / "a.tiff")
    assert abs(read_image(tmp_path / "a.tiff")[1:, :, 0] - PHOTO[1:, :, 0].astype(int)).max() <= 1
