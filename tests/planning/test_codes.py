"""The codes in Python, in the messages and in the docs are one set."""

import re
from typing import get_args

import pytest

from helpers import ROOT
from sceneparser_ros import Affordance, InputError, ModelError, Object, Part, Plan, Scene, Step
from sceneparser_ros.core.errors import CancelledError, NonsenseError
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.reasons import Code, Reason
from sceneparser_ros.pipeline.messages import read_scene, scene_message
from sceneparser_ros.planning.codes import PlanCode, RefusalError, RequestError
from sceneparser_ros.planning.messages import plan_message, read_step
from sceneparser_ros.planning.plans import chains_of
from sceneparser_ros.sensors.bag_types import make, ros2_types
from sceneparser_ros.sensors.message_versions import UNKNOWN


def constants(message, prefix):
    found = ros2_types().fielddefs[f"sceneparser/msg/{message}"][0]
    values = {name: value for name, _, value in found if name.startswith(prefix)}
    assert all(name == prefix + value.upper() for name, value in values.items())
    return set(values.values())


def test_the_messages_have_a_constant_for_every_code():
    in_scenes = constants("Scene", "NO_3D_") | constants("Scene", "DROPPED_")
    assert in_scenes | constants("Affordance", "NO_3D_") == {*get_args(Code), UNKNOWN}
    assert constants("Plan", "CODE_") == {*get_args(PlanCode), UNKNOWN}


@pytest.mark.parametrize(
    ("heading", "message", "prefix"),
    [
        ("A scene without 3D", "Scene", "NO_3D_"),
        ("An affordance without 3D", "Affordance", "NO_3D_"),
        ("Dropped from a scene", "Scene", "DROPPED_"),
        ("No plan", "Plan", "CODE_"),
    ],
)
def test_the_docs_explain_every_code(heading, message, prefix):
    section = (ROOT / "docs/codes.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| .+ \| .+ \|$", section, re.MULTILINE)
    assert sorted(rows) == sorted(constants(message, prefix) - {UNKNOWN})


def test_codes_pass_through_messages_and_into_steps():
    affordance = Affordance(action="grasp", point=(1, 1))
    affordance.withhold_3d(Reason("see_through", "glass"))
    part = Part(part_name="body", bbox=(0, 0, 9, 9), affordances=[affordance])
    scene = Scene(stamp_ns=1, objects=[Object(id=1, name="cup", bbox=(0, 0, 9, 9), parts=[part])])
    scene.withhold_3d(Reason("no_depth", "no topic"))
    scene.note_dropped(Reason("lost", "a mug"))
    frame = Frame(None, stamp_ns=1)
    assert read_scene(scene_message(make, frame, scene)) == scene
    step = Step.at(chains_of(scene.objects[0])[0], "gripper")
    assert (step.no_3d, step.no_3d_code) == ("glass", "see_through")
    assert read_step(plan_message(make, frame, Plan(task="a", steps=[step])).steps[0]) == step


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (RefusalError("time_jumped", "why"), "refused", "time_jumped"),
        (RequestError("busy", "why"), "failed", "busy"),
        (InputError("why"), "failed", "bad_request"),
        (CancelledError("why"), "failed", "cancelled"),
        (NonsenseError("why"), "failed", "bad_reply"),
        (ModelError("why"), "failed", "planner_unavailable"),
        (KeyError("why"), "failed", "internal_error"),
    ],
)
def test_any_error_becomes_a_plan_with_a_code(error, status, code):
    message = plan_message(make, Frame(None), Plan.from_error("a task", error))
    assert (message.status, message.code) == (status, code)
    assert "why" in message.reason
