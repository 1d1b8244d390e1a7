"""The text and tokens that lead from one node's last coordinate to the next one's first."""

from functools import lru_cache

from sceneparser_ros.parsers.vlm.automaton import START, Automaton
from sceneparser_ros.parsers.vlm.memory import Key
from sceneparser_ros.parsers.vlm.transcript import label_in
from sceneparser_ros.parsers.vlm.vocabulary import Vocabulary
from sceneparser_ros.protocol.grammar import ROOT


class Speller:
    def __init__(self, automaton: Automaton, vocabulary: Vocabulary) -> None:
        self.automaton = automaton
        self.vocabulary = vocabulary
        self.text = lru_cache(maxsize=16384)(self._text)
        self.tokens = lru_cache(maxsize=16384)(self._tokens)

    def _text(self, before: int, key: Key) -> bytes:
        grammar = self.automaton.grammar
        depth = key[0]
        text = grammar.between(before, ROOT) if depth == ROOT else grammar.lead(before, *key) + '"'
        return (text if before == ROOT else '"' + text).encode()

    def _tokens(self, text: bytes) -> list[int]:
        return self.vocabulary.encode(text.decode(errors="ignore"))

    def complete(self, before: int, start: bytes) -> Key:
        """The node that the grammar alone would make of a lead that begins so."""
        state = self._state(before, start)
        depth, rest = self.automaton.completion[state]
        return depth, "" if depth == ROOT else label_in(start + rest)

    def names(self, before: int, start: bytes) -> bool:
        """Whether a lead that begins so has begun to spell its label."""
        return start[-1:] != b'"' and self._state(before, start) in self.automaton.in_label

    def _state(self, before: int, start: bytes) -> int:
        automaton = self.automaton
        return automaton.after(START if before == ROOT else automaton.after_place[before], start)
