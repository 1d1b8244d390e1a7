"""A plan as text and as a picture."""

import numpy as np

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.planning.plans import Plan, Step
from sceneparser_ros.visualization.overlay import ALARM, PALETTE, Canvas

ROLE_COLOURS = {"gripper": PALETTE[3], "tool": PALETTE[4], "destination": PALETTE[0]}


def caption(number: int, step: Step) -> str:
    return f"{number}. {step.action} {step.object} > {step.part}"


def draw_plan(rgb: Rgb, plan: Plan, scene: Scene) -> Rgb:
    """Green is for the gripper, orange for a tool, and blue for a destination."""
    canvas = Canvas(rgb)
    boxes = {item.id: item.bbox for item in scene.objects if item.id}
    canvas.title(plan.task[:100], (0, 0, 0, 0), PALETTE[-1])
    if plan.reason:
        canvas.title(f"{plan.status}: {plan.reason}"[:100], (0, 0, 0, 17 * canvas.unit), ALARM)
    for step in plan.steps:
        if step.point:
            canvas.dot(step.point, ROLE_COLOURS[step.role])
        elif step.object_id in boxes:
            canvas.box(boxes[step.object_id], ROLE_COLOURS[step.role], thick=False)
    for number, step in enumerate(plan.steps, 1):
        if step.point:
            canvas.callout(caption(number, step), step.point, ROLE_COLOURS[step.role])
        elif step.object_id in boxes:
            canvas.title(caption(number, step), boxes[step.object_id], ROLE_COLOURS[step.role])
    return np.asarray(canvas.image)
