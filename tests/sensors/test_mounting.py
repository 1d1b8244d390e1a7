"""Turned cameras, frames that are not optical, and robots that each have their own tf."""

import numpy as np
import pytest

from geometry.test_lifting import AHEAD, grasp, lifted
from helpers import scene_with
from robot.world import DRAWER, image, info, pose, standing, tf
from sceneparser_eval.standin.motions import moving
from sceneparser_ros import Frame, InputError, load_planner
from sceneparser_ros.pipeline.messages import read_scene, scene_message
from sceneparser_ros.sensors.bag_types import bag_writer, make
from sceneparser_ros.sensors.mounting import optical_frame, turn_by_gravity
from sceneparser_ros.sensors.tf_buffer import TfBuffer
from sceneparser_ros.sensors.tf_topics import recorded_tf_topics

TABLE = scene_with("mug", "bottle")
OPTICAL = pose(degrees=(-90, 0, -90))


def tree(*links):
    transforms = TfBuffer()
    for link in links:
        transforms.add(tf(*link), static=True)
    return transforms


def write_bag(path, messages):
    with bag_writer(path) as write:
        for number, (topic, message) in enumerate(messages):
            write(topic, 10**9 + number * 10**9 // 2, message)
    return path


def painted(objects, shape):
    """Each box and point in an image, so that NumPy can turn them."""
    canvas = np.zeros(shape[:2], int)
    for item in objects:
        for node in (item, *item.parts):
            x1, y1, x2, y2 = (round(value) for value in node.bbox)
            canvas[y1:y2, x1:x2] += 1
        for x, y in (a.point for part in item.parts for a in part.affordances):
            canvas[round(y) - 2 : round(y) + 2, round(x) - 2 : round(x) + 2] += 10
    return canvas


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_image_gives_the_upright_result_in_its_own_pixels(load_standin, standin, turns):
    upright, sensor = standin.parse(TABLE.draw()), np.rot90(TABLE.draw(), turns)
    scene = load_standin(rotate=90 * turns).parse(sensor)
    assert (scene.height, scene.width) == sensor.shape[:2]
    assert len(scene.objects) == len(TABLE.items)
    wanted = np.rot90(painted(upright.objects, (480, 640)), turns)
    assert (painted(scene.objects, sensor.shape) == wanted).all()
    assert [o.bbox for o in scene.answers[0].objects] == [o.bbox for o in scene.objects]


@pytest.mark.parametrize("turns", [1, 2, 3])
@pytest.mark.parametrize("side", ["left", "right"])
def test_left_and_right_are_those_of_the_upright_view(load_standin, turns, side):
    twins = next(moving("twins", 1, seed=7))
    scene = load_standin(rotate=90 * turns).parse(np.rot90(twins.draw(), turns))
    published = read_scene(scene_message(make, Frame(None), scene))
    [step] = load_planner().plan(f"pick up the {side} mug", published).steps
    x1, y1, x2, y2 = map(round, twins.items[side == "right"].box)
    wanted = np.zeros((480, 640), bool)
    wanted[y1:y2, x1:x2] = True
    assert np.rot90(wanted, turns)[round(step.point[1]), round(step.point[0])]


def test_rotate_is_a_quarter_turn(load_standin):
    with pytest.raises(InputError, match="rotate='45'"):
        load_standin(rotate=45)


@pytest.mark.parametrize("turns", range(4))
def test_a_bag_s_camera_is_turned_by_gravity_unless_rotate_is_set(parse, tmp_path, turns):
    """Rolling a camera clockwise turns its picture anticlockwise."""
    mount = pose(degrees=(0, 40, 25)) @ OPTICAL @ pose(degrees=(0, 0, 90 * turns + 12))
    sensor = np.rot90(TABLE.draw(), turns).copy()
    bag = write_bag(
        tmp_path / "bag", [("/image", image(sensor)), ("/tf_static", tf("base", "optical", mount))]
    )
    [by_tf], [by_flag], [wrong] = (
        parse(bag, *flags)[1]
        for flags in ([], ["--rotate", 90 * turns], ["--rotate", (90 * turns + 180) % 360])
    )
    assert sorted(o["name"] for o in by_tf["objects"]) == sorted(i.name for i in TABLE.items)
    assert by_tf["objects"] == by_flag["objects"] != wrong["objects"]


@pytest.mark.parametrize(("pitch", "turn"), [(60, 180), (70, None), (90, None), (-90, None)])
def test_a_camera_that_looks_straight_down_is_left_as_it_is(pitch, turn):
    mount = pose(degrees=(0, pitch, 0)) @ OPTICAL @ pose(degrees=(0, 0, 180))
    assert turn_by_gravity(tree(("base", "lens", mount)), "lens", "base", 0) == turn


@pytest.mark.parametrize("pitch", [0, 20, 45, 60])
def test_a_level_camera_that_names_its_body_s_frame_is_not_turned(pitch):
    transforms = tree(("base", "camera_link", pose(degrees=(0, pitch, 0))))
    assert turn_by_gravity(transforms, "camera_link", "base", 0) is None


BESIDE = pose((0, 0.015, 0))
TWO_LENSES = [
    ("body", "depth_optical", OPTICAL),
    ("body", "colour", BESIDE),
    ("colour", "colour_optical", OPTICAL),
]


@pytest.mark.parametrize(
    ("links", "frame", "calibrated", "wanted"),
    [
        ([], "camera_link", "", "camera_link"),
        ([("base", "camera_link", OPTICAL)], "camera_link", "camera_link", "camera_link"),
        ([("body", "eye", OPTICAL)], "body", "body", "eye"),
        ([("base", "body", BESIDE), ("base", "optical", BESIDE @ OPTICAL)], "body", "", "optical"),
        ([("lens", "finger", BESIDE @ OPTICAL)], "lens", "", "lens"),
        (TWO_LENSES, "colour", "", "colour_optical"),
        (TWO_LENSES, "body", "colour_optical", "colour_optical"),
        (TWO_LENSES, "colour_optical", "body", "colour_optical"),
    ],
)
def test_a_frame_is_optical_unless_tf_shows_another(links, frame, calibrated, wanted):
    assert optical_frame(tree(*links), frame, calibrated, 0) == wanted


@pytest.mark.parametrize(("links", "calibrated"), [(TWO_LENSES, "body"), ([], "colour_optical")])
def test_a_body_frame_without_one_known_lens_is_refused(links, calibrated):
    with pytest.raises(InputError, match="optical frame"):
        optical_frame(tree(*links), "body", calibrated, 0)


@pytest.mark.parametrize("calibrated", ["optical", "lens"])
@pytest.mark.parametrize("target", ["", "base"])
def test_a_body_frame_s_poses_go_through_its_lens(calibrated, target):
    """The images' frame is called `optical`, and is none."""
    mount = pose((0, 0, 1))
    transforms = tree(("base", "optical", mount), ("optical", "lens", OPTICAL))
    depth, item = DRAWER.seen(AHEAD)
    scene = lifted(
        item, depth, transforms=transforms, colour=info(frame=calibrated), target_frame=target
    )
    assert scene.frame_id == (target or "lens")
    placed = mount @ OPTICAL @ AHEAD if target else AHEAD
    assert grasp(scene).position == pytest.approx(DRAWER.grip_at(placed), abs=0.003)


def test_a_bag_s_calibration_may_name_the_lens_that_its_images_do_not(parse, tmp_path):
    with bag_writer(tmp_path / "bag") as write:
        write("/cam/rgb/camera_info", 1, info(frame="colour_optical"))
        write("/cam/rgb/image", 2, image(TABLE.draw(), frame="body"))
        write("/cam/depth/image", 3, image(standing(TABLE), "16UC1", frame="body"))
        for link in TWO_LENSES:
            write("/tf_static", 5 * 10**9, tf(*link))  # recorded late
    [line] = parse(tmp_path / "bag", "--frame", "body", "--target", "mug")[1]
    hold = line["objects"][0]["parts"][0]["affordances"][0]
    right, down = (np.array(hold["point"]) - (320, 240)) * 0.8 / 600
    assert hold["position"] == pytest.approx([0.8, 0.015 - right, -down], abs=1e-3)


@pytest.mark.parametrize(
    ("camera", "topics", "wanted"),
    [
        ("/r1/cam/image", "/r1/tf /r1/tf_static /r2/tf /r10/tf_static", "/r1/tf /r1/tf_static"),
        ("/r1/cam/image", "/r1/tf /tf /tf_static", "/r1/tf"),
        ("/r1/cam/image", "/r1/tf /tf_static", "/r1/tf /tf_static"),
        ("/r1/cam/image", "/r2/tf /tf", "/tf"),
        ("/r1/cam/image", "/r2/tf", ""),
        ("/cam/image", "/r1/tf /r2/tf", ""),
        ("/cam/image", "/husky/tf", "/husky/tf"),
        ("/cam/image", "/other/tf", ""),
        ("cam/image", "tf tf_old", "tf"),
    ],
)
def test_a_camera_gets_one_robot_s_tf(camera, topics, wanted):
    cameras = [camera, "/other/cam/image"]
    assert recorded_tf_topics(camera, topics.split(), cameras) == wanted.split()


def test_two_robots_tf_is_never_mixed(parse, tmp_path):
    def record(name, under):
        with bag_writer(tmp_path / name) as write:
            write("/r1/tf_static", 1, tf("base", "optical", pose((0, 0, 1))))
            write("/r2/tf_static", 2, tf("base", "optical", pose((0, 0, 5))))
            write(f"{under}/camera_info", 3, info())
            write(f"{under}/depth", 4, image(standing(TABLE), "16UC1"))
            write(f"{under}/image", 5, image(TABLE.draw()))
        return tmp_path / name

    def height(*arguments):
        [line] = parse(*arguments, "--frame", "base", "--target", "mug")[1]
        return line.get("no_3d") or line["objects"][0]["parts"][0]["affordances"][0]["position"][2]

    assert height(record("own", "/r1/cam")) == pytest.approx(1.8)
    assert "tf_namespace" in height(neither := record("neither", "/cam"))
    assert height(neither, "--tf-namespace", "r2") == pytest.approx(5.8)
    assert "no tf topic is in /r3" in parse(neither, "--tf-namespace", "/r3")[2][0]
