"""What a robot must not be told, over real DDS."""

import signal
from itertools import count

import numpy as np
import pytest

from helpers import STANDIN, scene_with

pytest.importorskip("sceneparser.msg", reason="the ROS package is not built: use `make test`")
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rosgraph_msgs.msg import Clock
from sceneparser.msg import Scene, Step
from sceneparser.srv import Locate, Resolve
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from nodes.test_robot import LATCHED
from robot import world
from ros.rig import image_message, scene_for, start_altered
from sceneparser_ros.nodes.interfaces import make
from sensors.test_mounting import OPTICAL

TABLE = scene_with("mug")
RGB = TABLE.draw()


def locate(rig):
    return rig.call(Locate, "planner_probe/locate", question="grasp the mug")


def test_a_frozen_camera_and_dead_depth_show_in_diagnostics(rig):
    rig.start("parser_node", model=STANDIN, max_age=1.5)
    rig.start("planner_probe_node", max_age=1.5)
    colour, depth = rig.publisher(), rig.publisher("depth")
    rig.node.create_publisher(CameraInfo, "camera_info", LATCHED).publish(world.info(make=make))
    scenes = rig.collect(Scene, "sceneparser/scene")
    reports = rig.collect(DiagnosticArray, "/diagnostics")

    def reported(level, words):
        status = reports[-1].status[0] if reports else DiagnosticStatus()
        return status.level == level and words in status.message

    def send(stamp=0, with_depth=False):
        if with_depth:
            depth.publish(image_message(world.standing(TABLE), "16UC1", frame="optical"))
        colour.publish(image_message(RGB, stamp=(stamp, 0), frame="optical"))

    rig.until(lambda: scenes and scenes[-1].frame_3d, lambda: send(with_depth=True), period=0.3)
    rig.until(lambda: reported(DiagnosticStatus.WARN, "depth has stopped"), send, period=0.3)
    assert (scenes[-1].status, scenes[-1].frame_3d) == ("ok", "")
    rig.until(lambda: locate(rig).found, send)
    rig.until(lambda: reported(DiagnosticStatus.ERROR, "frozen"), lambda: send(7), period=0.3)
    assert not locate(rig).found


def test_the_clock_s_jump_alone_drops_the_parse_and_the_probe_s_scene(rig, tmp_path):
    start_altered(rig, tmp_path / "gate", use_sim_time="true")
    rig.start("planner_probe_node", use_sim_time="true", max_age=600)
    camera, clock = rig.publisher(), rig.publisher("/clock", Clock)
    scenes = rig.collect(Scene, "sceneparser/scene")

    def tick(second):
        clock.publish(Clock(clock=make("builtin_interfaces/Time", sec=second)))

    rig.until(lambda: clock.get_subscription_count() == 2)
    rig.spin(0.5)
    tick(100)
    rig.until(lambda: locate(rig).found, lambda: camera.publish(image_message(RGB)))
    scene_for(rig, camera, scenes, image_message(RGB, stamp=(100, 0)))
    rig.spin(1.5)
    (tmp_path / "gate").touch()
    parses = rig.log.count("parsing")
    camera.publish(image_message(RGB, stamp=(101, 0)))
    rig.until(lambda: rig.log.count("parsing") > parses)
    rig.until(lambda: "time jumped" in rig.log, lambda: tick(1))
    (tmp_path / "gate").unlink()
    rig.until(lambda: "no scene has arrived" in locate(rig).message, timeout=10)
    assert scene_for(rig, camera, scenes, image_message(RGB, stamp=(1, 0))).objects
    assert 101 not in [scene.header.stamp.sec for scene in scenes]


def test_a_step_does_not_resolve_after_the_parser_starts_again(rig):
    process = rig.start("parser_node", model=STANDIN)
    rig.start("planner_probe_node", max_age=600)
    camera, seconds = rig.publisher(), count(1)

    def look():
        """The mug as a step, once the probe has a scene from after this call."""
        first = next(seconds)

        def answered():
            return (answer := locate(rig)).found and answer.header.stamp.sec > first and answer

        answer = rig.until(
            answered, lambda: camera.publish(image_message(RGB, stamp=(next(seconds), 0)))
        )
        about = {"object_id": answer.object_id, "part_name": answer.part_name}
        about |= {"object_name": "mug", "role": "gripper", "point_valid": True}
        return Step(affordance=answer.affordance, **about)

    def resolved(steps):
        return [rig.call(Resolve, "planner_probe/resolve", step=step).found for step in steps]

    steps = [look()]
    rig.transition("deactivate")
    rig.transition("activate")
    steps.append(look())
    assert resolved(steps) == [False, True]
    process.send_signal(signal.SIGINT)
    process.wait(5)
    rig.start("parser_node", model=STANDIN)
    steps.append(look())
    assert resolved(steps) == [False, False, True]


def test_each_camera_is_turned_by_its_own_robot_s_tf_or_its_own_setting(rig):
    """There is no depth. The global tf, which is another robot's, has the camera upright."""
    upside_down = OPTICAL @ world.pose(degrees=(0, 0, 180))
    for topic, mount in (("tf_static", upside_down), ("/tf_static", OPTICAL)):
        link = world.tf("base", "camera", mount, make=make)
        rig.node.create_publisher(TFMessage, topic, LATCHED).publish(link)
    rig.start("parser_node", model=STANDIN, cameras="[head,wrist]", **{"wrist.rotate": 90})
    [x1, y1, x2, y2] = next(item.box for item in TABLE.items if item.name == "mug")
    wanted = {
        "head": (640 - x2, 480 - y2, 640 - x1, 480 - y1),
        "wrist": (y1, 640 - x2, y2, 640 - x1),
    }
    seconds = count(1)
    for name, turns in (("head", 2), ("wrist", 1)):
        camera, scenes = (
            rig.publisher(f"{name}/image"),
            rig.collect(Scene, f"sceneparser/{name}/scene"),
        )
        rig.until(camera.get_subscription_count)
        rig.spin(1)
        picture = image_message(np.rot90(RGB, turns), stamp=(next(seconds), 0))
        [mug] = [o for o in scene_for(rig, camera, scenes, picture).objects if o.name == "mug"]
        assert mug.bbox == pytest.approx(wanted[name], abs=8)
