import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import scenes
from robot.world import (
    CAMERA,
    DRAWER,
    MUG,
    Block,
    Knows,
    Rod,
    box_of,
    image,
    info,
    millimetres,
    pose,
    render,
    tf,
)
from sceneparser_ros import InputError
from sceneparser_ros.core.camera import Camera, ray_grid
from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.geometry.transforms import apply
from sceneparser_ros.pipeline.pipeline import Pipeline
from sceneparser_ros.sensors.bag_types import make
from sceneparser_ros.sensors.camera_info import camera_from_info
from sceneparser_ros.sensors.synchronizer import Synchronizer, Wiring
from sceneparser_ros.sensors.tf_buffer import TfBuffer

GREY = np.full((480, 640, 3), 128, np.uint8)
AHEAD = pose((0.02, -0.03, 0.6), (20, 15, 10))
TILTS = [(0, 0, 0), (25, 0, 0), (15, 30, 0), (20, -25, 40), (30, 10, 90), (10, -15, -130)]


def lifted(
    item,
    depth,
    *,
    colour=None,
    transforms=None,
    depth_info=None,
    topic="image",
    rgb=GREY,
    **options,
):
    synchronizer = Synchronizer("", transforms or TfBuffer(), PipelineConfig(**options))
    synchronizer.wiring = Wiring(topic, "depth")
    depth = image(millimetres(depth), "16UC1") if isinstance(depth, np.ndarray) else depth
    for role, message in {
        "camera_info": colour or info(),
        "depth_camera_info": depth_info,
        "depth": depth,
    }.items():
        if message:
            synchronizer.add(role, message, 0)
    synchronizer.add("image", image(rgb), 0)
    return Pipeline(Knows([[item]]), PipelineConfig(**options)).process(
        list(synchronizer.ready(math.inf)), []
    )[0]


def grasp(scene):
    return scene.objects[0].parts[0].affordances[0]


def degrees_off(affordance, placed):
    """Of z from the surface's normal, and of x from the handle's length, either way round."""
    x, _, z = Rotation.from_quat(affordance.orientation).as_matrix().T
    return np.degrees(np.arccos(np.clip([z @ placed[:3, 2], abs(x @ placed[:3, 1])], -1, 1))).max()


@pytest.mark.parametrize("noise", [0, 0.001])
@pytest.mark.parametrize("tilt", TILTS, ids=str)
@pytest.mark.parametrize("thing", [DRAWER, MUG], ids=["drawer", "mug"])
def test_poses_are_within_5_mm_and_10_degrees(thing, tilt, noise):
    placed = pose((0.02, -0.03, 0.6), tilt)
    depth, item = thing.seen(placed)
    depth += np.random.default_rng(0).normal(0, noise, depth.shape)
    scene = lifted(item, depth)
    found = grasp(scene)
    assert scene.frame_id == "optical"
    assert thing.off_the_handle(found.position, placed) < 0.003
    # The mug's 2D point is in the hole, so any place along the outer bar is right.
    error = apply(np.linalg.inv(placed), np.array(found.position)) - thing.grip
    assert np.linalg.norm(error[::2] if thing is MUG else error) < 0.005
    assert abs(error[1]) < 0.026
    assert degrees_off(found, placed) < 10
    assert found.width == pytest.approx(thing.width, abs=0.005)


@pytest.mark.parametrize("tilt", TILTS[:4], ids=str)
def test_a_round_bar_is_faced_from_the_camera(tilt):
    thing, placed = (
        DRAWER._replace(handle=[Rod((0, 0, -0.03), 0.008, 0.14)]),
        pose((0, 0, 0.6), tilt),
    )
    found = grasp(lifted(*thing.seen(placed)[::-1]))
    x, _, z = Rotation.from_quat(found.orientation).as_matrix().T
    assert thing.off_the_handle(found.position, placed) < 0.003
    assert abs(x @ placed[:3, 1]) > 0.985
    inward = apply(placed, np.array([0, 0, -0.03])) - found.position
    assert z @ inward > 0.985 * np.linalg.norm(inward - (inward @ x) * x)


