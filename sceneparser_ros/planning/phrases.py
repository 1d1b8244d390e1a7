"""The verbs and noun phrases of one clause. English only."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sceneparser_ros.planning.verbs import TOOL_ACTIONS, intent_of, stems


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_DETERMINERS = _set(
    "the a an my your our his her their its that this those these some any both all each every two"
)
PRONOUNS = _set("it them one ones")
_PREPOSITIONS = _set(
    "in into inside within on onto upon atop to with using by of from at near beside next under "
    "behind for off out"
)
_FUNCTION_WORDS = _set(
    "i you we me us he she they there here is are was be been am will would could should shall "
    "may might must can do does did done let not no never nor or and but so if as then than up "
    "down away over back please now first second last too also just again ahead alone thanks "
    "thank ok okay hey hi hello robot able kind which what where how who when before after once "
    "while without yet ready around s ll d ve re m stay stays remain remains try start begin help "
    "sure enough cheers "
    "has had pls plz quick real fast touch touching disturb disturbing bump nudge"
)
# Nouns that name no thing to look for.
VAGUE = _set(
    "thing things something anything whatever whichever object objects item items tool tools "
    "implement utensil instrument part parts area region place spot section component picture "
    "image photo scene table tabletop desk side hand hands gripper arm task job step work way "
    "time moment chance minute sec favour favor help bit air surface stuff end pair two hold grip "
    "purpose"
)
PLACES = _set(
    "left right leftmost rightmost lefthand righthand middle centre center top bottom upper lower "
    "highest lowest nearest closest nearer closer farthest furthest big bigger biggest large "
    "larger largest small smaller smallest other"
)
_NOUNS_TOO = _set("hammer handle switch can back hand seat cover second")


@dataclass
class Phrase:
    words: list[str]
    preposition: str = ""  # before it; "use" counts as one
    determiner: str = ""

    @property
    def text(self) -> str:
        return " ".join(self.words)


@dataclass
class Clause:
    words: list[str]
    verbs: list[str] = field(default_factory=list)
    phrases: list[Phrase] = field(default_factory=list)
    negative: bool = False
    question: bool = False

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def intents(self) -> list[str]:
        return [intent_of(verb) or verb for verb in self.verbs]


def read_clause(words: Sequence[str], actions: Collection[str]) -> Clause:
    """`actions` are the scene's, which count as verbs too."""
    clause = Clause(list(words))
    phrase = None
    after = ""

    def verb_in(word: str) -> str | None:
        return word if intent_of(word) else next((s for s in stems(word) if s in actions), None)

    for index, word in enumerate(words):
        before = words[index - 1] if index else ""
        following = " ".join(words[index + 1 : index + 2])
        opened = phrase is not None and not phrase.words
        acts = before in ("to", "i", "you") or following in _DETERMINERS | {
            "something",
            "with",
            "me",
        }
        noun = word.removesuffix("s") in _NOUNS_TOO and (
            opened
            or (phrase is not None and following not in ("you", "be", ""))
            or (word == "hammer" and not acts)
        )
        noun |= (
            phrase is not None and word in ("handle", "hammer", "can", "switch") and not following
        )
        if word in _DETERMINERS:
            several = (
                phrase.determiner
                if phrase and opened and phrase.determiner in ("both", "all")
                else word
            )
            clause.phrases.append(phrase := Phrase([], after, several))
        elif word in PRONOUNS and (word in ("it", "them") or phrase is None):
            clause.phrases.append(Phrase([word], after))
            phrase = None
        elif word in _PREPOSITIONS:
            phrase = None
            if not (word == "of" and after in ("inside", "out", "on")):
                after = word
        elif not noun and (verb := verb_in(word)):
            # "the closed drawer" and "it is shut" ask for nothing, but "the cutting tool" does.
            if not (word in ("closed", "shut") and (opened or before in ("is", "s"))):
                clause.verbs.append(verb)
            if (
                phrase
                and phrase.determiner in ("a", "an", "some")
                and intent_of(verb) in TOOL_ACTIONS
            ):
                phrase.words.clear()  # "a good thump", "a decent cutting tool"
            elif not opened:
                phrase = None
                after = "use" if "use" in stems(word) else ""
        elif not noun and (word in _FUNCTION_WORDS or word.endswith("ly")):
            phrase = phrase if opened else None
        else:
            if phrase is None:
                clause.phrases.append(phrase := Phrase([], after))
            phrase.words.append(word)
    for phrase in clause.phrases:
        if (
            not phrase.words
            and phrase.determiner in ("that", "this", "both")
            and phrase is clause.phrases[-1]
        ):
            phrase.words = ["it"]
            phrase.determiner = ""
    clause.phrases = [phrase for phrase in clause.phrases if phrase.words]
    return clause
