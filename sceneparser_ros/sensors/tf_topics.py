"""Which tf topics are a camera's own, where several robots have theirs."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath


def namespace_of(topic: str) -> PurePosixPath:
    return PurePosixPath("/", topic).parent


def is_static(topic: str) -> bool:
    return topic.endswith("tf_static")


def own_tf_topics(camera: str, topics: Collection[str]) -> list[str]:
    """Those in the innermost namespace that holds the camera's topic.

    Robots of one make share their frames' names, so two sets are never merged.
    """
    chosen: list[str] = []
    for namespace in PurePosixPath("/", camera).parents:
        here = sorted(topic for topic in topics if namespace_of(topic) == namespace)
        here = [topic for topic in here if re.search(r"(^|/)tf(_static)?$", topic)] or here
        # Where only one of /tf and /tf_static was remapped, the other lies alone further out.
        if not set(map(is_static, here)) & set(map(is_static, chosen)):
            chosen += here
    return chosen


def recorded_tf_topics(camera: str, topics: Collection[str], cameras: Collection[str]) -> list[str]:
    """The camera's own; or else a bag's only set, unless that looks like another robot's."""
    if own := own_tf_topics(camera, topics):
        return own
    namespaces = {namespace_of(topic) for topic in topics}
    if len(namespaces) != 1 or any(own_tf_topics(other, topics) for other in cameras):
        return []
    unnumbered = [re.sub(r"\d+", "", topic) for topic in topics]
    if own_tf_topics(re.sub(r"\d+", "", camera), unnumbered):  # such as /r1 and /r2
        return []
    return sorted(topics)
