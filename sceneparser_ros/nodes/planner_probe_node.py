"""Turns tasks into plans, and answers "where do I ...?", from the parser's latest scene."""

import time
from concurrent import futures
from functools import lru_cache
from threading import Event
from typing import Any, NamedTuple

from pydantic import ValidationError
from rclpy.node import Node
from rclpy.task import Future
from sceneparser.action import PlanTask
from sceneparser.srv import Locate, Resolve

from sceneparser_ros.core.errors import SceneParserError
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
from sceneparser_ros.planning.codes import RefusalError, RequestError, code_of
from sceneparser_ros.planning.loading import load_planner
from sceneparser_ros.planning.locate import locate
from sceneparser_ros.planning.messages import plan_markers, plan_message, read_step, step_message
from sceneparser_ros.planning.plans import Plan, Planner, resolve
from sceneparser_ros.planning.visualization import draw_plan
from sceneparser_ros.sensors.messages import decode_colour, stamp_of

_TOPICS = {
    "plan": "sceneparser/Plan",
    "markers": "visualization_msgs/MarkerArray",
    "overlay": "sensor_msgs/Image",
}


class _PendingGoal(NamedTuple):
    goal: Any
    work: futures.Future[Plan]
    finished: Any  # rclpy's future, which the goal's coroutine awaits


class PlannerProbeNode(Node):
    def __init__(self) -> None:
        super().__init__("planner_probe")
        parameters.declare_all(self, ProbeConfig)
        parameters.vet_changes(self, lambda changes: parameters.read(self, ProbeConfig, changes))
        self._scene_cache = SceneCache(self)
        self._worker = futures.ThreadPoolExecutor(1)
        self._pending: list[_PendingGoal] = []
        self._load_planner = lru_cache(maxsize=1)(load_planner)
        self._outputs = {
            name: self.create_publisher(message_class(kind), f"~/{name}", 5)
            for name, kind in _TOPICS.items()
        }
        self.create_service(Locate, "~/locate", self._locate)
        self.create_service(Resolve, "~/resolve", self._resolve)
        self._action = action_server(self, PlanTask, "~/plan_task", self._execute)
        self._wake = self.create_guard_condition(self._finish_goals)
        steady_timer(self, 0.1, self._tick)

    def start(self) -> None:
        """Loads the planner ahead of the first task. If that fails, each task tries again."""
        self._worker.submit(self._planner, parameters.read(self, ProbeConfig))
        self._worker.submit(exempt_from_collection)

    def destroy_node(self) -> None:
        self._action.destroy()
        super().destroy_node()

    def _planner(self, config: ProbeConfig) -> Planner:
        return self._load_planner(
            config.planner, hierarchy=config.hierarchy, timeout=config.planner_timeout
        )

    def _fresh(self) -> CachedScene:
        return self._scene_cache.fresh(parameters.read(self, ProbeConfig).max_age)

    def _overlay_wanted(self) -> bool:
        return bool(self._outputs["overlay"].get_subscription_count())

    def _tick(self) -> None:
        remote = is_url(self.get_parameter("planner").value)
        self._scene_cache.want_images(remote or self._overlay_wanted())
        self._finish_goals()

    def _finish_goals(self) -> None:
        for pending in list(self._pending):
            if pending.work.done() or pending.goal.is_cancel_requested:
                self._pending.remove(pending)
                pending.finished.set_result(None)

    async def _execute(self, goal: Any) -> Any:
        task = goal.request.task
        cancel = Event()
        cached = None
        try:
            if len(self._pending) >= MAX_OPEN:
                raise RequestError("busy", f"{MAX_OPEN} tasks are waiting already")
            config = parameters.read(self, ProbeConfig)
            cached = self._fresh()
            if is_url(config.planner) and cached.image is None:
                reason = "the scene's image has not come; remap `image` as for the parser"
                raise RequestError("no_image", reason)
            work = self._worker.submit(self._plan, config, task, cached, cancel)
            finished = Future(executor=self.executor)
            self._pending.append(_PendingGoal(goal, work, finished))
            work.add_done_callback(lambda _: self._wake.trigger())
            await finished
            if goal.is_cancel_requested:
                raise RequestError("cancelled", "cancelled")
            plan = work.result()
            if cached.epoch != self._scene_cache.epoch:
                raise RefusalError("time_jumped", "time jumped while the task was being planned")
            if plan.steps and time.monotonic() - cached.captured > config.max_age:
                cached = self._refresh_points(plan)
        except Exception as error:  # whatever it is, the next task must work
            cancel.set()
            plan = Plan.from_error(task, error)
        message = self._publish(plan, cached)
        conclude(goal, succeeded=bool(plan.steps))
        return PlanTask.Result(plan=message)

    def _plan(self, config: ProbeConfig, task: str, cached: CachedScene, cancel: Event) -> Plan:
        planner = self._planner(config)
        rgb = decode_colour(cached.image) if planner.needs_image else None
        return planner.plan(task, read_scene(cached.scene), rgb, cancel)

    def _refresh_points(self, plan: Plan) -> CachedScene:
        """The scene grew old while the planner thought, so take the points from the latest."""
        cached = self._fresh()
        scene = read_scene(cached.scene)
        if not all(step.object_id for step in plan.steps):
            reason = "the planner took longer than max_age, so its points are too old"
            raise RefusalError("scene_too_old", reason)
        plan.steps = [resolve(step, scene) if step.point else step for step in plan.steps]
        plan.frame_id = scene.frame_id
        return cached

    def _publish(self, plan: Plan, cached: CachedScene | None) -> Any:
        frame = Frame(None)
        if cached:
            frame_id = cached.scene.header.frame_id
            frame = Frame(None, stamp_ns=stamp_of(cached.scene), frame_id=frame_id)
        message = plan_message(make, frame, plan)
        self._outputs["plan"].publish(message)
        self._outputs["markers"].publish(plan_markers(make, frame, plan))
        if cached and cached.image and cached.scene.status != "failed" and self._overlay_wanted():
            overlay = draw_plan(decode_colour(cached.image), plan, read_scene(cached.scene))
            self._outputs["overlay"].publish(image_message(frame, overlay))
        return message

    def _resolve(self, request: Any, response: Any) -> Any:
        try:
            message = self._fresh().scene
            step = resolve(read_step(request.step), read_scene(message))
        except ValidationError:
            reason = "the step is not one of a plan's"
            return Resolve.Response(found=False, message=reason, code="bad_request")
        except SceneParserError as error:
            return Resolve.Response(found=False, message=str(error), code=code_of(error))
        return Resolve.Response(
            found=True,
            header=message.header,
            frame_3d=message.frame_3d,
            step=step_message(make, step),
        )

    def _locate(self, request: Any, response: Any) -> Any:
        try:
            message = self._fresh().scene
            item, part, affordance = locate(read_scene(message), request.question)
        except SceneParserError as error:
            return Locate.Response(found=False, message=str(error), code=code_of(error))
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
