"""Turns tasks into plans, and answers "where do I ...?", from the parser's latest scene."""

import time
from concurrent.futures import Future as Work
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from threading import Event
from typing import Any

from pydantic import ValidationError
from rclpy.node import Node
from rclpy.task import Future
from sceneparser.action import PlanTask
from sceneparser.srv import Locate, Resolve

from sceneparser_ros.core.errors import InputError, SceneParserError, describe
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.nodes import parameters
from sceneparser_ros.nodes.actions import MAX_OPEN, action_server, conclude
from sceneparser_ros.nodes.interfaces import make, message_class
from sceneparser_ros.nodes.outputs import image_message
from sceneparser_ros.nodes.parameters import ProbeConfig
from sceneparser_ros.nodes.running import exempt_from_collection, run_node, steady_timer
from sceneparser_ros.nodes.scene_cache import CachedScene, SceneCache
from sceneparser_ros.parsers.loading import is_url
from sceneparser_ros.pipeline.messages import affordance_message, read_scene
from sceneparser_ros.planning import visualization
from sceneparser_ros.planning.loading import load_planner
from sceneparser_ros.planning.locate import locate
from sceneparser_ros.planning.plans import Plan, RefusalError, resolve
from sceneparser_ros.sensors.messages import decode_colour, stamp_of

_TOPICS = {
    "plan": "sceneparser/Plan",
    "markers": "visualization_msgs/MarkerArray",
    "overlay": "sensor_msgs/Image",
}


class PlannerProbeNode(Node):
    def __init__(self) -> None:
        super().__init__("planner_probe")
        parameters.declare_all(self, ProbeConfig)
        parameters.vet_changes(self, lambda changes: parameters.read(self, ProbeConfig, changes))
        self._scene_cache, self._worker = SceneCache(self), ThreadPoolExecutor(1)
        self._open: list[tuple[Any, Work[Plan], Any]] = []  # goal, its work, and what awaits that
        self._load = lru_cache(maxsize=1)(load_planner)
        self._out = {
            n: self.create_publisher(message_class(k), f"~/{n}", 5) for n, k in _TOPICS.items()
        }
        self.create_service(Locate, "~/locate", self._locate)
        self.create_service(Resolve, "~/resolve", self._resolve)
        self._action = action_server(self, PlanTask, "~/plan_task", self._execute)
        self._wake = self.create_guard_condition(self._settle)
        steady_timer(self, 0.1, self._tick)

    def start(self) -> None:
        """Loads the planner ahead of the first task. If that fails, each task tries again."""
        self._worker.submit(self._planner, parameters.read(self, ProbeConfig))
        self._worker.submit(exempt_from_collection)

    def destroy_node(self) -> None:
        self._action.destroy()
        super().destroy_node()

    def _planner(self, probe: ProbeConfig) -> Any:
        return self._load(probe.planner, hierarchy=probe.hierarchy, timeout=probe.planner_timeout)

    def _fresh(self) -> CachedScene:
        return self._scene_cache.fresh(parameters.read(self, ProbeConfig).max_age)

    def _tick(self) -> None:
        remote = is_url(self.get_parameter("planner").value)
        self._scene_cache.want_images(remote or self._out["overlay"].get_subscription_count() > 0)
        self._settle()

    def _settle(self) -> None:
        for entry in list(self._open):
            goal, work, waiting = entry
            if work.done() or goal.is_cancel_requested:
                self._open.remove(entry)
                waiting.set_result(None)

    async def _execute(self, goal: Any) -> Any:
        task, cancel, seen = goal.request.task, Event(), None
        try:
            if len(self._open) >= MAX_OPEN:
                raise InputError(f"{MAX_OPEN} tasks are waiting already")
            probe, seen = parameters.read(self, ProbeConfig), self._fresh()
            if is_url(probe.planner) and seen.image is None:
                raise InputError("the scene's image has not come; remap `image` as for the parser")
            work = self._worker.submit(self._plan, probe, task, seen, cancel)
            self._open.append((goal, work, waiting := Future(executor=self.executor)))
            work.add_done_callback(lambda _: self._wake.trigger())
            await waiting
            if goal.is_cancel_requested:
                raise InputError("cancelled")
            plan = work.result()
            if seen.epoch != self._scene_cache.epoch:
                raise RefusalError("time jumped while the task was being planned")
            if plan.steps and time.monotonic() - seen.captured > probe.max_age:
                seen = self._renew(plan)
        except Exception as error:  # whatever it is, the next task must work
            cancel.set()
            status: Any = "refused" if isinstance(error, RefusalError) else "failed"
            plan = Plan(task=task, status=status, reason=describe(error))
        message = self._publish(plan, seen)
        conclude(goal, succeeded=bool(plan.steps))
        return PlanTask.Result(plan=message)

    def _plan(self, probe: ProbeConfig, task: str, seen: CachedScene, cancel: Event) -> Plan:
        planner = self._planner(probe)
        rgb = decode_colour(seen.image) if planner.needs_image else None
        plan: Plan = planner.plan(task, read_scene(seen.scene), rgb, cancel)
        return plan

    def _renew(self, plan: Plan) -> CachedScene:
        """The scene grew old while the planner thought, so take the points from the latest."""
        seen = self._fresh()
        scene = read_scene(seen.scene)
        if not all(step.object_id for step in plan.steps):
            raise RefusalError("the planner took longer than max_age, so its points are too old")
        plan.steps = [resolve(step, scene) if step.point else step for step in plan.steps]
        plan.frame_id = scene.frame_id
        return seen

    def _publish(self, plan: Plan, seen: CachedScene | None) -> Any:
        frame = Frame(None)
        if seen:
            frame = Frame(None, stamp_ns=stamp_of(seen.scene), frame_id=seen.scene.header.frame_id)
        self._out["plan"].publish(message := visualization.plan_message(make, frame, plan))
        self._out["markers"].publish(visualization.plan_markers(make, frame, plan))
        if (
            seen
            and seen.image
            and seen.scene.status != "failed"
            and self._out["overlay"].get_subscription_count()
        ):
            drawn = visualization.draw_plan(decode_colour(seen.image), plan, read_scene(seen.scene))
            self._out["overlay"].publish(image_message(frame, drawn))
        return message

    def _resolve(self, request: Any, response: Any) -> Any:
        try:
            scene = self._fresh().scene
            step = resolve(visualization.read_step(request.step), read_scene(scene))
        except ValidationError:
            return Resolve.Response(found=False, message="the step is not one of a plan's")
        except SceneParserError as error:
            return Resolve.Response(found=False, message=str(error))
        where = {"header": scene.header, "frame_3d": scene.frame_3d}
        return Resolve.Response(found=True, step=visualization.step_message(make, step), **where)

    def _locate(self, request: Any, response: Any) -> Any:
        try:
            message = self._fresh().scene
            item, part, affordance = locate(read_scene(message), request.question)
        except SceneParserError as error:
            return Locate.Response(found=False, message=str(error))
        x, y = affordance.point
        return Locate.Response(
            found=True,
            message=f"{affordance.action} the {item.name}'s {part.part_name} at ({x:.0f}, {y:.0f})",
            header=message.header,
            frame_3d=message.frame_3d,
            object_id=item.id or 0,
            object_name=item.name,
            part_name=part.part_name,
            affordance=affordance_message(make, affordance),
        )


def main() -> None:
    run_node(PlannerProbeNode, PlannerProbeNode.start)
