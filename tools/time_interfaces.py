"""Times each topic, service and action of both nodes, as a Python client sees them over DDS.

Usage, in a sourced workspace: time_interfaces.py [OPTION...] [WIDTHxHEIGHTxOBJECTS[+depth]...]
The parser knows its answers, and its own time is subtracted, so the figures are the nodes' overhead
and the transport's. Topics are timed one at a time, from the publishing of an image. The pause is
the time for which a 200 ms model stands idle between frames, with the overlay and markers watched.
"""

import argparse
import importlib.util
import multiprocessing
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
import rclpy
from known import Known, millimetres
from rclpy.action import ActionClient
from sceneparser.action import ParseImage, PlanTask
from sceneparser.srv import Locate, Parse, Resolve

from sceneparser_ros.core.frame import Frame
from sceneparser_ros.nodes import parser_node, planner_probe_node
from sceneparser_ros.nodes.interfaces import make, message_class
from sceneparser_ros.nodes.outputs import image_message

CASES = ["640x480x2", "1264x948x2", "4000x3000x2", "640x480x20", "640x480x200"]
CASES += [f"640x480x{count}+depth" for count in (2, 20, 200)]
TOPICS = {
    "tracked": "sceneparser/Scene",
    "overlay": "sensor_msgs/Image",
    "markers": "visualization_msgs/MarkerArray",
}
if importlib.util.find_spec("vision_msgs"):
    TOPICS["detections"] = "vision_msgs/Detection2DArray"
PATIENCE = 60  # seconds


def serve_parser() -> None:
    # A real parser's libraries are most of what the garbage collector has to go through.
    importlib.import_module("sceneparser_ros.parsers.builtin.parser")
    sys.argv += ["--ros-args", "-p", f"detections:={'detections' in TOPICS}"]
    parser_node.load = lambda *_, **__: Known()
    parser_node.main()


def camera_messages(width: int, height: int, count: int, depth: bool) -> dict[str, Any]:
    """By topic. The image has corners everywhere, so that every object can be followed."""
    frame = Frame(None, frame_id="optical")
    rgb = cv2.resize(np.random.default_rng(0).integers(0, 256, (96, 128, 3), "u1"), (width, height))
    rgb[0, 0, :2] = count, 0
    image = image_message(frame, rgb)
    if not depth:
        return {"image": image}
    sizes = {"header": image.header, "width": 640, "height": 480}
    lens = [600.0, 0.0, 320.0, 0.0, 600.0, 240.0, 0.0, 0.0, 1.0]
    ranges = make("sensor_msgs/Image", encoding="16UC1", step=1280, **sizes)
    ranges.data.frombytes(millimetres(count).tobytes())
    info = make("sensor_msgs/CameraInfo", k=lens, **sizes)
    return {"camera_info": info, "depth": ranges, "image": image}


