"""The installed nodes, each in its own process, over real DDS."""

import pytest
from skimage.data import coffee

from helpers import STANDIN, inside, l3_f1, scene_with, scenes

pytest.importorskip("sceneparser.msg", reason="the ROS package is not built: use `make test`")
from sceneparser.msg import Scene
from sceneparser.srv import Locate

from ros.rig import image_message, scene_for, start_altered
from sceneparser_ros.pipeline.messages import read_scene


@pytest.mark.parametrize("reliable", [True, False], ids=["reliable", "best effort"])
def test_camera_frames_become_trees_and_answers(rig, reliable):
    rig.start("parser_node", model=STANDIN)
    rig.start("planner_probe_node")
    camera, received = rig.publisher(reliable=reliable), rig.collect(Scene, "sceneparser/scene")
    early = rig.call(Locate, "planner_probe/locate", question="where do I grasp the mug?")
    assert not early.found
    assert "no scene has arrived" in early.message

    tables, pairs = [*scenes(3, seed=41), scene_with("mug", seed=42)], []
    for index, table in enumerate(tables):
        image = image_message(table.draw()[..., ::-1], "bgr8", (100 + index, 7))
        scene = scene_for(rig, camera, received, image)
        assert (scene.status, scene.model, scene.width) == ("ok", str(STANDIN), 640)
        pairs.append((table.annotation().objects, read_scene(scene).objects))
    assert l3_f1(pairs) == 1

    answer = rig.call(Locate, "planner_probe/locate", question="Where do I grasp the mug?")
    [handle] = [item.label().parts[1] for item in tables[-1].items if item.name == "mug"]
    assert (answer.found, answer.part_name, answer.header) == (True, "handle", image.header)
    assert inside(answer.affordance.point, handle.part_bbox)
    assert not rig.call(Locate, "planner_probe/locate", question="open the fridge").found


def test_the_built_in_parser_publishes_a_photograph_s_tree(rig):
    rig.start("parser_node", model="builtin", targets="[cup]")
    camera, received = rig.publisher(), rig.collect(Scene, "sceneparser/scene")
    scene = scene_for(rig, camera, received, image_message(coffee()))
    assert [(o.name, [p.name for p in o.parts]) for o in scene.objects] == [
        ("cup", ["body", "handle"])
    ]
    refused = rig.set("targets", ["unicorn"])
    assert not refused.successful
    assert "nearest" in refused.reason


def test_a_busy_node_answers_and_then_takes_the_newest_frame(rig, tmp_path):
    start_altered(rig, tmp_path / "gate")
    camera, received = rig.publisher(), rig.collect(Scene, "sceneparser/scene")
    rgb = scene_with("mug", "knife").draw()
    scene_for(rig, camera, received, image_message(rgb))
    rig.spin(1)
    received.clear()
    (tmp_path / "gate").touch()
    for second in range(1, 9):
        camera.publish(image_message(rgb, stamp=(second, 0)))
        rig.spin(0.1)
    assert rig.state() == "active"
    assert rig.set("targets", "mug, knife").successful
    assert not received
    (tmp_path / "gate").unlink()
    rig.until(lambda: len(received) == 2)
    seen = [(scene.header.stamp.sec, scene.targets) for scene in received]
    assert seen == [(1, []), (8, ["mug", "knife"])]


def test_the_lifecycle_can_be_driven_round_and_round(rig):
    rig.start("parser_node", model=STANDIN, autostart="false")
    camera, received = rig.publisher(), rig.collect(Scene, "sceneparser/scene")
    rgb = scene_with("mug").draw()
    for cycle in range(3):
        assert rig.state() == "unconfigured"
        assert rig.transition("configure").success
        assert not rig.set("model", "builtin").successful
        assert rig.transition("activate").success
        assert scene_for(rig, camera, received, image_message(rgb, stamp=(cycle, 0))).objects
        assert rig.transition("deactivate").success
        camera.publish(image_message(rgb, stamp=(99, 0)))
        assert rig.transition("cleanup").success
    assert all(scene.header.stamp.sec != 99 for scene in received)


def test_a_model_that_cannot_load_ends_the_node_with_its_reason(rig):
    assert rig.start("parser_node", model="/no/such/model").wait(60) == 1
    assert "/no/such/model" in rig.log
    assert "Traceback" not in rig.log
