"""The parser node as a robot uses it, over real DDS."""

import array
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest

from helpers import STANDIN, scene_with

pytest.importorskip("sceneparser.msg", reason="the ROS package is not built: use `make test`")
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseArray
from rclpy.action import ActionClient
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sceneparser.action import ParseImage
from sceneparser.msg import Scene
from sceneparser.srv import Locate, Parse
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from robot import world
from ros.rig import image_message, scene_for, start_altered
from sceneparser_ros.nodes.interfaces import make
from sceneparser_ros.pipeline.messages import read_scene
from sensors.test_bags import TABLE, record

RGB = scene_with("mug", "knife").draw()
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def jpeg(data, second):
    return CompressedImage(
        header=world.header(second, "camera", make), format="jpeg", data=array.array("B", data)
    )


def test_a_live_camera_gives_the_same_3d_scenes_as_its_bag(rig, parse, tmp_path):
    _, expected, _ = parse(record(tmp_path / "bag"), "--frame", "odom")
    rig.start("parser_node", model=STANDIN, target_frame="odom", max_wait=2)
    rig.start("planner_probe_node")
    colour, depth, moves = rig.publisher(), rig.publisher("depth"), rig.publisher("/tf", TFMessage)
    rig.node.create_publisher(CameraInfo, "camera_info", LATCHED).publish(world.info(make=make))
    mount = world.tf("base", "optical", world.pose((0, 0, 1)), make=make)
    rig.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(mount)
    kinds = {
        "scene": Scene,
        "tracked": Scene,
        "markers": MarkerArray,
        "poses": PoseArray,
        "overlay": Image,
    }
    got = {name: rig.collect(kind, f"sceneparser/{name}") for name, kind in kinds.items()}
    rig.until(lambda: all(p.get_subscription_count() for p in (colour, depth, moves)))
    rig.spin(1.5)
    for second, line in enumerate(expected, 1):
        colour.publish(
            image_message(TABLE.swayed(second).draw(), stamp=(second, 0), frame="optical")
        )
        depth.publish(
            image_message(world.standing(TABLE.swayed(second)), "16UC1", (second, 0), "optical")
        )
        moves.publish(world.tf("odom", "base", world.pose((second, 0, 0)), second, make))
        rig.until(lambda n=second: all(len(messages) == n for messages in got.values()))
        scene = got["scene"][-1]
        assert (scene.header.frame_id, scene.frame_3d) == ("optical", "odom")
        before = got["scene"][0].objects[0].id - 1  # a node counts from a place of its own
        assert [o.id - before for o in scene.objects] == [o["id"] for o in line["objects"]]
        theirs = [
            a["position"] for o in line["objects"] for p in o["parts"] for a in p["affordances"]
        ]
        assert np.allclose(
            [a.position for _, _, a in read_scene(scene).chains()], theirs, atol=1e-4
        )
    tracked, chains = got["tracked"][-1], list(read_scene(scene).chains())
    assert (got["tracked"][0].status, tracked.status, tracked.age_ms) == ("failed", "ok", 1000)
    assert np.allclose([a.position for _, _, a in read_scene(tracked).chains()], theirs, atol=0.01)
    assert len(got["poses"][-1].poses) == sum(bool(a.orientation) for _, _, a in chains) > 0
    assert sum(
        m.ns == "points" and m.header.frame_id == "odom" for m in got["markers"][-1].markers
    ) == len(chains)
    assert got["overlay"][-1].header == scene.header
    answer = rig.call(Locate, "planner_probe/locate", question="grasp the mug")
    assert (answer.frame_3d, answer.affordance.position_valid) == ("odom", True)


def test_the_node_survives_each_fault_and_says_so_once(rig, tmp_path):
    process = start_altered(rig, tmp_path / "gate")
    camera, received = rig.publisher(), rig.collect(Scene, "sceneparser/scene")
    short = image_message(RGB)
    short.data = short.data[:100]
    faults = {
        "but needs": short,
        "'plaid'": image_message(RGB, "plaid"),
        "the parser broke": image_message(RGB * 0 + 128),
    }
    stamps = iter(range(100, 200))
    for cause, message in faults.items():
        for _ in range(2):
            message.header.stamp.sec = next(stamps)
            scene = scene_for(rig, camera, received, message)
            assert (scene.status, scene.objects) == ("failed", [])
            assert cause in scene.error
    larger = image_message(cv2.resize(RGB, (800, 600)), stamp=(next(stamps), 0))
    assert scene_for(rig, camera, received, larger).width == 800

    # The camera restarts, with its clock reset, best effort, and only compressed.
    rig.node.destroy_publisher(camera)
    camera = rig.publisher("image/compressed", CompressedImage, reliable=False)
    whole = cv2.imencode(".jpg", RGB[..., ::-1])[1].tobytes()
    assert "cut off or damaged" in scene_for(rig, camera, received, jpeg(whole[:3000], 1)).error
    assert "mug" in [item.name for item in scene_for(rig, camera, received, jpeg(whole, 2)).objects]
    assert process.poll() is None
    for cause in (*faults, "cut off or damaged"):
        assert rig.log.count(cause) == 1
    assert "Traceback" not in rig.log


def test_compressed_images_may_come_on_the_image_topic_itself(rig):
    rig.start("parser_node", model=STANDIN)
    rig.until(lambda: rig.node.count_subscribers("image"))
    camera, received = rig.publisher(kind=CompressedImage), rig.collect(Scene, "sceneparser/scene")
    picture = jpeg(cv2.imencode(".jpg", RGB[..., ::-1])[1].tobytes(), 1)
    assert scene_for(rig, camera, received, picture).objects


