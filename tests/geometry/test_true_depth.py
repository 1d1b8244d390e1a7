"""Depth that cannot be true gives no pose, and sparse depth still gives one."""

import numpy as np
import pytest

from geometry.test_lifting import AHEAD, degrees_off, grasp, lifted
from robot.world import DRAWER, MUG, Block, Rod, image, millimetres, pose, render

Y, X = np.mgrid[:480, :640]
CHANCE = np.random.default_rng(0).random(X.shape)
MEASURED = {
    "chequered": (X + Y) % 2 == 0,
    "every other row": Y % 2 == 0,
    "every third column": X % 3 == 0,
    "one in nine": (X % 3 == 0) & (Y % 3 == 0),
    "grid of lines": (X % 8 > 0) & (Y % 8 > 0),
    "half at random": CHANCE > 0.5,
    "a fifth at random": CHANCE > 0.8,
}


def named(item, name, action="grasp"):
    item = item.model_copy(deep=True, update={"name": name})
    item.parts[0].affordances[0].action = action
    return item


def in_units(depth, encoding, metres):
    values = np.nan_to_num(depth, posinf=0) / metres
    return image(
        values.astype("f4") if encoding == "32FC1" else values.round().astype("u2"), encoding
    )


@pytest.mark.parametrize(
    ("encoding", "metres", "name"),
    [
        ("32FC1", 0.001, "thing"),
        ("32FC1", 0.01, "thing"),
        ("16UC1", 1, "thing"),
        ("16UC1", 0.0001, "mug"),
        ("16UC1", 0.01, "mug"),
    ],
)
def test_depth_in_other_units_gives_no_3d_until_its_scale_is_set(encoding, metres, name):
    depth, item = MUG.seen(AHEAD)
    item, message = named(item, name), in_units(depth, encoding, metres)
    scene = lifted(item, message)
    assert (scene.frame_id, grasp(scene).position, scene.objects[0].box3d) == (None, None, None)
    assert "depth_scale" in scene.no_3d
    if encoding == "32FC1" or metres < 0.01:  # the others are too coarse to show a handle
        found = grasp(lifted(item, message, depth_scale=metres))
        assert MUG.off_the_handle(found.position, AHEAD) < 0.003


def test_a_far_sky_is_not_a_wrong_unit():
    depth, item = MUG._replace(around=[Block((0, 0, 500), (9e3, 9e3, 1))]).seen(AHEAD)
    found = grasp(lifted(named(item, "mug"), in_units(depth, "32FC1", 1)))
    assert MUG.off_the_handle(found.position, AHEAD) < 0.003


@pytest.mark.parametrize("noise", [0, 0.002])
@pytest.mark.parametrize("tilt", [(0, 0, 0), (30, 10, 0), (70, 0, 0)], ids=str)
@pytest.mark.parametrize("name", ["cup", "wine glasses", "glass of water", "paper cup", "toy"])
def test_depth_that_passes_through_an_object_gives_no_pose(name, tilt, noise):
    placed = pose((0, 0, 0.6), tilt)
    solid, item = MUG.seen(placed)
    error = np.random.default_rng(0).normal(0, noise, solid.shape)
    scene = lifted(named(item, name), render(MUG.around, placed).min(axis=0) + error)
    assert (grasp(scene).position, scene.objects[0].box3d) == (None, None)
    assert "glass" in grasp(scene).no_3d
    assert grasp(lifted(named(item, name), solid + error)).position


def test_nor_does_a_glass_in_front_of_something_larger():
    item = named(MUG.seen(AHEAD)[1], "cup")
    behind = render([*MUG.around, Rod((0.02, -0.1, 0.2), 0.12, 0.3)], AHEAD).min(axis=0)
    assert "glass" in grasp(lifted(item, behind)).no_3d


@pytest.mark.parametrize(("recess", "has_pose"), [(0.1, True), (2, False)])
def test_a_glass_door_is_not_the_room_behind_it(recess, has_pose):
    placed = pose((0, 0, 1))
    item = named(DRAWER.seen(placed)[1], "door")
    x1, y1, x2, y2 = map(round, item.bbox)
    depth = np.ones((480, 640))
    depth[y1:y2, x1:x2] += recess
    assert bool(grasp(lifted(item, depth)).position) == has_pose


@pytest.mark.parametrize(
    ("name", "action"),
    [
        ("paper", "grasp"),
        ("sheet of paper", "grasp"),
        ("credit cards", "grasp"),
        ("cabinet door", "grasp"),
        ("button", "press"),
        ("doorbell", "push"),
    ],
)
def test_flat_things_keep_their_poses(name, action):
    wall = render([Block((0, 0, 0.05), (9, 9, 0.1))], AHEAD).min(axis=0)
    flush = DRAWER._replace(handle=[Block((0, 0, 0), (0.03, 0.03, 0.001))], grip=(0, 0, 0))
    found = grasp(lifted(named(flush.seen(AHEAD)[1], name, action), wall))
    assert found.position == pytest.approx(AHEAD[:3, 3], abs=0.003)


@pytest.mark.parametrize("pattern", MEASURED)
@pytest.mark.parametrize("thing", [DRAWER, MUG], ids=["drawer", "mug"])
def test_depth_with_regular_or_scattered_holes_gives_its_pose(thing, pattern):
    depth, item = thing.seen(AHEAD)
    found = grasp(lifted(item, image(millimetres(depth) * MEASURED[pattern], "16UC1")))
    assert thing.off_the_handle(found.position, AHEAD) < 0.003
    assert degrees_off(found, AHEAD) < 10


@pytest.mark.parametrize("pattern", ["chequered", "every other row", "half at random"])
def test_an_unseen_handle_is_not_filled_in_with_the_small_holes(pattern):
    depth, item = DRAWER.seen(AHEAD)
    depth[render(DRAWER.handle, AHEAD).min(axis=0) == depth] = np.nan
    found = grasp(lifted(item, image(millimetres(depth) * MEASURED[pattern], "16UC1")))
    assert (found.position, found.no_3d) == (None, "no depth lies on the part")