@pytest.mark.parametrize("thing", [DRAWER, MUG], ids=["drawer", "mug"])
@pytest.mark.parametrize("blind", ["handle", "all"])
@pytest.mark.parametrize("tilt", TILTS, ids=str)
def test_what_the_sensor_cannot_see_never_borrows_the_background_s_depth(thing, blind, tilt):
    placed = pose((0, 0, 0.6), tilt)
    depth, item = thing.seen(placed)
    unseen = thing.handle + (thing.body if blind == "all" else [])
    depth[render(unseen, placed).min(axis=0) == depth] = np.nan
    found = grasp(lifted(item, depth))
    assert (found.position, found.orientation) == (None, None)
    assert "no depth lies on" in found.no_3d


def test_clutter_behind_a_handle_s_hole_is_not_the_handle():
    rng = np.random.default_rng(1)
    clutter = [Rod((x, 0, rng.uniform(0.15, 0.5)), 0.03, 2) for x in np.arange(-0.2, 0.25, 0.045)]
    thing = MUG._replace(around=clutter)
    assert thing.off_the_handle(grasp(lifted(*thing.seen(AHEAD)[::-1])).position, AHEAD) < 0.003


def test_a_flush_button_has_a_position_and_no_long_axis():
    thing = DRAWER._replace(handle=[Block((0, 0, 0), (0.03, 0.03, 0.001))], grip=(0, 0, 0))
    found = grasp(lifted(*thing.seen(AHEAD)[::-1]))
    assert found.position == pytest.approx(AHEAD[:3, 3], abs=0.003)
    assert found.orientation is None


@pytest.mark.parametrize("tilt", [(0, 0, 0), (20, 10, 0), (45, 0, 0)], ids=str)
def test_a_mug_s_box_holds_its_hidden_side_too(tilt):
    placed = pose((0, 0, 0.6), tilt)
    box = lifted(*MUG.seen(placed)[::-1]).objects[0].box3d
    turns = np.linspace(0, math.tau, 24)
    rim = np.array([(0.04 * np.cos(a), y, 0.04 * np.sin(a)) for a in turns for y in (-0.05, 0.05)])
    local = Rotation.from_quat(box.orientation).inv().apply(apply(placed, rim) - box.center)
    assert (np.abs(local) < np.array(box.size) / 2 + 0.008).all()
    assert np.prod(box.size) < 1.6 * 0.12 * 0.1 * 0.08


def test_a_moving_tf_chain_is_read_at_the_capture_time():
    def base(t):
        return pose((0.8 * t, 0.1, 0), (0, 0, 50 * t))

    def wrist(t):
        return pose((0.3, 0, 0.5 + 0.2 * t), (0, 30 * t, 0))

    mount, transforms = pose((0, 0.02, 0.1), (-90, 0, -90)), TfBuffer()
    transforms.add(tf("wrist", "optical", mount), static=True)
    for t in np.arange(0.03, 2, 0.1):
        transforms.add(tf("odom", "base", base(t), t), static=False)
        transforms.add(tf("base", "wrist", wrist(t + 0.02), t + 0.02), static=False)
    scene = lifted(*DRAWER.seen(AHEAD)[::-1], transforms=transforms, target_frame="odom")
    in_odom = base(1) @ wrist(1) @ mount @ AHEAD
    assert scene.frame_id == "odom"
    assert np.linalg.norm(grasp(scene).position - DRAWER.grip_at(in_odom)) < 0.005
    assert degrees_off(grasp(scene), in_odom) < 10
    for seconds in (0.01, 2.5):
        with pytest.raises(InputError):
            transforms.lookup("odom", "optical", round(seconds * 1e9))


LENSES = [
    replace(CAMERA, distortion=(-0.3, 0.1, 0.002, -0.001, 0.0)),
    replace(CAMERA, distortion=(0.05, -0.02, 0.0, 0.0), fisheye=True),
]
ASIDE = pose((0.17, 0.08, 0.7), (10, 0, 0))


