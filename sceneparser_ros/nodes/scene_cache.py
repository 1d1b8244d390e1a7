"""The latest scene, and the camera image that it is of."""

import time
from collections import OrderedDict
from typing import Any, NamedTuple

from sceneparser.msg import Scene

from sceneparser_ros.nodes.running import on_clock_jump
from sceneparser_ros.nodes.subscriptions import MatchingSubscription
from sceneparser_ros.planning.codes import RefusalError
from sceneparser_ros.sensors.messages import stamp_of, transport_topics
from sceneparser_ros.sensors.stamps import REWIND_NS, predates_jump

_MAX_BYTES = 256 << 20  # of images that wait for their scene


class CachedScene(NamedTuple):
    scene: Any
    captured: float  # by the monotonic clock
    image: Any | None
    epoch: int  # counts the jumps of the clock


class SceneCache:
    def __init__(self, node: Any) -> None:
        self._node = node
        self._latest: tuple[Any, float] | None = None
        self._scenes = node.create_subscription(Scene, "sceneparser/scene", self._on_scene, 1)
        self._camera: MatchingSubscription | None = None
        self._images: OrderedDict[int, Any] = OrderedDict()
        self.epoch = 0
        self._jumps = on_clock_jump(node, self._clock_jumped)

    def want_images(self, wanted: bool) -> None:
        """Call this regularly. Images cost bandwidth, so they are taken only while needed."""
        if wanted and not self._camera:
            topics = transport_topics("image", self._node.resolve_topic_name("image"))
            self._camera = MatchingSubscription(self._node, topics, self._on_image)
        elif self._camera and not wanted:
            self._camera.destroy()
            self._camera = None
            self._images.clear()
        if self._camera:
            self._camera.refresh()

    def fresh(self, max_age: float) -> CachedScene:
        if self._latest is None:
            raise RefusalError("no_scene", f"no scene has arrived on {self._scenes.topic_name}")
        scene, captured = self._latest
        age = time.monotonic() - captured
        if age > max_age:
            reason = f"the last scene is {age:.1f} s old; max_age is {max_age}"
            raise RefusalError("scene_too_old", reason)
        return CachedScene(scene, captured, self._images.get(stamp_of(scene)), self.epoch)

    def _clock_jumped(self, before_ns: int, after_ns: int) -> None:
        stamp = stamp_of(self._latest[0]) if self._latest else 0
        if not stamp or predates_jump(stamp, before_ns, after_ns):
            self._latest = None
            self._images.clear()
            self.epoch += 1

    def _on_scene(self, scene: Any) -> None:
        stamp = stamp_of(scene)
        if self._latest and 0 < stamp < stamp_of(self._latest[0]) - REWIND_NS:
            self.epoch += 1
        # Not from its stamp, which a bag or an unsynchronised camera would make look ancient.
        captured = time.monotonic() - max(scene.latency_ms, scene.age_ms) / 1000
        self._latest = (scene, captured)
        while stamp in self._images and next(iter(self._images)) != stamp:
            self._images.popitem(last=False)

    def _on_image(self, image: Any) -> None:
        self._images[stamp_of(image)] = image
        if len(self._images) > 2 and len(self._images) * len(image.data) > _MAX_BYTES:
            current = stamp_of(self._latest[0]) if self._latest else None
            del self._images[next(stamp for stamp in self._images if stamp != current)]
