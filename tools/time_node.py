"""Runs the parser node on a swaying 30 Hz camera over DDS, and reports each minute.

Usage, in a sourced workspace: time_node.py MODEL MINUTES [LEAST_MS_A_PARSE]
The node runs in this process, so that its own time can be taken; the camera runs in another.
"""

import itertools
import multiprocessing
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import rclpy
from rclpy.parameter import Parameter
from sceneparser.msg import Scene
from sensor_msgs.msg import Image

from sceneparser_eval.replay import Slowed
from sceneparser_eval.standin.motions import moving
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.nodes.outputs import image_message
from sceneparser_ros.nodes.parser_node import ParserNode


def camera(seconds: float) -> None:
    rclpy.init()
    node = rclpy.create_node("camera")
    publisher = node.create_publisher(Image, "image", 5)
    node.create_subscription(Scene, "sceneparser/tracked", lambda _: None, 5, raw=True)
    start = time.monotonic()
    for number, table in enumerate(moving("sway", int(seconds * 30), seed=1000)):
        image = image_message(Frame(None), table.draw())
        time.sleep(max(start + number / 30 - time.monotonic(), 0))
        image.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(image)
        rclpy.spin_once(node, timeout_sec=0)
    node.destroy_node()


def main(model: str, minutes: str, least_ms: str = "0") -> None:
    rclpy.init()
    node = ParserNode()
    node.set_parameters([Parameter("model", value=model)])
    node.trigger_configure()
    node.trigger_activate()
    live = node._session.live
    figures = defaultdict(list)
    marks = {}
    pipeline = live.cameras[""].pipeline
    pipeline.parser = Slowed(pipeline.parser, float(least_ms) / 1000)

    def around(owner: object, name: str, after=lambda _: None) -> None:
        """Note when a method starts, and hand its result or else its last argument to `after`."""
        call = getattr(owner, name)

        def timed(*arguments):
            marks[name] = time.perf_counter()
            result = call(*arguments)
            after([None, *arguments][-1] if result is None else result)
            return result

        setattr(owner, name, timed)

    def note(figure: str, since: str, less: float = 0) -> None:
        figures[figure].append((time.perf_counter() - marks[since]) * 1000 - less)

    around(live, "poll")
    around(pipeline, "parse")
    around(live.worker, "offer", lambda _: note("before parse ms", "poll"))
    around(node._session, "parsed", lambda s: note("after parse ms", "parse", s.stats.latency_ms))
    around(live, "_take", lambda _: note("tracking ms", "_take"))
    around(live, "_predicted", lambda scene: figures["age ms"].append(scene.age_ms or 0))
    source = multiprocessing.get_context("spawn").Process(target=camera, args=[float(minutes) * 60])
    source.start()
    for minute in itertools.count(1):
        start = time.monotonic()
        while source.is_alive() and time.monotonic() < start + 60:
            rclpy.spin_once(node, timeout_sec=0.1)
        rate = len(figures["age ms"]) / (time.monotonic() - start)
        spread = [
            f"{n} {np.median(v):.1f}/{np.percentile(v, 95):.1f}" for n, v in figures.items() if v
        ]
        memory = int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6
        print(
            f"minute {minute}: {memory:.0f} MB, {rate:.1f} Hz, p50/p95",
            *sorted(spread),
            sep="  ",
            flush=True,
        )
        figures.clear()
        if not source.is_alive():
            break
    node.destroy_node()


if __name__ == "__main__":
    main(*sys.argv[1:])
