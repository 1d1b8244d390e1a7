"""Everyday words for the same object or action."""

from collections.abc import Collection

# Our name -> other words for it.
OBJECTS = {
    "cell phone": ("phone", "smartphone", "mobile phone"),
    "couch": ("sofa",),
    "cup": ("mug", "coffee cup", "teacup"),
    "dining table": ("table",),
    "mouse": ("computer mouse",),
    "potted plant": ("plant",),
    "refrigerator": ("fridge",),
    "remote": ("remote control",),
    "sports ball": ("ball",),
    "tv": ("television", "monitor"),
}
ACTIONS = {
    "grasp": ("grip", "hold", "pick up", "grab", "take"),
    "pull": ("drag",),
    "place": ("put",),
    "turn": ("control", "twist"),
    "point": ("cursor control",),
    "lean": ("assist",),
}

_OBJECT_OF = {word: name for name, words in OBJECTS.items() for word in words}
_ACTION_OF = {word: name for name, words in ACTIONS.items() for word in words}


def plain(text: str) -> str:
    return " ".join(text.lower().replace("_", " ").split())


def action_name(word: str) -> str:
    return _ACTION_OF.get(plain(word), plain(word))


def object_name(word: str) -> str:
    return _OBJECT_OF.get(plain(word), plain(word))


def singulars(word: str) -> list[str]:
    """The word, then whatever it might be the plural of."""
    endings = (("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("ves", "fe"), ("ves", "f"))
    word = plain(word)
    return [word.removesuffix(old) + new for old, new in endings if word.endswith(old)]


def name_forms(word: str) -> set[str]:
    """Two words that share a form may name one thing."""
    return set(map(object_name, singulars(word)))


def matching_objects(word: str, names: Collection[str]) -> list[str]:
    """Those of `names` that `word` means: the word itself, else its singular, else a synonym."""
    for same in (plain, object_name):
        for form in singulars(word):
            if found := [name for name in names if same(name) == same(form)]:
                return found
    return []
