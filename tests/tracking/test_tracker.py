"""The stand-in at 500 ms a parse, with time counted in frames so that no clock is involved."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import l3_f1, scene_with
from sceneparser_eval.standin.motions import MOTIONS, moving
from sceneparser_ros import Affordance, Object, Part, Scene
from sceneparser_ros.core.boxes import iou
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Box3D
from sceneparser_ros.tracking.association import Association, Place
from sceneparser_ros.tracking.tracker import Tracker

FRAME_NS = 33_333_333
RED, BLUE = np.eye(2)  # as `colours_of` gives them


def follow(tables, parse, lag=15, stamps=None):
    """Each table with its tracked scene."""
    tracker, busy = Tracker(max_age=5, ids=count(1)), None
    for number, table in enumerate(tables):
        frame = Frame(table.draw(), stamp_ns=stamps[number] if stamps else number * FRAME_NS)
        tracker.observe(frame)
        if number % lag == 0:
            if busy:
                tracker.identify(*busy)
                tracker.follow(*busy)
            busy = frame, parse(table)
        yield table, tracker.predict(frame)


def labelled(table):
    """What a faultless parser would say."""

    def part(p):
        points = [Affordance(action=a.action, point=a.sampled_points[0]) for a in p.affordances]
        return Part(part_name=p.part_name, bbox=p.part_bbox, affordances=points)

    labels = table.annotation().objects
    return Scene(
        objects=[
            Object(name=o.phrase, bbox=o.object_bbox, parts=map(part, o.parts)) for o in labels
        ]
    )


def ids(table, scene):
    """The id on each true item."""
    return [
        next((o.id for o in scene.objects if iou(o.bbox, item.box) > 0.6), None)
        for item in table.items
    ]


@pytest.mark.parametrize("motion", MOTIONS)
def test_late_results_are_right_for_the_current_frame(standin, motion):
    results = list(follow(moving(motion, 120, seed=7), lambda table: standin.parse(table.draw())))[
        15:
    ]
    assert l3_f1((table.annotation().objects, scene.objects) for table, scene in results) >= 0.9
    for history in zip(*(ids(*result) for result in results), strict=True):
        assert len(set(history) - {None}) == 1
    assert {round(scene.age_ms / 33.3) for _, scene in results} == set(range(15, 30))


def test_an_id_survives_a_short_occlusion_and_what_is_lost_is_dropped():
    tables = list(moving("twins", 90, seed=7))
    for number in range(35, 65):
        tables[number] = replace(tables[number], items=tables[number].items[1:])
    results = list(follow(tables, labelled, lag=5))
    before, hidden, after = results[34], results[36][1], results[-1]
    assert (hidden.status, len(hidden.objects)) == ("truncated", 1)
    assert "lost" in hidden.dropped[0]
    assert ids(*before) == ids(*after) == [1, 2]


def test_a_loop_forgets_the_past():
    table = scene_with("mug")
    stamps = [number % 12 * FRAME_NS for number in range(24)]
    scenes = [scene for _, scene in follow([table] * 24, labelled, lag=5, stamps=stamps)]
    assert [scene is not None for scene in scenes] == [False] * 5 + [True] * 7 + [False] * 8 + [
        True
    ] * 4
    assert all(scene.age_ms > 0 for scene in scenes if scene)
    assert not set(ids(table, scenes[11])) & set(ids(table, scenes[-1]))


def test_a_result_is_not_followed_past_max_age():
    stamps = [second * 10**9 for second in range(8)]
    scenes = [scene for _, scene in follow([scene_with("mug")] * 8, labelled, lag=4, stamps=stamps)]
    assert [scene.age_ms if scene else None for scene in scenes[3:]] == [
        None,
        4000,
        5000,
        None,
        None,
    ]


def mug(pixel, metres, turn=(0, 0, 0, 1)):
    box = pixel, 0, pixel + 50, 50
    pull = Affordance(action="pull", point=(0, 0), position=(metres, 0, 1), orientation=turn)
    box3d = Box3D(center=(metres, 0, 1), orientation=turn, size=(0.1, 0.1, 0.1))
    return Object(
        name="mug", bbox=box, box3d=box3d, parts=[Part(part_name="p", bbox=box, affordances=[pull])]
    )


@pytest.mark.parametrize(("colours", "kept"), [([RED, BLUE], True), ([BLUE, BLUE], False)])
def test_after_the_camera_jumps_the_fixed_frame_finds_a_mug_unless_it_has_a_twin(colours, kept):
    identities, first = Association(count(1)), [mug(100, 0), mug(300, 0.3)]
    identities.assign(first, colours, {}, 0, np.eye(4))
    moved, second = np.eye(4), [mug(100, 0)]  # the second mug, where the first one was
    moved[0, 3] = 0.3
    identities.assign(second, [BLUE], {o.id: Place(o.bbox, False) for o in first}, 1, moved)
    assert second[0].id == (2 if kept else 3)


def test_a_pose_s_x_keeps_its_end():
    turn = Rotation.from_euler("xyz", (20, 30, 40), True)
    flipped = turn * Rotation.from_euler("z", 175, True)
    identities, frames = Association(), [[mug(0, 0, r.as_quat())] for r in (turn, flipped)]
    for objects in frames:
        identities.assign(objects, [RED], {}, 0, np.eye(4))
    steadied = Rotation.from_quat(frames[1][0].parts[0].affordances[0].orientation)
    assert np.degrees((turn.inv() * steadied).magnitude()) == pytest.approx(5)
