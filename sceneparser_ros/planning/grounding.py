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
from sceneparser_ros.planning.codes import RefusalError
from sceneparser_ros.planning.phrases import PLACES, PRONOUNS, VAGUE, Clause, Phrase

if TYPE_CHECKING:
    from sceneparser_ros.models.text_embeddings import TextEmbeddings

Forbidden = Sequence[tuple[Object, str | None]]  # an object, or just one part of it

_MIN_NOUN_COSINE = 0.6  # from which an unknown noun means an object in view
# After an object's name, these make another object of it, as do "opener" and "holder".
_COMPOUNDS = ("rack", "block", "stand", "brush", "tree", "case", "mat", "label", "bulb", "hook")
_PLURAL_DETERMINERS = ("both", "all", "each", "every")
# "Do not drop the mug" says how to handle it, and does not forbid it.
_MISHAPS = {"drop", "dropping", "spill", "spilling", "tilt", "tilting"}
_SORT_KEYS: dict[str, Callable[[Object], float]] = {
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


@cache
def _vocabulary() -> tuple[list[str], set[str]]:
    """Everyday objects and parts. A name that is here is never taken for a synonym of another."""
    manifest = read_manifest(SHIPPED)
    parts = {head.part for head in manifest.parts} | {"spout", "rim", "head", "base", "shade"}
    return sorted({*manifest.vocabulary(), *manifest.names}), parts


@dataclass(eq=False)
class Mention:
    """A referring expression, with the objects that its noun could mean."""

    noun: str
    candidates: list[Object]  # empty: no such thing is in view
    preposition: str = ""
    definite: bool = True  # if not, it may be any word that we do not know
    qualifiers: list[str] = field(default_factory=list)
    part: str | None = None
    plural: bool = False
    landmark: "Mention | None" = None  # as the knife is in "the mug next to the knife"

    @property
    def is_object(self) -> bool:
        """Whether it names an object, in view or not."""
        return bool(self.candidates) or self.definite


def _likeliest_first(objects: Sequence[Object]) -> list[Object]:
    return sorted(objects, key=lambda item: -item.score * area(item.bbox) ** 0.1)


def _spatial_words(words: Sequence[str]) -> list[str]:
    return [word for word in words if word in PLACES]


def _contains(objects: Sequence[Object], item: Object) -> bool:
    """By identity, since two objects may be equal."""
    return any(other is item for other in objects)


def _has_part(item: Object, name: str) -> bool:
    return any(plain(part.part_name) == name for part in item.parts)


class SceneGrounding:
    def __init__(self, scene: Scene, text_embeddings: "TextEmbeddings | None") -> None:
        self.scene = scene
        self.ranked_objects = _likeliest_first(scene.objects)
        self.antecedent: Mention | None = None  # what "it" means
        self.previous_antecedent: Mention | None = None
        self._text_embeddings = text_embeddings
        self._scene_names = sorted({item.name for item in scene.objects})
        self._known_names, known_parts = _vocabulary()
        scene_parts = {plain(part.part_name) for item in scene.objects for part in item.parts}
        self._part_names = scene_parts | known_parts

    def mentions(self, clause: Clause) -> list[Mention]:
        mentions: list[Mention] = []
        # Qualifiers and a part that wait for their object, as in "the handle of the mug".
        places: list[str] = []
        part = None
        for phrase in clause.phrases:
            owner = next((mention for mention in reversed(mentions) if mention.is_object), None)
            if self._is_vague(phrase):
                places += [word for word in _spatial_words(phrase.words) if word != "top"]
                if owner and not _spatial_words(owner.qualifiers):
                    owner.qualifiers = owner.qualifiers + places
                    places = []
                continue
            mention = self._mention(phrase)
            if mention.part and not mention.noun:
                if owner:  # "by its handle"
                    owner.part = mention.part
                else:
                    part = mention.part
                continue
            if mention.is_object:
                mention.qualifiers += places
                mention.part = mention.part or part
                places = []
                part = None
            mentions.append(mention)
        antecedent = self.antecedent
        if part:
            mentions.append(self._part_mention(part))
        elif places and antecedent and not any(mention.definite for mention in mentions):
            # "take the left"
            mentions.append(Mention(antecedent.noun, antecedent.candidates, qualifiers=places))
        subject = next((mention for mention in mentions if mention.is_object), None)
        if subject is None:
            return mentions
        if antecedent and antecedent.noun != subject.noun:
            self.previous_antecedent = antecedent
        self.antecedent = subject
        # An unknown word with no article counts only where a thing must stand.
        return [m for m in mentions if m.is_object or m.preposition in ("in", "into", "inside")]

    def _is_vague(self, phrase: Phrase) -> bool:
        """As "on the left" and "that thing" are."""
        last = phrase.words[-1]
        nouns = [word for word in phrase.words if word not in PLACES and word not in VAGUE]
        vague = not nouns or (last in VAGUE and not self._objects_named(nouns))
        return vague and not self._objects_named([last])

    def _part_mention(self, part: str) -> Mention:
        """A part alone belongs to the antecedent, or else to any object that has one."""
        owner = self.antecedent
        if not (owner and owner.candidates):
            owner = Mention(part, [item for item in self.scene.objects if _has_part(item, part)])
        return Mention(owner.noun, owner.candidates, qualifiers=owner.qualifiers, part=part)

    def _mention(self, phrase: Phrase) -> Mention:
        if phrase.words[-1] in PRONOUNS:
            return self._resolve_pronoun(phrase)
        words, trailing = self._split_at_noun(phrase.words)
        mention = Mention(" ".join(words), [], phrase.preposition, bool(phrase.determiner))
        mention.plural = phrase.determiner in _PLURAL_DETERMINERS
        for start in range(len(words)):  # the longest ending that names an object or a part
            if candidates := self._objects_named(words[start:]):
                mention.candidates = candidates
                mention.qualifiers = words[:start] + trailing
                return mention
            if part := self._part_named(" ".join(words[start:])):
                if start:
                    mention = self._mention(Phrase(words[:start], phrase.preposition, "the"))
                else:
                    mention = Mention("", [], phrase.preposition)
                mention.part = part
                return mention
        noun = " ".join(word for word in words if word not in PLACES)
        # A bottle opener is no bottle.
        compound = any(self._objects_named([word]) for word in words[:-1])
        mention.definite |= self._is_known(noun) or self._is_known(words[-1])
        if mention.definite and not compound:
            mention.candidates = self._nearest_objects(noun)
        mention.qualifiers = _spatial_words(words) + trailing
        return mention

    def _resolve_pronoun(self, phrase: Phrase) -> Mention:
        if self.antecedent is None:
            return Mention("", [], phrase.preposition, definite=False)
        *qualifiers, pronoun = phrase.words
        return replace(
            self.antecedent,
            preposition=phrase.preposition,
            qualifiers=qualifiers or list(self.antecedent.qualifiers),
            part=None,
            plural=self.antecedent.plural or pronoun == "them",
        )

    def _split_at_noun(self, words: list[str]) -> tuple[list[str], list[str]]:
        """Without what follows a known name, as in "the mug real quick"; and the places there."""
        for end in range(len(words), 0, -1):
            last = words[end - 1]
            if last in PLACES | VAGUE and end > 1:
                continue
            is_name = self._objects_named([last]) or self._is_known(last) or self._part_named(last)
            if is_name or last in _COMPOUNDS or last.endswith(("er", "or")):
                return words[:end], _spatial_words(words[end:])
        return words, []

    def _is_known(self, noun: str) -> bool:
        return bool(matching_objects(noun, self._known_names))

    def _part_named(self, noun: str) -> str | None:
        return next((form for form in singulars(noun) if form in self._part_names), None)

    def _objects_named(self, words: list[str]) -> list[Object]:
        noun = " ".join(words)
        names = matching_objects(noun, self._scene_names)
        if not names:  # "the lamp" is a desk lamp
            names = [n for n in self._scene_names if matching_objects(noun, plain(n).split()[-1:])]
        for name in self._scene_names:  # a cabinet is opened by its door
            if plain(name).endswith(" door") and matching_objects(noun, [plain(name)[:-5]]):
                names.append(name)
        objects = self.scene.objects
        found = [item for item in objects if item.name in names]
        if "drawer" in singulars(noun):
            # A drawer that was asked for as a cabinet door too is listed under both names.
            boxes = {item.bbox for item in found}
            found += [o for o in objects if is_drawer(o.name, o.bbox) and o.bbox not in boxes]
        return [item for item in objects if _contains(found, item)]

    def _nearest_objects(self, noun: str) -> list[Object]:
        """Those whose name is the noun's nearest neighbour among all everyday names."""
        if not (self._text_embeddings and self._scene_names) or self._is_known(noun):
            return []
        absent = [n for n in self._known_names if not matching_objects(n, self._scene_names)]
        names = self._scene_names + absent
        cosines = self._text_embeddings(names) @ self._text_embeddings([noun])[0]
        cosine, index = cosines.max(0)
        if cosine > _MIN_NOUN_COSINE:
            return [item for item in self.scene.objects if item.name == names[int(index)]]
        return []

    def missing(self, mention: Mention) -> RefusalError:
        context = ""
        if self.scene.targets:
            context += f" (looking for: {', '.join(self.scene.targets)})"
        if self.scene.status != "ok":
            context += " (the scene is incomplete)"
        context += f"; seen: {', '.join(self._scene_names) or 'nothing'}"
        if mention.noun:
            return RefusalError("object_not_found", f"no {mention.noun} is in view{context}")
        return RefusalError("ambiguous", f"the task does not say which object{context}")

    def choose(self, mention: Mention, used: Sequence[Object] = ()) -> list[Object]:
        """The objects that fit, the likeliest first."""
        objects = _likeliest_first(mention.candidates)
        if not objects:
            raise self.missing(mention)
        if self.scene.status != "ok" and (mention.qualifiers or mention.plural):
            reason = f"the scene is incomplete, so which {mention.noun} is meant is unsure"
            raise RefusalError("scene_incomplete", reason)
        if mention.landmark:
            landmark = centre(self.choose(mention.landmark)[0].bbox)
            objects = [min(objects, key=lambda item: math.dist(centre(item.bbox), landmark))]
        for word in mention.qualifiers:
            if word == "other":
                objects = [item for item in objects if not _contains(used, item)]
                if not objects:
                    raise RefusalError("object_not_found", f"there is no other {mention.noun}")
            elif word in _SORT_KEYS:
                objects = [min(objects, key=_SORT_KEYS[word])]
            elif word in PLACES:  # the middle one
                objects = [sorted(objects, key=_SORT_KEYS["left"])[len(objects) // 2]]
        name = mention.candidates[0].name
        unchecked = [word for word in mention.qualifiers if word not in PLACES and word not in name]
        if unchecked and len(objects) > 1 and not mention.plural and mention.definite:
            reason = f"of {len(objects)}, the scene does not say which is {unchecked[0]}"
            raise RefusalError("ambiguous", reason)
        return objects

    def forbidden(self, clauses: Sequence[Clause]) -> Forbidden:
        """What the task says to leave alone: objects, or one part of each."""
        forbidden = []
        for clause in clauses:
            mentions = self.mentions(clause)  # of every clause, for the sake of later pronouns
            if not clause.negative or _MISHAPS.intersection(clause.words):
                continue
            if self.antecedent and not any(mention.is_object for mention in mentions):
                mentions = [self.antecedent]
            for mention in mentions:
                sort_keys = [_SORT_KEYS[word] for word in mention.qualifiers if word in _SORT_KEYS]
                objects = mention.candidates
                if objects and sort_keys:
                    objects = [min(objects, key=sort_keys[0])]
                elif "other" in mention.qualifiers:
                    continue
                forbidden += [(item, mention.part) for item in objects]
        self.antecedent = None
        self.previous_antecedent = None
        return forbidden


def is_forbidden(item: Object, part: str, forbidden: Forbidden) -> bool:
    return any(other is item and name in (None, plain(part)) for other, name in forbidden)
