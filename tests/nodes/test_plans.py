"""Camera, parser, planner and plan, over real DDS."""

import json
import subprocess
import sys
from itertools import count

import pytest

from chat_server import Server, completion
from helpers import ROOT, STANDIN, inside, scene_with

pytest.importorskip("sceneparser.msg", reason="the ROS package is not built: use `make test`")
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from sceneparser.action import PlanTask
from sceneparser.msg import Plan, Scene
from sceneparser.srv import Resolve
from sensor_msgs.msg import CameraInfo, Image
from visualization_msgs.msg import MarkerArray

from robot import world
from ros.rig import image_message
from sceneparser_ros.nodes.interfaces import make

TABLE = scene_with("mug", "drawer")


class Robot:
    def __init__(self, rig, **parameters):
        rig.start("parser_node", model=STANDIN)
        rig.start("planner_probe_node", **parameters)
        self.rig, self._seconds = rig, count(1)
        self._topics = (
            rig.publisher(),
            rig.publisher("depth"),
            rig.publisher("camera_info", CameraInfo),
        )
        self._client = ActionClient(rig.node, PlanTask, "planner_probe/plan_task")
        self.scenes = rig.collect(Scene, "sceneparser/scene")
        rig.until(self._client.server_is_ready)
        rig.until(lambda: len(self.scenes) > 3 and self.scenes[-1].frame_3d, self.look, period=0.3)

    def look(self):
        about = (next(self._seconds), 0), "optical"
        depth = image_message(world.standing(TABLE), "16UC1", *about)
        messages = image_message(TABLE.draw(), "rgb8", *about), depth, world.info(make=make)
        for topic, message in zip(self._topics, messages, strict=True):
            topic.publish(message)

    def begin(self, task):
        sent = self._client.send_goal_async(PlanTask.Goal(task=task))
        self.rig.until(sent.done)
        return sent.result()

    def finish(self, goal):
        result = goal.get_result_async()
        self.rig.until(result.done, self.look, period=0.3)
        return result.result().status, result.result().result.plan

    def plan(self, task):
        return self.finish(self.begin(task))[1]


def test_a_task_becomes_a_plan_with_poses(rig):
    kinds = {"plan": Plan, "markers": MarkerArray, "overlay": Image}
    got = {name: rig.collect(kind, f"planner_probe/{name}") for name, kind in kinds.items()}
    robot = Robot(rig, max_age=3)
    status, plan = robot.finish(robot.begin("put the mug in the drawer"))
    assert (status, plan.status, plan.frame_3d) == (GoalStatus.STATUS_SUCCEEDED, "ok", "optical")
    pull, grasp, place = plan.steps
    ids = {item.name: item.id for item in robot.scenes[-1].objects}
    assert [(step.affordance.action, step.object_id, step.role) for step in plan.steps] == [
        ("pull", ids["drawer"], "gripper"),
        ("grasp", ids["mug"], "gripper"),
        ("place", ids["drawer"], "destination"),
    ]
    [mug] = [item.label() for item in TABLE.items if item.name == "mug"]
    assert inside(grasp.affordance.point, mug.parts[1].part_bbox)
    assert pull.affordance.pose.position.z == pytest.approx(0.8, abs=0.01)
    assert not place.point_valid
    rig.until(lambda: all(got.values()))
    assert got["plan"] == [plan]
    assert [m.text[:2] for m in got["markers"][0].markers if m.text] == ["1.", "2."]
    assert (got["overlay"][0].header, got["overlay"][0].width) == (plan.header, 640)

    assert rig.call(Resolve, "planner_probe/resolve", step=grasp).step.point_valid
    unseen = rig.call(Resolve, "planner_probe/resolve", step=place)
    assert "cannot be seen" in unseen.message
    assert unseen.code == Plan.CODE_AFFORDANCE_NOT_FOUND
    status, refused = robot.finish(robot.begin("pick up the kettle"))
    assert (status, refused.status, refused.steps) == (GoalStatus.STATUS_ABORTED, "refused", [])
    assert (plan.code, refused.code) == ("", Plan.CODE_OBJECT_NOT_FOUND)

    program = [sys.executable, ROOT / "examples/use_a_plan.py", "open the drawer"]
    example = subprocess.Popen(
        [*program, "--ros-args", "-r", f"__ns:={rig.namespace}"], stdout=subprocess.PIPE, text=True
    )
    try:
        rig.until(lambda: example.poll() is not None, robot.look, period=0.3)
    finally:
        example.kill()
    said = example.communicate()[0]
    assert said.startswith("gripper: pull drawer from [")
    assert float(said.split("]")[0].split()[-1]) == pytest.approx(0.7, abs=0.01)

    rig.spin(4)
    stale = robot.plan("pick up the mug")
    assert "max_age" in stale.reason
    assert stale.code == Plan.CODE_SCENE_TOO_OLD


def test_a_server_s_faults_are_clear_and_the_next_task_works(rig):
    def choose(request):
        prompt = request["messages"][0]["content"][1]["text"]
        [objects] = [json.loads(line) for line in prompt.splitlines() if line.startswith("[")]
        [mug] = [item for item in objects if item["name"] == "mug"]
        return completion(
            {
                "steps": [
                    {
                        "object_id": mug["object_id"],
                        "chain": mug["chains"][1]["id"],
                        "role": "gripper",
                    }
                ]
            }
        )

    slow = (*completion({"steps": []}), True)
    with Server() as server:
        robot = Robot(rig, planner=server.url, planner_timeout=3)
        for reply, cause, code in [
            (completion("Certainly!"), "not in the form", Plan.CODE_BAD_REPLY),
            (slow, "no reply within", Plan.CODE_PLANNER_UNAVAILABLE),
        ]:
            server.replies = [reply]
            failed = robot.plan("take the mug")
            assert (failed.status, failed.code, failed.steps) == ("failed", code, [])
            assert cause in failed.reason
        goal = robot.begin("take the mug")
        goal.cancel_goal_async()
        status, cancelled = robot.finish(goal)
        assert (status, cancelled.code) == (GoalStatus.STATUS_CANCELED, Plan.CODE_CANCELLED)
        server.replies = [choose]
        assert [step.part_name for step in robot.plan("take the mug").steps] == ["handle"]
    assert "connection failed" in robot.plan("take the mug").reason
    assert rig.set("planner", "local", "planner_probe").successful
    assert robot.plan("take the mug").status == "ok"
