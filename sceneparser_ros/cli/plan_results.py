"""One frame's plan, in the forms that the outputs of `plan` take."""

from dataclasses import dataclass
from typing import Any

from sceneparser_ros.cli.results import Result
from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.planning.plans import Plan, Step
from sceneparser_ros.planning.visualization import caption, draw_plan


@dataclass(frozen=True, eq=False)
class PlanResult(Result):
    plan: Plan

    @property
    def status(self) -> str:
        return self.plan.status

    def record(self) -> dict[str, Any]:
        """A frame with a path says which it is, so that lines can be told apart."""
        which = {"image_path": self.frame.image_path, "stamp_ns": self.frame.stamp_ns}
        record = {key: value for key, value in which.items() if value is not None}
        record |= self.plan.model_dump(mode="json")
        return record | self.scene.model_dump(include={"model", "no_3d", "no_3d_code"})

    def draw(self, rgb: Rgb) -> Rgb:
        return draw_plan(rgb, self.plan, self.scene)

    def messages(self, raw: bool) -> dict[str, Any]:
        from sceneparser_ros.planning.messages import plan_markers, plan_message
        from sceneparser_ros.sensors.bag_types import make

        messages = super().messages(raw) if self.scene.model else {}
        messages["/planner_probe/plan"] = plan_message(make, self.frame, self.plan)
        if self.plan.frame_id:
            messages["/planner_probe/markers"] = plan_markers(make, self.frame, self.plan)
        return messages

    @property
    def overlay_topic(self) -> str:
        return "/planner_probe/overlay/compressed"

    def step_lines(self) -> list[str]:
        return [
            f"{caption(number, step)}, {self._place(step)} [{step.role}]"
            for number, step in enumerate(self.plan.steps, 1)
        ]

    def _place(self, step: Step) -> str:
        if not step.point:
            return "not in view yet"
        pixel = "at ({:.0f}, {:.0f})".format(*step.point)
        if step.position:
            position = "({:.3f}, {:.3f}, {:.3f})".format(*step.position)
            return f"{pixel}, {position} m in {self.plan.frame_id}"
        return f"{pixel}, no 3D" if self.frame.depth else pixel
