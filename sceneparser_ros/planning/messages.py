"""Plans as ROS messages, and steps back from them."""

from typing import Any

from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Affordance
from sceneparser_ros.pipeline.messages import (
    Make,
    affordance_message,
    header_message,
    read_affordance,
)
from sceneparser_ros.pipeline.standard_messages import Markers
from sceneparser_ros.planning.plans import Plan, Step
from sceneparser_ros.planning.visualization import ROLE_COLOURS, caption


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
    fields = read_affordance(message.affordance).model_dump()
    if not message.point_valid:
        fields["point"] = None
    return Step(
        object_id=message.object_id,
        object=message.object_name,
        part=message.part_name,
        role=message.role,
        **fields,
    )


def plan_message(make: Make, frame: Frame, plan: Plan) -> Any:
    return make(
        "sceneparser/Plan",
        header=header_message(make, frame),
        task=plan.task,
        planner=plan.planner,
        status=plan.status,
        reason=plan.reason or "",
        code=plan.code or "",
        frame_3d=plan.frame_id or "",
        steps=[step_message(make, step) for step in plan.steps],
    )


def plan_markers(make: Make, frame: Frame, plan: Plan) -> Any:
    markers = Markers(make, frame, plan.frame_id)
    for number, step in enumerate(plan.steps, 1):
        if step.position:
            label = caption(number, step)
            markers.add_point(step.position, step.orientation, label, ROLE_COLOURS[step.role])
    return markers.message()
