"""Plans, and the interface that every planner has."""

import math
from abc import ABC, abstractmethod
from threading import Event
from typing import Literal

from pydantic import BaseModel, Field

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.boxes import centre
from sceneparser_ros.core.errors import InputError, SceneParserError
from sceneparser_ros.core.hierarchy import (
    Affordance,
    Metres,
    Object,
    Part,
    Point,
    Quaternion,
    Scene,
    Vector,
)
from sceneparser_ros.core.synonyms import related
from sceneparser_ros.planning.verbs import RECEIVING, is_sharp

MAX_TASK_LENGTH = 1000
MAX_STEPS = 64
Role = Literal[
    "gripper", "tool", "destination"
]  # what touches: the gripper, a held tool, or a load
Chain = tuple[Object, Part, Affordance]


class RefusalError(SceneParserError):
    """The task cannot be done in this scene."""


class Step(BaseModel):
    object_id: int | None = None
    object: str
    part: str
    action: str
    role: Role
    score: float = Field(default=1.0, exclude=True)
    point: Point | None = None  # None: a destination that cannot be seen yet
    position: Vector | None = None
    orientation: Quaternion | None = None
    width: Metres | None = None

    @classmethod
    def at(cls, chain: Chain, role: Role) -> "Step":
        item, part, affordance = chain
        if role == "gripper" and is_sharp(part):
            raise RefusalError(f"the gripper is not sent to the {item.name}'s {part.part_name}")
        about = {"object_id": item.id, "object": item.name, "part": part.part_name, "role": role}
        return cls.model_validate(affordance.model_dump() | about)

    @classmethod
    def unseen(cls, item: Object, part: str, action: str = "place") -> "Step":
        return cls(
            object_id=item.id, object=item.name, part=part, action=action, role="destination"
        )


class Plan(BaseModel):
    task: str
    planner: str = ""
    status: Literal["ok", "refused", "failed"] = "ok"  # failed: the planner or the parser did
    reason: str | None = None
    frame_id: str | None = None  # of the positions
    steps: list[Step] = Field(default_factory=list)


class Planner(ABC):
    name: str
    needs_image = False
    needs_scene = True

    def plan(
        self, task: str, scene: Scene, rgb: Rgb | None = None, cancel: Event | None = None
    ) -> Plan:
        """Objects without an id are given one. A server's fault raises `ModelError`."""
        check_task(task)
        plan = Plan(task=task, planner=self.name, frame_id=scene.frame_id)
        if self.needs_scene and scene.status == "failed":
            plan.status, plan.reason = "failed", f"the frame could not be parsed: {scene.error}"
            return plan
        if not all(item.id for item in scene.objects):
            for number, item in enumerate(scene.objects, 1):
                item.id = number
        try:
            plan.steps = self._steps(task, scene, rgb, cancel)
            if not 0 < len(plan.steps) <= MAX_STEPS:
                many = f"the plan has over {MAX_STEPS} steps"
                raise RefusalError(many if plan.steps else "the task asks for nothing to be done")
        except RefusalError as error:
            plan.status, plan.reason, plan.steps = "refused", str(error), []
        return plan

    @abstractmethod
    def _steps(self, task: str, scene: Scene, rgb: Rgb | None, cancel: Event | None) -> list[Step]:
        """Raises `RefusalError` with the reason why there are none."""


def check_task(task: str) -> None:
    if not task.strip() or len(task) > MAX_TASK_LENGTH:
        raise InputError(f"a task has 1 to {MAX_TASK_LENGTH} characters, not {len(task.strip())}")


def resolve(step: Step, scene: Scene) -> Step:
    """The step at its place in a newer scene. `RefusalError` says why it has none."""
    item = next((item for item in scene.objects if item.id and item.id == step.object_id), None)
    if item is None or not related(item.name, step.object):
        raise RefusalError(f"the {step.object} with id {step.object_id} is not in view")
    parts = item.parts
    if step.point and (named := [part for part in parts if part.part_name == step.part]):
        # A second handle does not stand in for one that is covered.
        parts = [min(named, key=lambda part: _distance(part, step.point or (0, 0)))]
    chains = [(item, part, a) for part in parts for a in part.affordances]
    same = [c for c in chains if (c[1].part_name, c[2].action) == (step.part, step.action)]
    if step.point is None and not same:
        same = [c for c in chains if c[2].action in RECEIVING.get(step.part, ())]
    if not same:
        raise RefusalError(f"the {step.object}'s {step.part} cannot be seen")
    nearest = min(
        same, key=lambda c: math.dist(c[2].point, step.point) if step.point else -c[2].score
    )
    return Step.at(nearest, step.role)


def _distance(part: Part, point: Point) -> float:
    places = [centre(part.bbox), *(affordance.point for affordance in part.affordances)]
    return min(math.dist(place, point) for place in places)
