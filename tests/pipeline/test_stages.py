"""One list of stages serves files and cameras, and carries fields that it does not know."""

from typing import Annotated

import pytest

from helpers import scene_with
from robot.world import Knows, image, info, standing
from sceneparser_ros import Affordance, Frame, Object, Part, Perception
from sceneparser_ros.core.hierarchy import FROM_DEPTH
from sceneparser_ros.pipeline.live import Live
from sceneparser_ros.pipeline.pipeline import Pipeline
from tracking.test_tracker import labelled

TABLE = scene_with("mug", room_to_sway=True)


class Scenes:
    def __init__(self):
        self.parses, self.predictions = [], []

    def parsed(self, frame, scene):
        self.parses.append(scene)

    def tracked(self, frame, scene):
        self.predictions.append(scene())


def keep_mugs(frame, scene):
    scene.objects = [item for item in scene.objects if item.name == "mug"]


def test_an_added_stage_runs_offline_on_parses_and_on_tracked_frames():
    pipeline, seen = Pipeline(Knows([labelled(TABLE).objects] * 3)), []
    pipeline.stages[:0] = [keep_mugs, lambda frame, scene: seen.append(scene)]
    [offline] = pipeline.process([Frame(TABLE.draw())], [])
    live = Live({"": pipeline}, scenes := Scenes())
    for second in (1, 1.1):
        live.receive("", "camera_info", info())
        live.receive("", "depth", image(standing(TABLE), "16UC1", second))
        live.receive("", "image", image(TABLE.draw(), seconds=second))
        live.worker.finish()
    live.stop()
    assert len(TABLE.items) > 1
    for scene in (offline, scenes.parses[-1], scenes.predictions[-1]):
        assert [item.name for item in scene.objects] == ["mug"]
        assert any(scene is other for other in seen)
    assert next(scenes.predictions[-1].chains())[2].position[2] == pytest.approx(0.8)


class RichAffordance(Affordance):
    force: float = 0
    clearance: Annotated[float | None, FROM_DEPTH] = None


class RichPart(Part):
    material: str = ""


class RichObject(Object):
    weight: float = 0


def test_new_fields_survive_tracking_unless_they_come_from_depth():
    [mug] = [item for item in labelled(TABLE).objects if item.name == "mug"]
    part = mug.parts[0]
    hold = RichAffordance(**dict(part.affordances[0]), force=2, clearance=0.1)
    body = RichPart(**dict(part) | {"affordances": [hold]}, material="clay")
    pipeline = Pipeline(Knows([[RichObject(**dict(mug) | {"parts": [body]}, weight=3)]]))
    pipeline.process([Frame(TABLE.draw(), stamp_ns=1)], [])
    later = Frame(TABLE.swayed(1).draw(), stamp_ns=33_000_000)
    pipeline.tracker("").observe(later)
    [(item, part, moved)] = pipeline.predict(later, []).chains()
    assert (item.weight, part.material, moved.force, moved.clearance) == (3, "clay", 2, None)
    assert moved.point[0] - hold.point[0] == pytest.approx(4, abs=1)


def test_what_is_dropped_has_a_code_beside_its_text():
    objects = labelled(TABLE).objects
    objects[0].score = 0.1
    scene = Perception(Knows([objects]), min_score=0.5).parse(TABLE.draw())
    assert (scene.dropped_codes, len(scene.dropped)) == (["low_score"], 1)
