"""Answers "where do I <action> the <object>?" from one scene."""

import re

from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.core.synonyms import action_name, matching_objects, plain
from sceneparser_ros.planning.codes import RequestError
from sceneparser_ros.planning.plans import Chain, chains_of

MAX_QUESTION_LENGTH = 500
_QUESTION = re.compile(r"(?:where (?:do|can|should) i |where to )?(.+?) (?:the|an?|my) (.+)")


def _rank(chain: Chain) -> tuple[float, bool, float]:
    """The surest object; on it a handle, which is made for the purpose; then the surest point."""
    item, part, affordance = chain
    return item.score, "handle" in part.part_name, part.score * affordance.score


def locate(scene: Scene, question: str) -> Chain:
    """The best chain that answers the question. `RequestError` says why there is none."""
    match = _QUESTION.fullmatch(plain(question[:MAX_QUESTION_LENGTH]).rstrip("?.! "))
    if not match or len(question) > MAX_QUESTION_LENGTH:
        raise RequestError("not_understood", 'ask in the form "where do I <action> the <object>?"')
    action, noun = match.groups()
    if scene.status == "failed":
        raise RequestError("parse_failed", f"the last frame failed: {scene.error}")
    scene_names = sorted({item.name for item in scene.objects})
    names = matching_objects(noun, scene_names)
    if not names:
        targets = f" (looking for: {', '.join(scene.targets)})" if scene.targets else ""
        seen = ", ".join(scene_names) or "nothing"
        raise RequestError("object_not_found", f"no {noun} is in view{targets}; seen: {seen}")
    chains = [chain for item in scene.objects if item.name in names for chain in chains_of(item)]
    for normalise in (plain, action_name):  # the very word first, then its synonyms
        wanted = normalise(action)
        if found := [chain for chain in chains if normalise(chain.affordance.action) == wanted]:
            return max(found, key=_rank)
    actions = ", ".join(sorted({chain.affordance.action for chain in chains})) or "none"
    reason = f"the {noun} has no place to {action}; its actions: {actions}"
    raise RequestError("affordance_not_found", reason)
