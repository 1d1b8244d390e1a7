"""A covered part has no pose, and an id never passes to another object."""

import math
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from geometry.test_lifting import grasp
from helpers import scene_with
from robot.world import DRAWER, MUG, Knows, image, info, millimetres, pose, render
from sceneparser_eval.standin.motions import moving
from sceneparser_ros import Affordance, Object, Part, Scene, Step
from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.pipeline.pipeline import Pipeline
from sceneparser_ros.planning.codes import RefusalError
from sceneparser_ros.planning.plans import resolve
from sceneparser_ros.sensors.synchronizer import Synchronizer
from sceneparser_ros.sensors.tf_buffer import TfBuffer
from tracking.test_tracker import FRAME_NS, follow, ids, labelled

START = pose((0, 0, 0.6), (15, 10, 0))
SKIN = (224, 172, 140)


def seen(thing, placed):
    """Colour and depth. The body is chequered, so that flow can follow it."""
    depth, _ = thing.seen(placed)
    with np.errstate(invalid="ignore"):
        rays = np.dstack(
            [*(np.mgrid[:480, :640][::-1] - [[[319.5]], [[239.5]]]) / 600, depth * 0 + 1]
        )
        own = (rays * depth[..., None] - placed[:3, 3]) @ placed[:3, :3]
        squares = np.floor(own[..., :2] / 0.025).sum(axis=2) % 2 == 0
    rgb = np.full((480, 640, 3), 120, np.uint8)
    body, handle = (render(solids, placed).min(axis=0) == depth for solids in thing[:2])
    rgb[body] = np.where(squares[body, None], (30, 60, 200), (230, 230, 90))
    rgb[handle] = 40, 160, 70
    return rgb, depth


def frame(rgb, depth, number):
    synchronizer, seconds = Synchronizer("", TfBuffer(), PipelineConfig()), 1 + number / 30
    synchronizer.add("camera_info", info(), 0)
    if depth is not None:
        synchronizer.add("depth", image(millimetres(depth), "16UC1", seconds), 0)
    synchronizer.add("image", image(rgb, seconds=seconds), 0)
    return next(synchronizer.ready(math.inf))


def tracked(item, views):
    """The first view is parsed. Yields each view's tracked scene."""
    pipeline = Pipeline(Knows([[item]]))
    for number, view in enumerate(views):
        now = frame(*view, number)
        if number == 0:
            pipeline.process([now], [])
        else:
            pipeline.tracker("").observe(now)
        scene = pipeline.predict(now, [])
        pipeline.run_stages(now, scene)
        yield scene


def with_finger(view, point, nearer, colour, thickness=22):
    rgb, depth = view
    x, y = map(int, point)
    finger = cv2.line(np.zeros(depth.shape, "u1"), (x, y), (700, y), 1, thickness) > 0
    rgb = np.where(finger[..., None], np.uint8(colour), rgb) if colour else rgb
    return rgb, np.where(finger, np.minimum(depth[y, x] - nearer, depth), depth)


def contact_pixel(thing):
    [scene] = tracked(thing.seen(START)[1], [seen(thing, START)])
    x, y, z = grasp(scene).position
    return 320 + 600 * x / z, 240 + 600 * y / z


@pytest.mark.parametrize(
    ("nearer", "colour"),
    [(0.05, SKIN), (0.015, None), (0.2, None), (0.001, SKIN)],
    ids=["a finger", "of the part's colour", "far in front", "paper"],
)
@pytest.mark.parametrize("thing", [DRAWER, MUG], ids=["drawer", "mug"])
def test_a_covered_part_s_pose_is_withheld_until_it_is_seen_again(thing, nearer, colour):
    clear = seen(thing, START)
    covered = with_finger(clear, contact_pixel(thing), nearer, colour)
    before, during, after = tracked(thing.seen(START)[1], [clear, covered, clear])
    assert len(during.objects) == 1
    assert not any(affordance.position for _, _, affordance in during.chains())
    assert "behind something" in "".join(during.dropped) or "covers" in grasp(during).no_3d
    assert grasp(after).position == pytest.approx(grasp(before).position, abs=0.002)


def test_a_finger_beside_the_part_changes_neither_its_pose_nor_its_object_s_box():
    clear, (x, y) = seen(DRAWER, START), contact_pixel(DRAWER)
    before, during = tracked(
        DRAWER.seen(START)[1], [clear, with_finger(clear, (x + 45, y), 0.03, SKIN)]
    )
    assert grasp(during).position == pytest.approx(grasp(before).position, abs=0.002)
    assert during.objects[0].box3d.size == pytest.approx(before.objects[0].box3d.size, abs=0.005)


