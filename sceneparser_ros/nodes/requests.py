"""Parsing on request: a service, and an action that can be cancelled."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from sceneparser.action import ParseImage
from sceneparser.srv import Parse

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.core.reasons import Reason
from sceneparser_ros.nodes.actions import MAX_OPEN, action_server, conclude
from sceneparser_ros.nodes.interfaces import make
from sceneparser_ros.parsers.base import clean_targets
from sceneparser_ros.pipeline.live import Job, Live
from sceneparser_ros.pipeline.messages import scene_message
from sceneparser_ros.sensors.messages import decode_colour, stamp_of

FRAME_SECONDS = 5.0  # that a request waits for a frame, unless it says otherwise


@dataclass
class _Open:
    job: Job
    deadline: float
    goal: Any
    reply: Any  # a Future of the executor's
    result: tuple[Frame, Scene] | None = None


class Requests:
    """The parser's thread only leaves results here. `settle` answers, on the executor's thread."""

    def __init__(self, node: Any, live: Callable[[], Live | None]) -> None:
        self._node = node
        self._live = live
        self._open: list[_Open] = []
        self._wake = node.create_guard_condition(self.settle)
        group = ReentrantCallbackGroup()  # so that a waiting request blocks nothing
        node.create_service(Parse, "~/parse", self._serve, callback_group=group)
        self._action = action_server(node, ParseImage, "~/parse_image", self._execute)

    def destroy(self) -> None:
        self._action.destroy()

    def settle(self) -> None:
        for request in list(self._open):
            frame, scene = request.result or (request.job.frame or Frame(None), None)
            if request.goal and request.goal.is_cancel_requested:
                scene = _refusal("cancelled")
            elif scene is None and (self._live() is None or request.job.cancel.is_set()):
                scene = _refusal("the node was deactivated")
            elif not request.job.frame and time.monotonic() > request.deadline:
                scene = _refusal("no frame captured after the request has come; are clocks alike?")
            if scene:
                request.job.cancel.set()
                self._open.remove(request)
                request.reply.set_result((frame, scene))

    async def _serve(self, request: Any, response: Any) -> Any:
        return Parse.Response(scene=await self._answer(request, None))

    async def _execute(self, goal: Any) -> Any:
        scene = await self._answer(goal.request, goal)
        conclude(goal, succeeded=scene.status != "failed")
        return ParseImage.Result(scene=scene)

    async def _answer(self, request: Any, goal: Any) -> Any:
        # rclpy keeps a goal's request for as long as its result, and an image is large.
        image = request.image
        request.image = make("sensor_msgs/Image")
        try:
            frame, scene = await self._begin(request, image, goal)
        except InputError as error:
            frame = Frame(None)
            scene = _refusal(str(error))
        return scene_message(make, frame, scene, raw=request.raw_answers)

    def _begin(self, request: Any, image: Any, goal: Any) -> Any:
        live = self._live()
        if live is None:
            raise InputError("the node is not active")
        name = request.camera or next(iter(live.cameras))
        if name not in live.cameras:
            raise InputError(f"no camera is called {name!r}; there are: {list(live.cameras)}")
        if len(self._open) >= MAX_OPEN:
            raise InputError(f"{MAX_OPEN} requests are waiting already")
        job = Job(clean_targets(request.targets) or live.targets)
        live.cameras[name].pipeline.parser.check_targets(job.targets)
        job.after_ns = self._node.get_clock().now().nanoseconds
        if image.width or len(image.data):
            about: Any = {"stamp_ns": stamp_of(image), "frame_id": image.header.frame_id}
            about["rotate"] = live.cameras[name].synchronizer.rotation(image)
            job.frame = Frame(
                decode_colour(image),
                name,
                no_depth=Reason("no_depth", "a given image has no depth"),
                **about,
            )
        deadline = time.monotonic() + (request.timeout if request.timeout > 0 else FRAME_SECONDS)
        opened = _Open(job, deadline, goal, Future(executor=self._node.executor))

        def done(frame: Frame, scene: Scene) -> None:
            opened.result = frame, scene
            self._wake.trigger()

        job.done = done
        self._open.append(opened)
        live.request(name, job)
        return opened.reply


def _refusal(reason: str) -> Scene:
    return Scene(status="failed", error=reason)
