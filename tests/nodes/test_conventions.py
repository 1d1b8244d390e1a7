"""Where rclpy, rosidl and image_transport behave otherwise than one might assume."""

import json
import os
import weakref
from pathlib import Path

import cv2
import numpy as np
import pytest

from helpers import STANDIN, scene_with

pytest.importorskip("sceneparser.msg", reason="the ROS package is not built: use `make test`")
import rclpy
from ament_index_python import get_package_share_path
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.action import ActionClient
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.rosbag2 import Reader
from sceneparser.action import ParseImage
from sceneparser.msg import Plan, Scene, Step
from sceneparser.srv import Locate, Resolve
from sensor_msgs.msg import CompressedImage

from nodes.test_robot import jpeg
from robot.world import Knows
from ros.rig import image_message, scene_for
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.nodes import interfaces, parser_node
from sceneparser_ros.pipeline.messages import read_scene, scene_message
from sceneparser_ros.pipeline.standard_messages import markers_message
from sceneparser_ros.sensors import bag_types
from sensors.test_bags import record
from stored import test_bags as stored_bags


def test_a_transition_that_is_not_open_is_refused_by_id_too(rig):
    """Lifecycle managers send ids, and ask even a node that has started itself to configure."""
    process = rig.start("parser_node", model=STANDIN)
    for number in (Transition.TRANSITION_CONFIGURE, 200):
        asked = rig.ask(ChangeState, "sceneparser/change_state", transition=Transition(id=number))
        rig.until(lambda asked=asked: asked.done() or process.poll() is not None)
        assert process.poll() is None
        assert not asked.result().success
    assert rig.state() == "active"


def test_a_fault_while_publishers_are_made_is_named(rig, tmp_path, monkeypatch):
    (tmp_path / "vision_msgs").mkdir()
    (tmp_path / "vision_msgs/__init__.py").write_text("raise ImportError('built for ROS 1')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert rig.start("parser_node", model=STANDIN, detections="true").wait(60) == 1
    assert "built for ROS 1" in rig.log


def test_cleaning_up_frees_the_model(rig, monkeypatch):
    loaded = weakref.WeakSet()

    def load(*_, **__):
        loaded.add(parser := Knows([]))
        parser.cycle = parser
        return parser

    monkeypatch.setattr(parser_node, "load", load)
    rclpy.init(args=[])
    node = parser_node.ParserNode()
    try:
        node.trigger_configure()
        assert len(loaded) == 1
        node.trigger_cleanup()
        assert len(loaded) == 0
    finally:
        node.destroy_node()
        rclpy.shutdown()


def test_a_parameter_cannot_be_deleted(rig):
    rig.start("parser_node", model=STANDIN, autostart="false")
    for name in ("targets", "cameras"):
        assert rig.set(name, None).reason == f"{name} needs a value"
    assert rig.set("targets", []).successful
    assert rig.transition("configure").success


def test_colour_is_not_awaited_on_the_depth_transport(rig):
    """image_transport advertises every transport that is installed, whatever the image is."""
    rig.publisher("image/compressedDepth", CompressedImage)
    camera = rig.publisher("image/compressed", CompressedImage)
    rig.start("parser_node", model=STANDIN)
    rig.until(lambda: camera.get_subscription_count() or "no image on" in rig.log)
    assert "compressedDepth" not in rig.log
    picture = jpeg(cv2.imencode(".jpg", scene_with("mug").draw()[..., ::-1])[1].tobytes(), 1)
    assert scene_for(rig, camera, rig.collect(Scene, "sceneparser/scene"), picture).objects


def test_a_step_is_not_resolved_on_another_object_that_has_its_id(rig):
    """Recorded scenes, whose ids start at 1, may be played to a probe that has seen others."""
    rig.start("planner_probe_node", max_age=60)
    scenes = rig.publisher("sceneparser/scene", Scene)
    step = Step(object_id=1, object_name="mug", part_name="handle", role="gripper")
    step.affordance.action, step.point_valid = "grasp", True
    part = interfaces.make("sceneparser/Part", name="handle", affordances=[step.affordance])
    assert rig.call(Resolve, "planner_probe/resolve", step=step).code == Plan.CODE_NO_SCENE
    assert rig.call(Locate, "planner_probe/locate", question="").code == Plan.CODE_NO_SCENE
    rig.until(scenes.get_subscription_count)
    for name, found in ("cup", True), ("knife", False), ("mug", True):
        item = interfaces.make("sceneparser/Object", id=1, name=name, parts=[part])
        scenes.publish(Scene(status="ok", objects=[item]))
        rig.until(
            lambda found=found: (
                rig.call(Resolve, "planner_probe/resolve", step=step).found == found
            ),
            timeout=10,
        )


def test_finished_goals_do_not_keep_their_images(rig):
    process = rig.start("parser_node", model=STANDIN, on_demand="true")
    client = ActionClient(rig.node, ParseImage, "sceneparser/parse_image")
    rig.until(lambda: client.server_is_ready() and rig.state() == "active")
    goal = ParseImage.Goal(image=image_message(np.ones((2000, 2500, 2), np.uint8), "plaid"))

    def megabytes_after(goals):
        for _ in range(goals):
            rig.until((sent := client.send_goal_async(goal)).done)
            rig.until((result := sent.result().get_result_async()).done)
            assert "'plaid'" in result.result().result.scene.error
        return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 / 1e6

    before = megabytes_after(5)
    assert megabytes_after(20) - before < 100  # they carry 200
    client.destroy()


@pytest.mark.parametrize("build", [scene_message, markers_message])
@pytest.mark.parametrize("depth", ["none", "/cam/depth/image"])
def test_a_written_bag_holds_what_the_node_would_publish(parse, tmp_path, build, depth):
    parse(record(tmp_path / "bag", [1]), "--out-bag", tmp_path / "out", "--depth-topic", depth)
    with Reader(tmp_path / "out") as reader:
        [data] = [d for link, _, d in reader.messages() if link.topic == "/sceneparser/scene"]
    scene, frame = read_scene(deserialize_message(bytes(data), Scene)), Frame(None, stamp_ns=1)
    assert scene.objects
    live, stored = (build(module.make, frame, scene) for module in (interfaces, bag_types))
    written = bytes(bag_types.ros2_types().serialize_cdr(stored, stored.__msgtype__))
    sent = serialize_message(live)
    assert deserialize_message(written, type(live)) == deserialize_message(sent, type(live))


def test_rclpy_reads_an_upgraded_bag_whole(tmp_path):
    assert stored_bags.upgrade(stored_bags.BAGS / "humble", tmp_path / "new") == 0

    def read(topic, kind):
        with Reader(tmp_path / "new") as reader:
            records = [data for link, _, data in reader.messages() if link.topic == topic]
        return [deserialize_message(bytes(data), kind) for data in records]

    stored_bags.assert_scenes_are_whole(read(stored_bags.SCENE, Scene))
    stored_bags.assert_plans_are_whole(read(stored_bags.PLAN, Plan))


def test_a_written_bag_names_its_types_by_rosidl_s_hashes(parse, tmp_path):
    parse(record(tmp_path / "bag", [1]), "--out-bag", tmp_path / "out")
    with Reader(tmp_path / "out") as reader:
        hashes = {link.msgtype: link.digest for link in reader.connections}
    assert len(hashes) == 3
    for kind, ours in hashes.items():
        package, _, name = kind.partition("/")
        described = json.loads((get_package_share_path(package) / f"{name}.json").read_text())
        assert {"type_name": kind, "hash_string": ours} in described["type_hashes"]
