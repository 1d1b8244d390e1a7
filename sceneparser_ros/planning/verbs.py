"""What a task's verbs ask for, and what a scene's actions mean for a gripper."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from sceneparser_ros.core.hierarchy import Part
from sceneparser_ros.core.synonyms import action_name, plain


class Intent(NamedTuple):
    actions: tuple[str, ...]  # of the scene, that serve it; the best first
    verbs: tuple[str, ...]


def _intent(actions: str, verbs: str) -> Intent:
    return Intent(tuple(actions.split()), tuple(verbs.split()))


# Where a clause has several verbs, the earlier intent wins: "get the drawer open" is no grasp.
INTENTS = {
    "cut": _intent("cut", "cut slice chop dice carve peel trim snip mince sever shear slit"),
    "hit": _intent("hit", "hit hammer strike pound bang knock smash whack bash beat thump wallop"),
    "pierce": _intent("pierce", "pierce stab poke prick skewer spear"),
    "dig": _intent("dig", "dig excavate"),
    "clamp": _intent("clamp", "clamp crimp"),
    "pour": _intent("pour", "pour decant"),
    "drink": _intent("drink", "drink sip"),
    "open": _intent("open pull twist cover", "open unscrew uncap uncork unseal unlatch undo"),
    "close": _intent("close cover", "close shut cover seal"),
    "place": _intent(
        "place contain support",
        "put place set store stow stash drop deposit insert tuck slip stick transfer pack pop "
        "lay load shove hide file relocate belong tidy toss throw chuck dump",
    ),
    "pull": _intent("pull open", "pull drag tug yank draw slide tow"),
    "press": _intent("press push", "press push click switch toggle flip"),
    "turn": _intent("turn twist press", "turn twist rotate adjust control"),
    "sit": _intent("sit", "sit seat"),
    "lean": _intent("support lean", "lean rest support sleep lie assist"),
    "contain": _intent("contain", "contain fill"),
    "display": _intent("display", "display watch visual"),
    "type": _intent("type", "type input"),
    "point": _intent("point", "cursor scroll"),
    "grasp": _intent(
        "grasp lift hold",
        "grasp grab grip hold take pick lift raise fetch bring hand carry pass seize clutch snatch "
        "hoist collect retrieve move scoop snag nab clasp gather obtain acquire secure elevate "
        "remove wield select choose pluck heft handle",
    ),
    # These mean a grasp only beside an object.
    "want": _intent("grasp lift hold", "get need want give use have like find go require"),
}
GRASPS = INTENTS["grasp"].actions
OPENS = INTENTS["open"].actions
TOOL_ACTIONS = frozenset({"cut", "hit", "pierce", "dig", "clamp", "pour", "drink", "stir"})
# Where a load goes, by the name that a step gives the place until it is seen.
RECEIVING = {"inside": ("contain", "place"), "top": ("place", "support", "sit")}
PASSIVE_ACTIONS = frozenset({"contain", "place", "support", "sit", "lean", "display"})
_SHARP_WORDS = frozenset({"blade", "blades", "edge", "tines", "prongs", "needle"})
_IRREGULAR = {
    "took": "take",
    "taken": "take",
    "got": "get",
    "held": "hold",
    "brought": "bring",
    "goes": "go",
}
_INTENT_OF = {verb: name for name, intent in INTENTS.items() for verb in intent.verbs}


@lru_cache(maxsize=4096)
def stems(word: str) -> tuple[str, ...]:
    """The word, and what it might be inflected from."""
    found = [_IRREGULAR.get(word, word)]
    for ending in ("ing", "ed", "es", "s"):
        if word.endswith(ending) and len(stem := word.removesuffix(ending)) > 1:
            found += [stem, stem + "e"]
            if stem[-1] == stem[-2]:  # "grabbing"
                found.append(stem[:-1])
    return tuple(found)


def intent_of(verb: str) -> str | None:
    return next((_INTENT_OF[stem] for stem in stems(verb) if stem in _INTENT_OF), None)


def actions_for(intent: str) -> tuple[str, ...]:
    """An action that only the scene knows is its own intent."""
    return INTENTS[intent].actions if intent in INTENTS else (intent,)


def match_score(action: str, wanted: Sequence[str]) -> int:
    """The higher, the earlier the action is among the wanted; 0 if it is not among them."""
    for penalty, name in enumerate([plain(action), action_name(action)]):  # a synonym ranks lower
        if name in wanted:
            return 2 * (len(wanted) - wanted.index(name)) - penalty
    return 0


def is_sharp(part: Part) -> bool:
    cuts = any(action_name(a.action) in ("cut", "pierce") for a in part.affordances)
    return cuts or not _SHARP_WORDS.isdisjoint(plain(part.part_name).split())