@pytest.mark.parametrize("thing", [DRAWER, MUG], ids=["drawer", "mug"])
def test_an_approach_in_changing_light_covers_nothing(thing):
    places = [pose((0.003 * n, 0, 0.6 - 0.008 * n), (15, 10 + 0.5 * n, 0)) for n in range(13)]
    views = [seen(thing, placed) for placed in places]
    views = [((rgb * (1 - 0.025 * n)).astype(np.uint8), d) for n, (rgb, d) in enumerate(views)]
    for placed, scene in zip(places, tracked(thing.seen(START)[1], views), strict=True):
        assert thing.off_the_handle(grasp(scene).position, placed) < 0.003


@pytest.mark.parametrize("parsed_with", ["no depth", "glass"])
def test_what_had_no_pose_when_parsed_does_not_get_a_hand_s(parsed_with):
    (rgb, solid), item = seen(MUG, START), MUG.seen(START)[1]
    first = None if parsed_with == "no depth" else render(MUG.around, START).min(axis=0)
    _, later = tracked(item, [(rgb, first), (rgb, solid - 0.02)])
    assert (grasp(later).position, bool(grasp(later).no_3d)) == (None, True)


def test_a_second_handle_does_not_stand_in_for_a_covered_one():
    pull = Affordance(action="pull", point=(50, 15))
    upper = Part(part_name="handle", bbox=(0, 10, 100, 20), affordances=[pull])
    lower = Part(part_name="handle", bbox=(0, 80, 100, 90))
    scene = Scene(objects=[Object(id=1, name="chest", bbox=(0, 0, 100, 100), parts=[upper, lower])])
    step = Step(object_id=1, object="chest", part="handle", action="pull", role="gripper")
    assert resolve(step.model_copy(update={"point": (52, 18)}), scene).point == (50, 15)
    with pytest.raises(RefusalError, match="cannot be seen"):
        resolve(step.model_copy(update={"point": (50, 85)}), scene)


TWINS = next(moving("twins", 1, seed=7))
OTHER_COLOURS = [tuple(255 - value for value in colour) for colour in TWINS.items[0].colours]
UNLIKE = replace(TWINS, items=[replace(TWINS.items[0], colours=OTHER_COLOURS), TWINS.items[1]])
HIDDEN = replace(TWINS, items=[])


def swapped(table):
    left, right = table.items
    dx = right.box[0] - left.box[0]
    return replace(table, items=[left.moved(dx, 0), right.moved(-dx, 0)])


def ids_offline(tables, seconds):
    pipeline = Pipeline(Knows(labelled(table).objects for table in tables))
    frames = [Frame(t.draw(), stamp_ns=int(s * 1e9)) for t, s in zip(tables, seconds, strict=True)]
    return [ids(t, s) for t, s in zip(tables, pipeline.process(frames, []), strict=True)]


@pytest.mark.parametrize("table", [TWINS, UNLIKE], ids=["twins", "unlike"])
@pytest.mark.parametrize("gap", ["blocked", "no frames"])
def test_two_mugs_that_change_places_unseen_never_change_ids(table, gap):
    between = [HIDDEN] if gap == "blocked" else []
    seconds = [1, 1.2, 1.4] if between else [1, 2]
    before, *_, after = ids_offline([table, *between, swapped(table)], seconds)
    assert None not in before + after
    assert (after[0] != before[1], after[1] != before[0]) == (True, True)


@pytest.mark.parametrize("lag", [3, 10])
def test_nor_on_any_tracked_frame(lag):
    tables = [TWINS] * 25 + [HIDDEN] * 4 + [swapped(TWINS)] * 25
    results = [ids(*result) for result in list(follow(tables, labelled, lag))[lag:]]
    assert (results[0], None in results[-1]) == ([1, 2], False)
    assert not any(first == 2 or second == 1 for first, second in filter(None, results))


def test_unlike_mugs_that_stayed_where_they_were_keep_their_ids():
    before, _, after = ids_offline([UNLIKE, HIDDEN, UNLIKE], [1, 1.5, 2])
    assert before == after


@pytest.mark.parametrize("between", [[], [HIDDEN]], ids=["at once", "blocked"])
def test_a_mug_that_is_replaced_by_another_gets_a_new_id(between):
    first, second = (replace(table, items=table.items[:1]) for table in (TWINS, UNLIKE))
    tables = [first, *between, second]
    before, *_, after = ids_offline(tables, [1 + n * FRAME_NS / 1e9 for n in range(len(tables))])
    assert before != after


def test_no_two_trackers_or_processes_give_the_same_id():
    table = scene_with("mug")
    [first], [second] = (ids_offline([table], [1]) for _ in range(2))
    code = "from sceneparser_ros.tracking.association import _UNIQUE_IDS as ids; print(next(ids))"
    starts = {subprocess.check_output([sys.executable, "-c", code]) for _ in range(2)}
    assert (set(first) & set(second), len(starts)) == (set(), 2)
