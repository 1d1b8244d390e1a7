"""Answers "where do I <action> the <object>?" from one scene."""

import re

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.hierarchy import Affordance, Object, Part, Scene
from sceneparser_ros.core.synonyms import action_name, matching_objects, plain

MAX_QUESTION_LENGTH = 500
_QUESTION = re.compile(r"(?:where (?:do|can|should) i |where to )?(.+?) (?:the|an?|my) (.+)")


def _merit(chain: tuple[Object, Part, Affordance]) -> tuple[float, bool, float]:
    """The surest object; on it a handle, which is made for the purpose; then the surest point."""
    item, part, affordance = chain
    return item.score, "handle" in part.part_name, part.score * affordance.score


def locate(scene: Scene, question: str) -> tuple[Object, Part, Affordance]:
    """The best chain that answers the question. `InputError` says why there is none."""
    asked = _QUESTION.fullmatch(plain(question[:MAX_QUESTION_LENGTH]).rstrip("?.! "))
    if not asked or len(question) > MAX_QUESTION_LENGTH:
        raise InputError('ask in the form "where do I <action> the <object>?"')
    action, word = asked.groups()
    if scene.status == "failed":
        raise InputError(f"the last frame failed: {scene.error}")
    seen = sorted({item.name for item in scene.objects})
    names = matching_objects(word, seen)
    if not names:
        sought = f" (looking for: {', '.join(scene.targets)})" if scene.targets else ""
        raise InputError(f"no {word} is in view{sought}; seen: {', '.join(seen) or 'nothing'}")
    chains = [chain for chain in scene.chains() if chain[0].name in names]
    for same in (plain, action_name):
        if found := [chain for chain in chains if same(chain[2].action) == same(action)]:
            return max(found, key=_merit)
    actions = ", ".join(sorted({chain[2].action for chain in chains})) or "none"
    raise InputError(f"the {word} has no place to {action}; its actions: {actions}")
