"""A tf tree for each set of tf topics that the cameras need."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from sceneparser_ros.sensors.tf_buffer import TfBuffer
from sceneparser_ros.sensors.tf_topics import namespace_of, own_tf_topics

_NAMES = ("tf", "tf_static")
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class TfSubscriptions:
    def __init__(self, node: Any, changed: Callable[[], None]) -> None:
        self._node = node
        self._changed = changed
        self._trees: dict[tuple[str, ...], TfBuffer] = {}
        self._subscriptions: list[Any] = []

    def topics_for(self, camera: str, namespace: str) -> tuple[str, ...]:
        """Its /tf and /tf_static: as set or remapped, or else the nearest that are published."""
        if namespace:
            return tuple(str(PurePosixPath("/", namespace, name)) for name in _NAMES)
        usual = tuple(f"/{name}" for name in _NAMES)
        remapped = tuple(map(self._node.resolve_topic_name, usual))
        if remapped != usual:
            return remapped
        around = [str(space / name) for space in PurePosixPath(camera).parents for name in _NAMES]
        own = own_tf_topics(camera, list(filter(self._node.count_publishers, around)))
        inner = namespace_of(own[0] if own else "/tf")
        published = {PurePosixPath(topic).name: topic for topic in own}
        return tuple(published.get(name, str(inner / name)) for name in _NAMES)

    def tree(self, topics: tuple[str, ...]) -> TfBuffer:
        if topics not in self._trees:
            self._trees[topics] = tree = TfBuffer()
            for topic, static in zip(topics, (False, True), strict=True):
                callback = partial(self._add, tree, static)
                qos = _LATCHED if static else 100
                self._subscriptions.append(
                    self._node.create_subscription(TFMessage, topic, callback, qos)
                )
        return self._trees[topics]

    def destroy(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _add(self, tree: TfBuffer, static: bool, message: Any) -> None:
        tree.add(message, static=static)
        self._changed()