@pytest.mark.parametrize("camera", LENSES, ids=["plumb_bob", "fisheye"])
def test_rays_undo_what_opencv_s_lens_does(camera):
    points = np.random.default_rng(0).uniform((-0.45, -0.33, 1), (0.45, 0.33, 1), (50, 3))
    matrix = np.array([[600, 0, 319.5], [0, 600, 239.5], [0, 0, 1]])
    project = cv2.fisheye.projectPoints if camera.fisheye else cv2.projectPoints
    pixels = project(
        points[:, None], np.zeros(3), np.zeros(3), matrix, np.array(camera.distortion)
    )[0]
    read = camera_from_info(info(camera), rectified=False)
    assert read.rays(pixels[:, 0] + 0.5) == pytest.approx(points, abs=1e-4)
    assert read.pixels(points) == pytest.approx(pixels[:, 0] + 0.5)


@pytest.mark.parametrize("camera", LENSES, ids=["plumb_bob", "fisheye"])
def test_distortion_is_undone_unless_the_image_is_rectified(camera):
    raw = lifted(*DRAWER.seen(ASIDE, camera)[::-1], colour=info(camera))
    projection = [600, 0, 319.5, 0, 0, 600, 239.5, 0, 0, 0, 1, 0]
    flat = lifted(*DRAWER.seen(ASIDE)[::-1], colour=info(camera, p=projection), topic="image_rect")
    for scene in (raw, flat):
        assert np.linalg.norm(grasp(scene).position - DRAWER.grip_at(ASIDE)) < 0.003


def test_binning_a_region_of_interest_and_coarser_depth():
    sensor = Camera((1600, 1200), (1200.0, 1200.0), (840.0, 560.0))
    roi = make("sensor_msgs/RegionOfInterest", x_offset=200, y_offset=80, width=1280, height=960)
    depth, _ = DRAWER.seen(ASIDE, CAMERA.resized((320, 240)))
    depth = image(depth.astype(np.float32), "32FC1")
    scene = lifted(
        DRAWER.seen(ASIDE)[1], depth, colour=info(sensor, roi=roi, binning_x=2, binning_y=2)
    )
    assert np.linalg.norm(grasp(scene).position - DRAWER.grip_at(ASIDE)) < 0.003


@pytest.mark.parametrize("thing", [DRAWER, MUG], ids=["drawer", "mug"])
def test_depth_from_another_optical_frame_is_registered(thing):
    sensor, beside = (
        Camera((848, 480), (520.0, 520.0), (430.0, 236.0)),
        pose((0.03, 0, 0), (0, 1, 0)),
    )
    transforms = TfBuffer()
    transforms.add(tf("optical", "ir", beside), static=True)
    depth = image(
        millimetres(thing.seen(np.linalg.inv(beside) @ AHEAD, sensor)[0]), "16UC1", frame="ir"
    )
    item = thing.seen(AHEAD)[1]
    found = grasp(lifted(item, depth, transforms=transforms, depth_info=info(sensor, "ir")))
    assert thing.off_the_handle(found.position, AHEAD) < 0.003
    assert degrees_off(found, AHEAD) < 10
    assert "tf does not connect" in lifted(item, depth, depth_info=info(sensor, "ir")).no_3d
    assert "depth_camera_info" in lifted(item, depth, transforms=transforms).no_3d


FLAT = np.full((480, 640), 600, np.uint16)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"depth": None}, "no depth has arrived"),
        ({"depth": image(FLAT, "16UC1", seconds=1.2)}, "0.200 s from the image"),
        ({"depth": image(FLAT, "8UC1")}, "not 16UC1"),
        ({"depth": image(FLAT[:300], "16UC1")}, "does not have the shape"),
        ({"target_frame": "base"}, "tf does not connect 'optical' to 'base'"),
        ({"colour": info(k=[0] * 9)}, "not calibrated"),
        ({"colour": info(frame="other")}, "is for frame 'other'"),
        ({"colour": info(LENSES[0], distortion_model="odd")}, "'odd'"),
        ({"depth_info": info(replace(CAMERA, focal=(390, 390)), "")}, "another view"),
    ],
)
def test_without_3d_the_2d_result_stands_and_says_why(arguments, reason):
    scene = lifted(DRAWER.seen(AHEAD)[1], **{"depth": image(FLAT, "16UC1")} | arguments)
    assert (scene.status, scene.frame_id, grasp(scene).position) == ("ok", None, None)
    assert reason in scene.no_3d


