"""Plans, and the interface that every planner has."""

import math
from abc import ABC, abstractmethod
from threading import Event
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.boxes import centre
from sceneparser_ros.core.errors import InputError, describe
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
from sceneparser_ros.planning.codes import PlanCode, RefusalError, code_of
from sceneparser_ros.planning.verbs import RECEIVING, is_sharp

MAX_TASK_LENGTH = 1000
MAX_STEPS = 64
# What touches a step's point: the gripper, a held tool, or a load.
Role = Literal["gripper", "tool", "destination"]


class Chain(NamedTuple):
    """One path through the tree."""

    item: Object
    part: Part
    affordance: Affordance


def chains_of(item: Object) -> list[Chain]:
    return [Chain(item, part, affordance) for part in item.parts for affordance in part.affordances]


def refuse_sharp(item: Object, part: Part) -> None:
    if is_sharp(part):
        reason = f"the gripper is not sent to the {item.name}'s {part.part_name}"
        raise RefusalError("unsafe", reason)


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
    # Why there is no position, if the scene has 3D.
    no_3d: str | None = Field(default=None, exclude_if=lambda value: value is None)
    no_3d_code: str | None = Field(default=None, exclude_if=lambda value: value is None)

    @classmethod
    def at(cls, chain: Chain, role: Role) -> "Step":
        item, part, affordance = chain
        if role == "gripper":
            refuse_sharp(item, part)
        fields = {"object_id": item.id, "object": item.name, "part": part.part_name, "role": role}
        return cls.model_validate(affordance.model_dump() | fields)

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
    code: PlanCode | None = None  # the reason, for programs
    frame_id: str | None = None  # of the positions
    steps: list[Step] = Field(default_factory=list)

    @classmethod
    def from_error(cls, task: str, error: Exception, planner: str = "") -> "Plan":
        """A refused or failed plan."""
        return cls(
            task=task,
            planner=planner,
            status="refused" if isinstance(error, RefusalError) else "failed",
            reason=describe(error),
            code=code_of(error),
        )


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
        if fault := self._unusable(scene, rgb):
            plan.status = "failed"
            plan.reason = f"the frame could not be parsed: {fault}"
            plan.code = "parse_failed"
            return plan
        if not all(item.id for item in scene.objects):
            for number, item in enumerate(scene.objects, 1):
                item.id = number
        try:
            steps = self._upright_steps(task, scene, rgb, cancel)
            _check_length(steps)
            plan.steps = steps
        except RefusalError as error:
            plan.status = "refused"
            plan.reason = str(error)
            plan.code = error.code
        return plan

    def _unusable(self, scene: Scene, rgb: Rgb | None) -> str | None:
        """Why nothing can be planned on this frame."""
        if self.needs_scene:
            return str(scene.error) if scene.status == "failed" else None
        # No parser has judged the image, and a server would point at a black one too.
        from sceneparser_ros.parsers.image_quality import why_blind

        return None if rgb is None else why_blind(rgb)

    def _upright_steps(
        self, task: str, scene: Scene, rgb: Rgb | None, cancel: Event | None
    ) -> list[Step]:
        """Words such as "left" and "top" are about the upright view, however the camera hangs."""
        if not scene.rotate:
            return self._steps(task, scene, rgb, cancel)
        # Imported here so that --help does not wait for OpenCV.
        from sceneparser_ros.parsers.rotation import unturned_point, upright, upright_scene

        if rgb is not None:
            rgb = upright(rgb, scene.rotate)
        steps = self._steps(task, upright_scene(scene), rgb, cancel)
        for step in steps:
            if step.point:
                step.point = unturned_point(step.point, scene.rotate, (scene.width, scene.height))
        return steps

    @abstractmethod
    def _steps(self, task: str, scene: Scene, rgb: Rgb | None, cancel: Event | None) -> list[Step]:
        """Raises `RefusalError` with the reason why there are none."""


def check_task(task: str) -> None:
    if not task.strip() or len(task) > MAX_TASK_LENGTH:
        raise InputError(f"a task has 1 to {MAX_TASK_LENGTH} characters, not {len(task.strip())}")


def _check_length(steps: list[Step]) -> None:
    if not steps:
        raise RefusalError("nothing_to_do", "the task asks for nothing to be done")
    if len(steps) > MAX_STEPS:
        raise RefusalError("impossible", f"the plan has over {MAX_STEPS} steps")


def resolve(step: Step, scene: Scene) -> Step:
    """The step at its place in a newer scene. `RefusalError` says why it has none."""
    item = next((item for item in scene.objects if item.id and item.id == step.object_id), None)
    if item is None or not related(item.name, step.object):
        # A failed scene does not show that the object is gone.
        code: PlanCode = "parse_failed" if scene.status == "failed" else "object_not_found"
        raise RefusalError(code, f"the {step.object} with id {step.object_id} is not in view")
    point = step.point
    chain = _nearest_chain(item, step, point) if point else _revealed_chain(item, step)
    if chain is None:
        reason = f"the {step.object}'s {step.part} cannot be seen"
        raise RefusalError("affordance_not_found", reason)
    return Step.at(chain, step.role)


def _nearest_chain(item: Object, step: Step, point: Point) -> Chain | None:
    parts = [part for part in item.parts if part.part_name == step.part]
    if not parts:
        return None
    # Only the nearest part counts: a second handle does not stand in for one that is covered.
    part = min(parts, key=lambda part: _distance(part, point))
    chains = [Chain(item, part, a) for a in part.affordances if a.action == step.action]
    return min(chains, key=lambda chain: math.dist(chain.affordance.point, point), default=None)


def _revealed_chain(item: Object, step: Step) -> Chain | None:
    """The surest place for a destination that could not be seen when it was planned."""
    chains = chains_of(item)
    matches = [
        chain
        for chain in chains
        if chain.part.part_name == step.part and chain.affordance.action == step.action
    ]
    if not matches:
        actions = RECEIVING.get(step.part, ())
        matches = [chain for chain in chains if chain.affordance.action in actions]
    return max(matches, key=lambda chain: chain.affordance.score, default=None)


def _distance(part: Part, point: Point) -> float:
    places = [centre(part.bbox), *(affordance.point for affordance in part.affordances)]
    return min(math.dist(place, point) for place in places)
