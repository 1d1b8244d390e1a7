"""Stamps that repeat, are missing or jump, and depth that stops."""

import math
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest

from helpers import scene_with
from robot.world import image, info, pose, tf
from sceneparser_ros import Parser
from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.pipeline import live as live_module
from sceneparser_ros.pipeline.live import Job, Live
from sceneparser_ros.pipeline.pipeline import Pipeline
from sceneparser_ros.sensors.bag_types import bag_writer
from sceneparser_ros.sensors.synchronizer import Synchronizer, Wiring
from sceneparser_ros.sensors.tf_buffer import TfBuffer
from tracking.test_tracker import labelled

TABLE = scene_with("mug")
RGB = TABLE.draw()


class Gated(Parser):
    name = "gated"

    def __init__(self):
        self.begun, self.gate = Event(), Event()
        self.gate.set()

    def _parse(self, requests, cancel):
        self.begun.set()
        self.gate.wait()
        return [labelled(TABLE) for _ in requests]


class Camera:
    """The live loop, on a clock that the test moves."""

    def __init__(self):
        self.now, self.scenes, self.followed, self.parser = 1000.0, [], [], Gated()
        self.live = Live({"": Pipeline(self.parser)}, self)

    def parsed(self, frame, scene):
        self.scenes.append(scene)

    def tracked(self, frame, scene):
        self.followed.append(scene())

    def send(self, stamp, after=0.1, rgb=RGB):
        self.now += after
        self.live.receive("", "image", image(rgb, seconds=stamp))
        if self.parser.gate.is_set():
            self.live.worker.finish()

    def hold(self):
        self.parser.gate.clear()
        self.parser.begun.clear()

    def release(self):
        self.parser.gate.set()
        self.live.worker.finish()
        return [scene.stamp_ns / 1e9 for scene in self.scenes]


@pytest.fixture
def camera(monkeypatch):
    camera = Camera()
    monkeypatch.setattr(live_module, "time", SimpleNamespace(monotonic=lambda: camera.now))
    yield camera
    camera.parser.gate.set()
    camera.live.stop()


def test_a_repeated_stamp_grows_old_and_a_new_one_recovers(camera):
    for _ in range(4):
        camera.send(50, after=2)
    assert [scene.status for scene in camera.scenes] == ["ok"] * 3 + ["failed"]
    assert [scene.age_ms for scene in camera.followed[1:3]] == [2000, 4000]
    assert camera.scenes[2].age_ms >= 4000
    stall = camera.live.cameras[""].synchronizer.stall(camera.now)
    assert "frozen" in stall
    assert camera.scenes[-1].error == camera.followed[-1].error == stall
    camera.send(56.1)
    assert (camera.scenes[-1].status, camera.scenes[-1].age_ms) == ("ok", None)
    assert camera.live.cameras[""].synchronizer.stall(camera.now) is None


def test_a_bag_s_repeated_stamp_grows_old_too(parse, tmp_path):
    with bag_writer(tmp_path / "bag") as write:
        for second in (1, 4, 7):
            write("/image", second * 10**9, image(RGB))
    assert [line["status"] for line in parse(tmp_path / "bag")[1]] == ["ok", "ok", "failed"]


def test_unstamped_frames_are_new_and_their_parse_grows_old(camera):
    camera.send(0)
    camera.hold()
    for _ in range(3):
        camera.send(0, after=2)
    assert [(s.status, s.age_ms, s.stamp_ns) for s in camera.followed[1:]] == [
        ("ok", 2000, 0),
        ("ok", 4000, 0),
        ("failed", None, 0),
    ]
    camera.release()
    assert {scene.status for scene in camera.scenes} == {"ok"}


def test_a_blind_frame_is_not_tracked_as_an_empty_table(camera):
    camera.send(1)
    camera.hold()
    camera.send(1.1, rgb=RGB * 0)
    assert (camera.followed[-1].status, "black" in camera.followed[-1].error) == ("failed", True)