class Client:
    def __init__(self, name: str, messages: dict[str, Any], repeats: int, worst: bool) -> None:
        self.node = rclpy.create_node(name)
        self._messages = messages
        self._repeats = repeats
        self._summary = max if worst else statistics.median
        self._camera = {t: self.node.create_publisher(type(m), t, 2) for t, m in messages.items()}
        self._arrived: dict[str, tuple[float, Any]] = {}
        self._listen("scene", "sceneparser/Scene")
        self._parse = self._service(Parse, "sceneparser/parse")
        self._until(lambda: all(p.get_subscription_count() for p in self._camera.values()))

    def figures(self) -> Iterator[tuple[str, float]]:
        yield "`~/scene`", self._repeated(partial(self._frame, "scene"))
        for name, kind in TOPICS.items():
            subscription = self._listen(name, kind)
            yield f"`~/{name}`", self._repeated(partial(self._frame, name))
            self.node.destroy_subscription(subscription)
        yield "Pause", self._pause()
        image = self._messages["image"]
        yield "`~/parse`", self._timed(self._parse, image=image)
        parse_image = self._action(ParseImage, "sceneparser/parse_image")
        yield "`~/parse_image`", self._timed(parse_image, image=image)
        locate = self._service(Locate, "planner_probe/locate")
        yield "`~/locate`", self._timed(locate, question="grasp the mug")
        plan_task = self._action(PlanTask, "planner_probe/plan_task")
        task = "pick up the left mug"
        plan_task(task=task)  # waits for the planner to load
        yield "`~/plan_task`", self._timed(plan_task, task=task)
        resolve = self._service(Resolve, "planner_probe/resolve")
        # The mugs are all alike and the frames far apart, so each frame's ids may be new.
        yield (
            "`~/resolve`",
            self._timed(resolve, lambda: {"step": plan_task(task=task).plan.steps[0]}),
        )

    def _repeated(self, measure: Callable[[], float]) -> float:
        return self._summary([measure() for _ in range(self._repeats + 2)][2:])

    def _publish(self) -> float:
        """Returns when the image, which comes last, was handed over."""
        self._arrived.clear()
        stamp = self.node.get_clock().now().to_msg()
        for name, message in self._messages.items():
            message.header.stamp = stamp
            start = time.perf_counter()
            self._camera[name].publish(message)
        return start

    def _rest(self) -> None:
        """A request is answered once the frames before it are dealt with."""
        self._parse(image=image_message(Frame(None), np.zeros((8, 8, 3), np.uint8)))

    def _pause(self) -> float:
        watched = [self._listen(name, TOPICS[name], raw=True) for name in ("overlay", "markers")]
        self._messages["image"].data[1] = 200
        ends = []
        self._publish()
        time.sleep(0.1)
        for _ in range(self._repeats + 3):
            self._publish()  # so that a frame is always waiting
            self._until(lambda: "scene" in self._arrived)
            ends.append(self._arrived["scene"])
        for subscription in watched:
            self.node.destroy_subscription(subscription)
        self._messages["image"].data[1] = 0
        self._rest()
        pauses = [(b - a) * 1000 - scene.latency_ms for (a, _), (b, scene) in pairwise(ends[2:])]
        return self._summary(pauses)

    def _frame(self, topic: str) -> float:
        start = self._publish()
        self._until(lambda: {topic, "scene"} <= set(self._arrived))
        self._rest()
        scene = self._arrived["scene"][1]
        assert scene.objects, scene.error
        assert bool(scene.frame_3d) == ("depth" in self._messages), scene.no_3d
        return (self._arrived[topic][0] - start) * 1000 - scene.latency_ms * (topic != "tracked")

    def _timed(
        self, call: Callable[..., Any], fresh: Callable[[], dict] = dict, **fields: Any
    ) -> float:
        """`fresh` gives the fields that depend on the latest scene."""

        def measure() -> float:
            if "image" not in fields:
                self._frame("scene")  # so that the probe never answers about the same scene twice
                time.sleep(0.2)
            request = fields | fresh()
            start = time.perf_counter()
            reply = call(**request)
            took = (time.perf_counter() - start) * 1000
            assert getattr(reply, "found", True), reply.message
            return took - (reply.scene.latency_ms if "image" in fields else 0)

        return self._repeated(measure)

    def _listen(self, name: str, kind: str, *, raw: bool = False) -> Any:
        def note(message: Any) -> None:
            self._arrived[name] = time.perf_counter(), message

        made = self.node.create_subscription(
            message_class(kind), f"sceneparser/{name}", note, 2, raw=raw
        )
        self._found(lambda: self.node.count_publishers(made.topic_name))
        return made

    def _service(self, kind: Any, name: str) -> Callable[..., Any]:
        client = self.node.create_client(kind, name)
        self._found(client.service_is_ready)
        return lambda **fields: self._result(client.call_async(kind.Request(**fields)))

    def _action(self, kind: Any, name: str) -> Callable[..., Any]:
        client = ActionClient(self.node, kind, name)
        self._found(client.server_is_ready)

        def call(**fields: Any) -> Any:
            goal = self._result(client.send_goal_async(kind.Goal(**fields)))
            return self._result(goal.get_result_async()).result

        return call

    def _found(self, condition: Callable[[], Any]) -> None:
        self._until(condition)
        time.sleep(0.3)  # for the other side to find us too

    def _result(self, future: Any) -> Any:
        self._until(future.done)
        return future.result()

    def _until(self, condition: Callable[[], Any]) -> None:
        end = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < end, "timed out"
            rclpy.spin_once(self.node, timeout_sec=0.05)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    options.add_argument("cases", nargs="*", default=CASES)
    options.add_argument("--repeats", type=int, default=7)
    options.add_argument("--worst", action="store_true", help="the slowest, and not the median")
    given = options.parse_args()
    os.environ.pop("ROS_PYTHON_CHECK_FIELDS", None)  # as Jazzy runs nodes by default
    spawn = multiprocessing.get_context("spawn")
    for main in (serve_parser, planner_probe_node.main):
        spawn.Process(target=main, daemon=True).start()
    rclpy.init()
    print("Worst ms" if given.worst else "Median ms")
    # Depth comes last: once a node has had some, it waits for more.
    for number, case in enumerate(sorted(given.cases, key=lambda case: "depth" in case)):
        messages = camera_messages(*map(int, re.findall(r"\d+", case)), "depth" in case)
        client = Client(f"client_{number}", messages, given.repeats, given.worst)
        figures = dict(client.figures())
        client.node.destroy_node()
        if number == 0:
            print("| Input", *figures, sep=" | ", end=" |\n" + "|---" * (len(figures) + 1) + "|\n")
        print(f"| {case}", *(f"{ms:.1f}" for ms in figures.values()), "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
