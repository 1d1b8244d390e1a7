"""From a planner's name to a planner, and from an image to the scene that a task needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sceneparser_ros.core.boxes import iou
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.core.synonyms import matching_objects
from sceneparser_ros.parsers.base import MAX_TARGETS
from sceneparser_ros.parsers.loading import is_url
from sceneparser_ros.planning.clauses import read_task
from sceneparser_ros.planning.plans import Planner

if TYPE_CHECKING:
    from sceneparser_ros.pipeline.pipeline import Pipeline

LOCAL = "local"


def load_planner(
    planner: str | None = None,
    *,
    hierarchy: bool = True,
    timeout: float = 120,
    max_tokens: int = 2048,
) -> Planner:
    """`local`, the default, or an OpenAI-compatible server's URL."""
    if is_url(planner):
        from sceneparser_ros.planning.remote import RemotePlanner

        return RemotePlanner(
            str(planner), hierarchy=hierarchy, timeout=timeout, max_tokens=max_tokens
        )
    if (planner or LOCAL) != LOCAL or not hierarchy:
        raise InputError(f"expected a server's URL, or {LOCAL} with the hierarchy; not {planner!r}")
    from sceneparser_ros.planning.local import LocalPlanner

    return LocalPlanner()


def scene_for(task: str, pipeline: "Pipeline", frame: Frame) -> Scene:
    """The whole scene. A parser that lists its names looks again for those that the task uses."""
    [scene] = pipeline.parse([frame], [])
    phrases = (phrase for clause in read_task(task) for phrase in clause.phrases)
    named = {name for phrase in phrases for name in _names_in(phrase.words, pipeline.parser.names)}
    missing = sorted(named - {item.name for item in scene.objects})
    if missing and scene.status != "failed":
        [second] = pipeline.parse([frame], missing[:MAX_TARGETS])
        if second.status != "ok" and scene.status == "ok":
            scene.status = "truncated"
            scene.error = second.error
        found = second.objects
        others = [o for o in scene.objects if all(iou(o.bbox, f.bbox) < 0.7 for f in found)]
        scene.objects = found + others
    pipeline.finish_in_order(frame, scene)
    return scene


def _names_in(words: list[str], names: Sequence[str]) -> list[str]:
    """Those that the longest ending of the words means."""
    for start in range(len(words)):
        if found := matching_objects(" ".join(words[start:]), names):
            return found
    return []
