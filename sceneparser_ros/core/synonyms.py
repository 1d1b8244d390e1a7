"""Everyday words for the same object or action."""

import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache

# Our name -> other words for it.
OBJECTS = {
    "beverage can": ("can", "soda can"),
    "cabinet": ("cupboard",),
    "cabinet door": ("cupboard door",),
    "cell phone": ("phone", "smartphone", "mobile phone"),
    "couch": ("sofa",),
    "cup": ("mug", "coffee cup", "teacup"),
    "dining table": ("table",),
    "electric iron": ("iron",),
    "faucet": ("tap",),
    "mouse": ("computer mouse",),
    "potted plant": ("plant",),
    "refrigerator": ("fridge",),
    "refrigerator door": ("fridge door",),
    "remote": ("remote control",),
    "sports ball": ("ball",),
    "trash can": ("bin", "garbage can", "waste bin"),
    "tv": ("television", "monitor"),
}
ACTIONS = {
    "grasp": ("grip", "hold", "pick up", "grab", "take"),
    "pull": ("drag",),
    "place": ("put",),
    "turn": ("control", "twist", "turn on"),
    "press": ("push", "turn on/off"),
    "point": ("cursor control",),
    "lean": ("assist",),
}
# A name -> what such an object is also called if it is wider than tall. The doors' labels count a
# drawer as a cabinet door.
WIDE_NAMES = {"cabinet door": "drawer"}

_OBJECT_OF = {word: name for name, words in OBJECTS.items() for word in words}
_ACTION_OF = {word: name for name, words in ACTIONS.items() for word in words}


def plain(text: str) -> str:
    """An accent is one character or two, according to the keyboard; here it is always one."""
    return " ".join(unicodedata.normalize("NFC", text).lower().replace("_", " ").split())


def action_name(word: str) -> str:
    return _ACTION_OF.get(plain(word), plain(word))


def object_name(word: str) -> str:
    return _OBJECT_OF.get(plain(word), plain(word))


def singulars(word: str) -> list[str]:
    """The word, then whatever it might be the plural of."""
    endings = (("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("ves", "fe"), ("ves", "f"))
    word = plain(word)
    return [word.removesuffix(old) + new for old, new in endings if word.endswith(old)]


@lru_cache(maxsize=1 << 16)
def _words(name: str) -> frozenset[str]:
    words = [name, *object_name(name).split(), *plain(name).split()]
    return frozenset(object_name(form) for word in words for form in singulars(word))


def related(a: str, b: str) -> bool:
    """Whether two names share a word or a synonym, and so may be for one thing."""
    return not _words(a).isdisjoint(_words(b))


def wide_name(name: str, box: Sequence[float]) -> str | None:
    """The further name that its shape gives an object, if any."""
    is_wide = box[2] - box[0] > box[3] - box[1]
    return WIDE_NAMES.get(name) if is_wide else None


def with_wide_names(names: Collection[str]) -> set[str]:
    """The names, and those that their objects' shapes can give them."""
    return {*names, *(WIDE_NAMES[name] for name in names if name in WIDE_NAMES)}


def is_drawer(name: str, box: Sequence[float]) -> bool:
    return wide_name(name, box) == "drawer"


def matching_objects(word: str, names: Collection[str]) -> list[str]:
    """Those of `names` that `word` means: the word itself, else its singular, else a synonym."""
    for same in (plain, object_name):
        for form in singulars(word):
            if found := [name for name in names if same(name) == same(form)]:
                return found
    return []


def same_object(a: str, b: str) -> bool:
    """Whether two names differ only as synonyms, in number or in case."""
    return bool(matching_objects(a, [b]) or matching_objects(b, [a]))