@pytest.mark.parametrize(("next_stamp", "wanted"), [(1, [1]), (900, [900]), (101, [100, 101])])
def test_a_parse_from_before_a_jump_is_dropped(camera, next_stamp, wanted):
    camera.hold()
    camera.send(100)
    camera.parser.begun.wait()
    camera.send(next_stamp)
    assert camera.release() == wanted


def test_frames_that_come_out_of_order_do_not_starve_the_parser(camera):
    camera.hold()
    camera.send(100)
    camera.parser.begun.wait()
    camera.send(100.2)
    camera.send(100.1)
    assert camera.release() == [100, 100.1]


@pytest.mark.parametrize(("stamp", "wanted"), [(100, []), (0, []), (1, [1])])
def test_the_node_s_clock_drops_only_what_is_on_the_old_one(camera, stamp, wanted):
    camera.hold()
    camera.send(stamp)
    camera.live.clock_jumped(100 * 10**9, 10**9)
    assert camera.release() == wanted


def test_a_request_is_told_of_the_jump(camera):
    answers, camera.live.on_demand = [], True
    camera.live.request("", Job([], lambda _, scene: answers.append(scene)))
    camera.hold()
    camera.send(100)
    camera.send(1)
    assert camera.release() == []
    assert [(s.status, "time jumped" in s.error) for s in answers] == [("failed", True)]


def paired(events, **options):
    """Each image's frame, from (role, stamp, arrival) and for depth its millimetres."""
    synchronizer, frames = Synchronizer("", TfBuffer(), PipelineConfig(**options)), []
    synchronizer.wiring = Wiring("image", "depth")
    synchronizer.add("camera_info", info(), 0)
    for role, stamp, now, *value in events:
        if role == "tf":
            synchronizer.transforms.add(tf("base", "optical", pose(), stamp), static=False)
        elif role == "depth":
            synchronizer.add(
                role, image(np.full((480, 640), *value, np.uint16), "16UC1", stamp), now
            )
        else:
            synchronizer.add(role, image(RGB, seconds=stamp), now)
        frames += synchronizer.ready(now)
    return [*frames, *synchronizer.ready(math.inf)], synchronizer


def millimetres(frames):
    return [frame.depth and round(float(frame.depth.metres[0, 0]) * 1000) for frame in frames]


@pytest.mark.parametrize("lag", [-0.01, 0.01])
def test_unstamped_images_get_the_depth_that_came_with_them_or_none(lag):
    events = [("image", 0, n / 10) for n in range(30)]
    events += [("depth", 0, n / 10 + lag, 500 + n) for n in (0, 1, 3)]
    frames, synchronizer = paired(sorted(events, key=lambda event: event[2]))
    assert millimetres(frames) == [500, 501, None, 503] + [None] * 26
    assert "depth has stopped" in frames[-1].no_depth.text
    assert "depth has stopped" in synchronizer.stall(3)


@pytest.mark.parametrize(("image_stamp", "depth_stamp"), [(0, 7), (7, 0)])
def test_a_stamped_and_an_unstamped_message_are_not_paired(image_stamp, depth_stamp):
    frames, _ = paired([("depth", depth_stamp, 0, 500), ("image", image_stamp, 0)])
    assert millimetres(frames) == [None]


def test_depth_that_repeats_its_stamp_has_stopped():
    events = [e for n in range(1, 4) for e in (("depth", 1, n, 500), ("image", n, n))]
    frames, synchronizer = paired(events)
    assert millimetres(frames) == [500, None, None]
    assert "depth has stopped" in synchronizer.stall(3)


def test_after_a_jump_the_old_run_s_depth_and_tf_are_not_used():
    old = [e for n in range(1, 5) for e in (("tf", n, n), ("depth", n, n, 500), ("image", n, n))]
    assert millimetres(paired([*old, ("image", 1, 5)])[0]) == [500] * 4 + [None]
    frames, _ = paired([*old, ("depth", 1, 5, 600), ("image", 1, 5)], target_frame="base")
    assert (millimetres(frames), "tf" in frames[-1].no_depth.text) == ([500] * 4 + [None], True)
