"""All that exists while the parser node is active."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray

from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.nodes.diagnostics import camera_status
from sceneparser_ros.nodes.outputs import Outputs
from sceneparser_ros.nodes.running import on_clock_jump, steady_timer
from sceneparser_ros.nodes.subscriptions import CameraSubscriptions
from sceneparser_ros.nodes.tf_subscriptions import TfSubscriptions
from sceneparser_ros.pipeline.live import Live
from sceneparser_ros.pipeline.pipeline import Pipeline


class Session:
    def __init__(
        self, node: Any, pipelines: Mapping[str, Pipeline], outputs: Mapping[str, Outputs]
    ) -> None:
        self.live = Live(pipelines, self)
        self.raw_answers = False
        self._node = node
        self._outputs = outputs
        self._cameras = {
            name: CameraSubscriptions(node, name, partial(self.live.receive, name))
            for name in pipelines
        }
        self._tf = TfSubscriptions(node, self.live.poll)
        self._jumps = on_clock_jump(node, self.live.clock_jumped)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        calls = {0.05: self.live.poll, 0.2: self._refresh, 1.0: self._diagnose}
        self._timers = [steady_timer(node, period, call) for period, call in calls.items()]
        self._refresh()

    def parsed(self, frame: Frame, scene: Scene) -> None:
        self._outputs[frame.stream].parsed(frame, scene, raw=self.raw_answers)

    def tracked(self, frame: Frame, scene: Callable[[], Scene]) -> None:
        self._outputs[frame.stream].tracked(frame, scene)

    def close(self, timeout: float | None = None) -> None:
        self.live.stop(timeout)
        for timer in self._timers:
            self._node.destroy_timer(timer)
        for subscriptions in self._cameras.values():
            subscriptions.destroy()
        self._tf.destroy()
        self._jumps.unregister()
        self._node.destroy_publisher(self._diagnostics)

    def _refresh(self) -> None:
        for name, subscriptions in self._cameras.items():
            camera = self.live.cameras[name]
            wiring = subscriptions.refresh()
            # tf can be a thousand messages a second, so it is taken only for 3D or for gravity.
            if wiring.depth_topic or camera.pipeline.rotate is None:
                topics = self._tf.topics_for(
                    wiring.image_topic, camera.pipeline.config.tf_namespace
                )
                camera.synchronizer.transforms = self._tf.tree(topics)
                wiring.tf_topics = tuple(filter(self._node.count_publishers, topics))
            camera.synchronizer.wiring = wiring

    def _diagnose(self) -> None:
        message = DiagnosticArray()
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.status = [
            camera_status(self._node, name, self.live.cameras[name], camera.by_role["image"])
            for name, camera in self._cameras.items()
        ]
        self._diagnostics.publish(message)
