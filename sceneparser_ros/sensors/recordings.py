"""One camera's topics and frames in a bag."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from os.path import commonpath
from pathlib import Path
from typing import Any

from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.sensors.bags import Bag
from sceneparser_ros.sensors.messages import base_topic, frame_of, is_depth, transport_topics
from sceneparser_ros.sensors.selection import Selection
from sceneparser_ros.sensors.synchronizer import Role, Synchronizer, Wiring
from sceneparser_ros.sensors.tf_buffer import TfBuffer
from sceneparser_ros.sensors.tf_topics import (
    is_static,
    namespace_of,
    own_tf_topics,
    recorded_tf_topics,
)

_IMAGES = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_TF = "tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"


class Recording:
    def __init__(self, path: Path, selection: Selection, tf_namespace: str = "") -> None:
        self.path = path
        self._selection = selection
        self.bag = bag = Bag(path)
        firsts = {topic: bag.first(topic) for topic in bag.of_kind(*_IMAGES)}
        depths = [topic for topic, message in firsts.items() if is_depth(message, topic)]
        cameras = [topic for topic in firsts if topic not in depths]
        image = _choose("image", selection.image_topic, cameras, list(firsts))
        if not image:
            raise InputError(f"no camera images; its topics: {', '.join(bag.topics) or 'none'}")
        aligned = [t for t in depths if frame_of(firsts[t]) == frame_of(firsts[image])]
        depth = ""
        if selection.depth_topic != "none":
            depth = _choose("depth", selection.depth_topic, aligned or depths, list(firsts))
        self.roles: dict[str, Role] = {image: "image"}
        if depth:
            self.roles[depth] = "depth"
            infos = {t: frame_of(bag.first(t)) for t in bag.of_kind("sensor_msgs/msg/CameraInfo")}
            colour_info = _info_for(image, frame_of(firsts[image]), infos)
            depth_info = _info_for(depth, frame_of(firsts[depth]), infos)
            # A lone calibration beside unaligned depth says nothing about the colour camera.
            beside_depth = _likeness(colour_info, depth) > _likeness(colour_info, image)
            if beside_depth and not re.search("align|register|_to_", depth):
                colour_info = ""
            self.roles |= {depth_info: "depth_camera_info", colour_info: "camera_info"}
            self.roles.pop("", None)
        tf = _tf_for(image, bag.of_kind(*_TF), cameras, tf_namespace)
        other_tf = tuple(topic for topic in bag.of_kind(*_TF) if topic not in tf)
        has_info = "depth_camera_info" in self.roles.values()
        self.wiring = Wiring(image, depth, has_info, tuple(tf), other_tf)
        self.length = bag.topics[image].messages

    def messages(self, transforms: TfBuffer) -> Iterator[tuple[Role, Any, float]]:
        """The camera's messages with their seconds into the bag. tf goes into `transforms`."""
        tf = self.wiring.tf_topics
        self._preload_static_tf(transforms)
        selection = self._selection
        images = 0
        for topic, time_ns, message in self.bag.read([*self.roles, *tf]):
            now = (time_ns - self.bag.start_ns) / 1e9
            if now > selection.end + 1:  # the last images' depth and tf come a little later
                return
            if topic in tf:
                transforms.add(message, static=is_static(topic))
            elif self.roles[topic] != "image":
                yield self.roles[topic], message, now
            elif selection.start <= now <= selection.end:
                if images % selection.stride == 0:
                    yield "image", message, now
                images += 1

    def _preload_static_tf(self, transforms: TfBuffer) -> None:
        """A recorder may hear the latched transforms only after the first images."""
        topics = [topic for topic in self.wiring.tf_topics if is_static(topic)]
        count = sum(self.bag.topics[topic].messages for topic in topics)
        messages: list[Any] = []
        with suppress(InputError):  # reading the frames reports a cut, after the last good one
            messages.extend(message for *_, message in islice(self.bag.read(topics), count))
        for message in reversed(messages):  # so that each link starts at its first value
            transforms.add(message, static=True)

    def frames(self, options: PipelineConfig) -> Iterator[Frame]:
        transforms = TfBuffer()
        synchronizer = Synchronizer(str(self.path), transforms, options)
        synchronizer.wiring = self.wiring
        try:
            for role, message, now in self.messages(transforms):
                synchronizer.add(role, message, now)
                yield from self._named(synchronizer.ready(now))
        except InputError:
            yield from self._named(synchronizer.ready(math.inf))
            raise
        yield from self._named(synchronizer.ready(math.inf))

    def _named(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        return (replace(frame, image_path=str(self.path)) for frame in frames)


def _likeness(a: str, b: str) -> int:
    return len(commonpath([f"/{a}", f"/{b}"]))


def _info_for(topic: str, frame: str, infos: dict[str, str]) -> str:
    """Of the calibration topics, given with their frames, the fitting one most like in name."""
    fitting = [info for info, its_frame in infos.items() if its_frame in ("", frame)]
    # One that lies beside the image is its own, and may name the optical frame that it lacks.
    fitting = fitting or [i for i in infos if namespace_of(i) == namespace_of(base_topic(topic))]
    likeness = {info: _likeness(info, topic) for info in fitting}
    best = [info for info in fitting if likeness[info] == max(likeness.values())]
    return best[0] if len(best) == 1 else ""


def _tf_for(image: str, topics: list[str], cameras: list[str], namespace: str) -> list[str]:
    if not namespace:
        return recorded_tf_topics(image, topics, cameras)
    inside = f"{namespace.rstrip('/')}/tf"
    if namespace_of(inside) not in map(namespace_of, topics):
        raise InputError(f"no tf topic is in {namespace}; there are: {', '.join(topics) or 'none'}")
    return own_tf_topics(inside, topics)


def _has_better(what: str, topic: str, others: list[str]) -> bool:
    best = next((t for t in transport_topics(what, base_topic(topic)) if t in others), topic)
    return best != topic or topic.rpartition("/")[0] in others


def _choose(what: str, asked: str | None, likely: list[str], possible: list[str]) -> str:
    if asked:
        name = "/" + asked.strip("/")
        for topic in (*transport_topics(what, name), *transport_topics(what, name[1:])):
            if topic in possible:
                return topic
        raise InputError(f"no images on {asked}; there are: {', '.join(possible) or 'none'}")
    # A topic's other transports are the same camera, and our own overlay is none.
    likely = [t for t in likely if "/overlay" not in t and not _has_better(what, t, likely)]
    if len(likely) > 1:
        raise InputError(f"choose one with --{what}-topic: {', '.join(likely)}")
    return "".join(likely)
