"""Which of a scene's objects a clause's noun phrases mean."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING

from sceneparser_ros.core.boxes import area, centre
from sceneparser_ros.core.hierarchy import Object, Scene
from sceneparser_ros.core.synonyms import is_drawer, matching_objects, plain, singulars
from sceneparser_ros.parsers.builtin.manifest import SHIPPED, read_manifest
from sceneparser_ros.planning.phrases import PLACES, PRONOUNS, VAGUE, Clause, Phrase
from sceneparser_ros.planning.plans import RefusalError

if TYPE_CHECKING:
    from sceneparser_ros.models.text_embeddings import TextEmbeddings

SYNONYM = 0.6  # the cosine from which an unknown noun means an object in view
Forbidden = Sequence[tuple[Object, str | None]]  # an object, or just one part of it
# After an object's name, these make another object of it, as do "opener" and "holder".
_COMPOUNDS = ("rack", "block", "stand", "brush", "tree", "case", "mat", "label", "bulb", "hook")
_SEVERAL = ("both", "all", "each", "every")


@cache
def everyday_words() -> tuple[list[str], set[str]]:
    """Objects and parts. A name that is here is never taken for a synonym of another."""
    manifest = read_manifest(SHIPPED)
    parts = {head.part for head in manifest.parts} | {"spout", "rim", "head", "base", "shade"}
    return sorted({*manifest.vocabulary(), *manifest.names}), parts


@dataclass(eq=False)
class Mention:
    noun: str
    candidates: list[Object]  # empty: no such thing is in view
    after: str = ""
    definite: bool = True  # if not, it may be any word that we do not know
    qualifiers: list[str] = field(default_factory=list)
    part: str | None = None
    several: bool = False
    beside: "Mention | None" = None


_ORDERS: dict[str, Callable[[Object], float]] = {
    word: key
    for words, key in {
        "left leftmost lefthand": lambda o: centre(o.bbox)[0],
        "right rightmost righthand": lambda o: -centre(o.bbox)[0],
        "top upper highest": lambda o: centre(o.bbox)[1],
        "bottom lower lowest": lambda o: -centre(o.bbox)[1],
        "big bigger biggest large larger largest": lambda o: -area(o.bbox),
        "small smaller smallest": lambda o: area(o.bbox),
        "nearest closest nearer closer": lambda o: -o.bbox[3],  # nearer things are lower
        "farthest furthest": lambda o: o.bbox[3],
    }.items()
    for word in words.split()
}


def _likeliest_first(objects: Sequence[Object]) -> list[Object]:
    return sorted(objects, key=lambda item: -item.score * area(item.bbox) ** 0.1)


class Grounding:
    def __init__(self, scene: Scene, meanings: "TextEmbeddings | None") -> None:
        self.scene, self._meanings = scene, meanings
        self._names = sorted({item.name for item in scene.objects})
        seen = {plain(part.part_name) for item in scene.objects for part in item.parts}
        self._parts = seen | everyday_words()[1]
        self.everything = _likeliest_first(scene.objects)
        self.last: Mention | None = None  # what "it" means
        self.before_last: Mention | None = None

    def mentions(self, clause: Clause) -> list[Mention]:
        found: list[Mention] = []
        places: list[str] = []
        part = None
        for phrase in clause.phrases:
            rest = [word for word in phrase.words if word not in PLACES and word not in VAGUE]
            vague = not rest or (phrase.words[-1] in VAGUE and not self._named(rest))
            if vague and not self._named(phrase.words[-1:]):  # "on the left", "that thing"
                places += [word for word in phrase.words if word in PLACES and word != "top"]
                last = next((m for m in reversed(found) if m.candidates or m.definite), None)
                if last and not set(last.qualifiers) & PLACES:
                    last.qualifiers, places = last.qualifiers + places, []
                continue
            mention = self._mention(phrase)
            if mention.part and not mention.noun:  # "the handle of the mug", "by its handle"
                if owners := [m for m in found if m.candidates or m.definite]:
                    owners[-1].part = mention.part
                else:
                    part = mention.part
                continue
            if mention.candidates or mention.definite:
                mention.qualifiers += places
                mention.part, places, part = mention.part or part, [], None
            found.append(mention)
        if part:
            having = [
                o for o in self.scene.objects if any(plain(p.part_name) == part for p in o.parts)
            ]
            owner = self.last if self.last and self.last.candidates else Mention(part, having)
            found.append(
                Mention(owner.noun, owner.candidates, qualifiers=owner.qualifiers, part=part)
            )
        elif places and not any(m.definite for m in found) and self.last:  # "take the left"
            found.append(Mention(self.last.noun, self.last.candidates, qualifiers=places))
        if known := [m for m in found if m.candidates or m.definite]:
            if self.last and self.last.noun != known[0].noun:
                self.before_last = self.last
            self.last = known[0]
        # An unknown word with no article counts only where a thing must stand.
        return (
            [m for m in found if m in known or m.after in ("in", "into", "inside")]
            if known
            else found
        )

    def _mention(self, phrase: Phrase) -> Mention:
        words = list(phrase.words)
        if words[-1] in PRONOUNS:
            if (last := self.last) is None:
                return Mention("", [], phrase.after, definite=False)
            qualifiers = words[:-1] or last.qualifiers
            several = last.several or words[-1] == "them"
            return replace(
                last, after=phrase.after, qualifiers=[*qualifiers], part=None, several=several
            )
        words, trailing = self._up_to_its_noun(words)
        mention = Mention(" ".join(words), [], phrase.after, bool(phrase.determiner))
        mention.several = phrase.determiner in _SEVERAL
        for start in range(len(words)):
            if candidates := self._named(words[start:]):
                mention.candidates, mention.qualifiers = candidates, words[:start] + trailing
                return mention
            if part := next(
                (p for p in singulars(" ".join(words[start:])) if p in self._parts), None
            ):
                owner = self._mention(Phrase(words[:start], phrase.after, "the")) if start else None
                mention = owner or Mention("", [], phrase.after)
                mention.part = part
                return mention
        noun = " ".join(word for word in words if word not in PLACES)
        compound = any(self._named([word]) for word in words[:-1])  # a bottle opener is no bottle
        mention.definite |= any(matching_objects(w, everyday_words()[0]) for w in (noun, words[-1]))
        mention.candidates = self._alike(noun) if mention.definite and not compound else []
        mention.qualifiers = [word for word in words if word in PLACES] + trailing
        return mention

    def _up_to_its_noun(self, words: list[str]) -> tuple[list[str], list[str]]:
        """Without what follows a known name, as in "the mug real quick"; and the places there."""
        everyday = everyday_words()[0]
        for end in range(len(words), 0, -1):
            last = words[end - 1]
            if last in PLACES | VAGUE and end > 1:
                continue
            known = self._named([last]) or matching_objects(last, everyday)
            is_part = any(form in self._parts for form in singulars(last))
            if known or is_part or last in _COMPOUNDS or last.endswith(("er", "or")):
                return words[:end], [word for word in words[end:] if word in PLACES]
        return words, []

    def _named(self, words: list[str]) -> list[Object]:
        noun, objects = " ".join(words), self.scene.objects
        names = matching_objects(noun, self._names)
        # "The lamp" is a desk lamp, and a cabinet is opened by its door.
        names = names or [
            name for name in self._names if matching_objects(noun, plain(name).split()[-1:])
        ]
        names += [
            n
            for n in self._names
            if plain(n).endswith(" door") and matching_objects(noun, [plain(n)[:-5]])
        ]
        drawers = "drawer" in singulars(noun)
        named = [o for o in objects if o.name in names]
        # A drawer that was asked for as a cabinet door too is listed under both names.
        boxes = {o.bbox for o in named}
        wide = [o for o in objects if drawers and is_drawer(o.name, o.bbox) and o.bbox not in boxes]
        return [o for o in objects if any(o is other for other in named + wide)]

    def _alike(self, noun: str) -> list[Object]:
        """The objects whose name is the nearest in meaning of all everyday names."""
        everyday = everyday_words()[0]
        if not (self._meanings and self._names) or matching_objects(noun, everyday):
            return []
        names = self._names + [name for name in everyday if not matching_objects(name, self._names)]
        cosine, index = (self._meanings(names) @ self._meanings([noun])[0]).max(0)
        return [o for o in self.scene.objects if cosine > SYNONYM and o.name == names[int(index)]]

    def missing(self, mention: Mention) -> RefusalError:
        targets = self.scene.targets
        sought = f" (looking for: {', '.join(targets)})" if targets else ""
        sought += " (the scene is incomplete)" * (self.scene.status != "ok")
        seen = ", ".join(self._names) or "nothing"
        what = (
            f"no {mention.noun} is in view"
            if mention.noun
            else "the task does not say which object"
        )
        return RefusalError(f"{what}{sought}; seen: {seen}")

    def choose(self, mention: Mention, used: Sequence[Object] = ()) -> list[Object]:
        """The objects that fit, the likeliest first."""
        fitting = _likeliest_first(mention.candidates)
        if not fitting:
            raise self.missing(mention)
        if self.scene.status != "ok" and (mention.qualifiers or mention.several):
            raise RefusalError(
                f"the scene is incomplete, so which {mention.noun} is meant is unsure"
            )
        if mention.beside:
            other = centre(self.choose(mention.beside)[0].bbox)
            fitting = [min(fitting, key=lambda o: math.dist(centre(o.bbox), other))]
        for word in mention.qualifiers:
            if word == "other":
                if not (fitting := [o for o in fitting if not any(o is u for u in used)]):
                    raise RefusalError(f"there is no other {mention.noun}")
            elif word in _ORDERS:
                fitting = [min(fitting, key=_ORDERS[word])]
            elif word in PLACES:
                fitting = [sorted(fitting, key=_ORDERS["left"])[len(fitting) // 2]]
        unknown = [
            w for w in mention.qualifiers if w not in PLACES and w not in mention.candidates[0].name
        ]
        if unknown and len(fitting) > 1 and not mention.several and mention.definite:
            raise RefusalError(f"of {len(fitting)}, the scene does not say which is {unknown[0]}")
        return fitting

    def forbidden(self, clauses: Sequence[Clause]) -> Forbidden:
        """What the task says to leave alone: objects, or one part of each."""
        found = []
        for clause in clauses:
            mentions = self.mentions(clause)
            gently = {"drop", "dropping", "spill", "spilling", "tilt", "tilting"} & set(
                clause.words
            )
            if clause.negative and not gently:
                alone = not any(m.candidates or m.definite for m in mentions) and self.last
                for mention in [self.last] if alone and self.last else mentions:
                    places = [word for word in mention.qualifiers if word in _ORDERS]
                    fitting = mention.candidates
                    if fitting and places:
                        fitting = [min(fitting, key=_ORDERS[places[0]])]
                    elif "other" in mention.qualifiers:
                        continue
                    found += [(item, mention.part) for item in fitting]
        self.last = self.before_last = None
        return found


def is_forbidden(item: Object, part: str, forbidden: Forbidden) -> bool:
    return any(other is item and its in (None, plain(part)) for other, its in forbidden)