def test_cameras_share_the_model_in_turn(rig):
    rig.start("parser_node", model=STANDIN, cameras="[front,wrist]")
    front, wrist = rig.publisher("front/image"), rig.publisher("wrist/image")
    got = [rig.collect(Scene, f"sceneparser/{name}/scene") for name in ("front", "wrist")]
    pictures = image_message(RGB), image_message(scene_with("ball", seed=5).draw())

    def send():
        for camera, picture in ((front, pictures[0]), (front, pictures[0]), (wrist, pictures[1])):
            camera.publish(picture)

    rig.until(lambda: all(got), send)
    counts = [len(scenes) for scenes in got]
    rig.until(lambda: len(got[0]) >= counts[0] + 8, send, period=0.02)
    assert len(got[1]) - counts[1] >= 6
    assert "ball" in [item.name for item in got[1][-1].objects]
    assert got[0][-1].objects != got[1][-1].objects


def test_on_demand_it_parses_a_given_image_or_the_next_frame_in_simulated_time(rig, tmp_path):
    start_altered(rig, tmp_path / "gate", on_demand="true", use_sim_time="true")
    camera, clock = rig.publisher(), rig.publisher("/clock", Clock)
    rig.until(lambda: camera.get_subscription_count() and clock.get_subscription_count())
    for _ in range(5):
        clock.publish(Clock(clock=make("builtin_interfaces/Time", sec=50)))
        camera.publish(image_message(RGB, stamp=(49, 0)))
        rig.spin(0.1)
    waiting = rig.ask(Parse, "sceneparser/parse", targets=["knife"], timeout=30.0)
    rig.spin(0.3)
    camera.publish(image_message(RGB, stamp=(49, 5)))  # captured before the request
    rig.spin(0.3)
    assert "parsing" not in rig.log
    rig.until(waiting.done, lambda: camera.publish(image_message(RGB, stamp=(51, 0))))
    scene = waiting.result().scene
    assert (scene.header.stamp.sec, [item.name for item in scene.objects]) == (51, ["knife"])

    given = rig.call(
        Parse, "sceneparser/parse", image=image_message(RGB), targets=["mug"], raw_answers=True
    )
    assert given.scene.answers[0].startswith('{"objects": [{"name": "mug"')
    for request, reason in (({"timeout": 0.2}, "no frame"), ({"camera": "rear"}, "'rear'")):
        refused = rig.call(Parse, "sceneparser/parse", **request).scene
        assert (refused.status, reason in refused.error) == ("failed", True)
    assert rig.log.count("parsing") == 2


def test_an_action_can_be_cancelled_and_the_next_one_works(rig, tmp_path):
    (tmp_path / "gate").touch()
    start_altered(rig, tmp_path / "gate", on_demand="true")
    client = ActionClient(rig.node, ParseImage, "sceneparser/parse_image")
    rig.until(lambda: client.server_is_ready() and rig.state() == "active")

    def done(future):
        rig.until(future.done)
        return future.result()

    goal = done(client.send_goal_async(ParseImage.Goal(image=image_message(RGB))))
    rig.until(lambda: "parsing" in rig.log)
    done(goal.cancel_goal_async())
    cancelled = done(goal.get_result_async())
    assert (cancelled.status, cancelled.result.scene.error) == (5, "cancelled")
    (tmp_path / "gate").unlink()
    goal = done(client.send_goal_async(ParseImage.Goal(image=image_message(RGB))))
    assert done(goal.get_result_async()).result.scene.objects
    client.destroy()


def test_silence_is_reported_and_then_rates(rig):
    rig.start("parser_node", model=STANDIN)
    camera, reports = rig.publisher(), rig.collect(DiagnosticArray, "/diagnostics")
    rig.until(lambda: "publishers: 1" in rig.log)
    assert f"no image on {rig.namespace}/image" in rig.log

    def figures():
        return {pair.key: pair.value for pair in reports[-1].status[0].values} if reports else {}

    rig.until(lambda: figures().get("latency_ms"), lambda: camera.publish(image_message(RGB)))
    assert (reports[-1].status[0].name, reports[-1].status[0].message) == (
        "sceneparser: camera",
        "ok",
    )
    assert float(figures()["rate_hz"]) > 0
    assert {"dropped", "last_error"} < set(figures())
    assert not rig.set("on_demand", "perhaps").successful


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("phase", ["importing", "loading", "parsing"])
def test_a_signal_ends_it_quickly_and_quietly(rig, tmp_path, number, phase):
    (tmp_path / "gate").touch()
    segments = set(Path("/dev/shm").glob("fastrtps_" + "?" * 16))
    process = (
        start_altered(rig, tmp_path / "gate")
        if phase == "parsing"
        else rig.start("parser_node", model="builtin")
    )
    camera = rig.publisher()
    if phase == "importing":
        rig.until(lambda: "numpy" in Path(f"/proc/{process.pid}/maps").read_text(), period=0.01)
    else:
        sign = "parsing" if phase == "parsing" else "model builtin"
        rig.until(lambda: sign in rig.log, lambda: camera.publish(image_message(RGB)))
    process.send_signal(number)
    assert process.wait(3) in (0, -number)
    assert "Traceback" not in rig.log
    if phase != "importing":
        assert set(Path("/dev/shm").glob("fastrtps_" + "?" * 16)) <= segments
