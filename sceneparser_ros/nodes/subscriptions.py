"""Subscriptions that suit their publishers, and one camera's set of them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks  # its home differs by distribution

from sceneparser_ros.nodes.interfaces import message_class
from sceneparser_ros.sensors.messages import base_topic, transport_topics
from sceneparser_ros.sensors.synchronizer import Role, Wiring

_KINDS = {f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo")}


class MatchingSubscription:
    """Takes the first of some topics that has a publisher, in whichever type that publishes.

    It is reliable where every publisher is. Best effort connects to anything, but with default DDS
    settings loses most large frames.
    """

    def __init__(self, node: Any, topics: list[str], callback: Callable[[Any], None]) -> None:
        self._node = node
        self._topics = topics
        self._callback = callback
        self._subscription: Any = None
        self._chosen: tuple[Any, ...] = ()
        self.topic = topics[0]
        self.publishers = 0

    def refresh(self) -> None:
        self.publishers = 0
        for topic in self._topics:
            offers = self._node.get_publishers_info_by_topic(topic)
            if offers := [offer for offer in offers if offer.topic_type in _KINDS]:
                self.topic = topic
                self.publishers = len(offers)
                self._suit(offers)
                return

    def destroy(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)

    def listen(self, kind: str, *, reliable: bool = True, latched: bool = False) -> None:
        if self._chosen == (chosen := (self.topic, kind, reliable, latched)):
            return
        self.destroy()
        qos = QoSProfile(
            depth=3,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        # No warning about a mismatch, which the next refresh mends.
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        self._chosen = chosen
        self._subscription = self._node.create_subscription(
            message_class(kind), self.topic, self._callback, qos, event_callbacks=quiet
        )

    def _suit(self, offers: list[Any]) -> None:
        kind = offers[0].topic_type.replace("/msg", "")
        profiles = [o.qos_profile for o in offers]
        reliable = all(p.reliability == ReliabilityPolicy.RELIABLE for p in profiles)
        kept = all(p.durability == DurabilityPolicy.TRANSIENT_LOCAL for p in profiles)
        # A calibration may be published only once. An old image is of no use.
        self.listen(kind, reliable=reliable, latched=kept and kind.endswith("Info"))


class CameraSubscriptions:
    def __init__(self, node: Any, camera: str, receive: Callable[[Role, Any], None]) -> None:
        def topics(role: Role, beside: str = "") -> list[str]:
            name = f"{camera}/{role}".lstrip("/")
            topic = node.resolve_topic_name(name)
            if not beside:
                return transport_topics(role, topic)
            if topic != node.resolve_topic_name(name, only_expand=True):
                return [topic]  # remapped
            # As image_transport has it, a calibration lies beside its image.
            return [f"{base_topic(beside).rpartition('/')[0]}/camera_info", topic]

        image = topics("image")
        depth = topics("depth")
        info = topics("camera_info", image[0])
        depth_info = [t for t in topics("depth_camera_info", depth[0]) if t not in info]
        wanted: dict[Role, list[str]] = {"image": image, "depth": depth, "camera_info": info}
        wanted |= {"depth_camera_info": depth_info} if depth_info else {}
        self.by_role = {
            role: MatchingSubscription(node, names, partial(receive, role))
            for role, names in wanted.items()
        }
        # Before any publisher, so that tools show what the node is waiting for.
        self.by_role["image"].listen("sensor_msgs/Image")

    def refresh(self) -> Wiring:
        for subscription in self.by_role.values():
            subscription.refresh()
        depth = self.by_role["depth"]
        info = self.by_role.get("depth_camera_info")
        return Wiring(
            self.by_role["image"].topic,
            depth.topic if depth.publishers else "",
            bool(info and info.publishers),
        )

    def destroy(self) -> None:
        for subscription in self.by_role.values():
            subscription.destroy()
