"""A plan as text, as a picture and as ROS messages."""

from typing import Any

import numpy as np

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Affordance, Scene
from sceneparser_ros.pipeline.messages import (
    Make,
    affordance_message,
    header_message,
    read_affordance,
)
from sceneparser_ros.pipeline.standard_messages import Markers
from sceneparser_ros.planning.plans import Plan, Step
from sceneparser_ros.visualization.overlay import ALARM, PALETTE, Canvas

_COLOURS = {"gripper": PALETTE[3], "tool": PALETTE[4], "destination": PALETTE[0]}


def caption(number: int, step: Step) -> str:
    return f"{number}. {step.action} {step.object} > {step.part}"


def draw_plan(rgb: Rgb, plan: Plan, scene: Scene) -> Rgb:
    """Green is for the gripper, orange for a tool, and blue for a destination."""
    canvas, boxes = Canvas(rgb), {item.id: item.bbox for item in scene.objects if item.id}
    canvas.title(plan.task[:100], (0, 0, 0, 0), PALETTE[-1])
    if plan.reason:
        canvas.title(f"{plan.status}: {plan.reason}"[:100], (0, 0, 0, 17 * canvas.unit), ALARM)
    for step in plan.steps:
        if step.point:
            canvas.dot(step.point, _COLOURS[step.role])
        elif step.object_id in boxes:
            canvas.box(boxes[step.object_id], _COLOURS[step.role], thick=False)
    for number, step in enumerate(plan.steps, 1):
        if step.point:
            canvas.callout(caption(number, step), step.point, _COLOURS[step.role])
        elif step.object_id in boxes:
            canvas.title(caption(number, step), boxes[step.object_id], _COLOURS[step.role])
    return np.asarray(canvas.image)


def step_message(make: Make, step: Step) -> Any:
    affordance = Affordance.model_validate(dict(step) | {"point": step.point or (0, 0)})
    return make(
        "sceneparser/Step",
        object_id=step.object_id or 0,
        object_name=step.object,
        part_name=step.part,
        role=step.role,
        point_valid=step.point is not None,
        affordance=affordance_message(make, affordance),
    )


def read_step(message: Any) -> Step:
    about = {
        "object_id": message.object_id,
        "object": message.object_name,
        "part": message.part_name,
    }
    place = read_affordance(message.affordance).model_dump() | {"role": message.role}
    return Step.model_validate(place | about | ({} if message.point_valid else {"point": None}))


def plan_message(make: Make, frame: Frame, plan: Plan) -> Any:
    return make(
        "sceneparser/Plan",
        header=header_message(make, frame),
        task=plan.task,
        planner=plan.planner,
        status=plan.status,
        reason=plan.reason or "",
        frame_3d=plan.frame_id or "",
        steps=[step_message(make, step) for step in plan.steps],
    )


def plan_markers(make: Make, frame: Frame, plan: Plan) -> Any:
    markers = Markers(make, frame, plan.frame_id)
    for number, step in enumerate(plan.steps, 1):
        if step.position:
            markers.spot(
                step.position, step.orientation, caption(number, step), _COLOURS[step.role]
            )
    return markers.message()