@pytest.mark.parametrize("seed", range(25))
def test_any_depth_and_any_box_give_finite_numbers_or_none(seed):
    rng = np.random.default_rng(seed)
    depth = cv2.resize(
        rng.uniform(0.2, 3, rng.integers(1, 40, 2)), (640, 480), interpolation=seed % 2
    )
    depth[rng.random(depth.shape) < rng.choice([0, 0.1, 0.99])] = rng.choice(
        [0, np.nan, np.inf, -1]
    )
    item = DRAWER.seen(AHEAD)[1]
    for node in (item, item.parts[0]):
        corner, size = rng.choice([0, 100, 470.5], 2), rng.choice([0.3, 3, 50, 500], 2)
        node.bbox = (*corner, *np.minimum(corner + size, (640, 480)))
    item.parts[0].affordances[0].point = item.parts[0].bbox[2:]
    scene = lifted(item, image(depth.astype(np.float32), "32FC1"))
    found, box = grasp(scene), scene.objects[0].box3d
    assert found.no_3d or found.position[2] > 0.19
    assert np.isfinite([*(found.orientation or ()), *(box.center + box.size if box else ())]).all()


def test_an_image_waits_for_its_own_depth_but_not_for_ever():
    synchronizer = Synchronizer("", TfBuffer(), PipelineConfig())
    synchronizer.wiring = Wiring("image", "depth")
    synchronizer.add("camera_info", info(), 0)
    synchronizer.add("depth", image(FLAT, "16UC1", 0.97), 0)
    synchronizer.add("image", image(GREY, seconds=1), 0)
    assert not list(synchronizer.ready(0.01))
    synchronizer.add("depth", image(FLAT + 100, "16UC1", 1), 0.02)
    synchronizer.add("image", image(GREY, seconds=2), 0.02)
    assert [frame.depth.metres[0, 0] for frame in synchronizer.ready(0.02)] == pytest.approx([0.7])
    assert [frame.depth for frame in synchronizer.ready(0.3)] == [None]


def test_the_ignore_mask_and_min_score_say_what_they_dropped(tmp_path):
    depth, item = MUG.seen(AHEAD)
    x1, y1, x2, y2 = box_of(render(MUG.handle, AHEAD))
    mask = np.zeros((240, 320), np.uint8)
    mask[y1 // 2 : y2 // 2, x1 // 2 : x2 // 2] = 255
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    scene = lifted(item, depth, ignore_mask=str(tmp_path / "mask.png"))
    assert (scene.objects[0].parts, scene.dropped) == ([], ["thing > handle: in the ignore_mask"])
    scene = lifted(item.model_copy(update={"score": 0.2}), depth, min_score=0.5)
    assert (scene.objects, scene.dropped) == ([], ["thing: score 0.20 is under min_score"])


@pytest.mark.parametrize("behind", [0.02, 0.4])
def test_the_stand_in_s_points_land_on_their_parts(standin, behind):
    """Each drawing is a cut-out before a slanted table. A mug's 2D point is in the hole."""
    table_depth, checked = 0.8 / (1 - 0.4 * ray_grid(CAMERA)[..., 1]), 0
    for table in scenes(12, seed=61):
        depth, masks = table_depth + behind, {}
        for item in table.items:
            for shape, outline in zip(item.shapes, item.outlines, strict=True):
                mask = cv2.fillPoly(np.zeros((480, 640), np.uint8), [outline.astype(np.int32)], 1)
                depth = np.where(mask, table_depth, depth)
                masks[item.name, shape.part] = masks.get((item.name, shape.part), 0) | mask
        for item in standin.parse(table.draw()).objects:
            for _, part, found in lifted(item, depth).chains():
                x, y = CAMERA.pixels(np.array([found.position]))[0].astype(int)
                assert found.position[2] == pytest.approx(table_depth[y, x], abs=0.003)
                assert masks[item.name, part.part_name][y - 1 : y + 2, x - 1 : x + 2].any()
                checked += 1
    assert checked > 50
