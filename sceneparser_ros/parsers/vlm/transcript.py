"""One answer as it is written: its tokens, its nodes' scores, and the checks that stop it."""

import json
import math
import re
from typing import NamedTuple

from sceneparser_ros.core.hierarchy import Status
from sceneparser_ros.parsers.vlm.automaton import CLOSED, DONE, START, Automaton
from sceneparser_ros.parsers.vlm.vocabulary import Vocabulary
from sceneparser_ros.protocol.grammar import Node

# An answer fails when the grammar chose more than this share of its tokens. It is given up on
# early from the third, so that one slip near the start of a long answer is forgiven.
MAX_OVERRULED_SHARE = 0.05
EARLY_OVERRULES = 3
# A loop is a node written this often under one parent, in the same place to within some bins.
LOOP_REPEATS = 3
LOOP_BINS = 4
MAX_LEAD_BYTES = 512  # between two places: far more than any name, so a loop inside one

_LAST_LABEL = re.compile(rb'": ("(?:[^"\\]|\\.)*"), "[^"]*": "$')


class Choice(NamedTuple):
    """What the model says at one position. Probabilities are from before any constraint."""

    token: int  # the best that the grammar allows
    wanted: int  # the best of all
    exact: float  # probability of `token`
    support: float  # of a coordinate near it, or of punctuation that goes at least as deep


def label_in(lead: bytes) -> str:
    """The label in grammatical text that ends where a node's coordinates begin."""
    found = _LAST_LABEL.search(lead)
    return str(json.loads(found[1].decode(errors="replace"))) if found else ""


class Transcript:
    def __init__(self, automaton: Automaton, vocabulary: Vocabulary, max_tokens: int) -> None:
        self._automaton = automaton
        self._vocabulary = vocabulary
        self._max_tokens = max_tokens
        self.state = START
        self.tokens: list[int] = []
        self.nodes: list[Node] = []  # those with all their coordinates
        self.scores: list[float] = []
        self.status: Status | None = None  # None while it is being written
        self.error: str | None = None
        # The node being written:
        self.lead: list[int] = []
        self.bins: list[int] = []
        self._log_score = 0.0
        self._overruled = 0

    def add(self, choice: Choice) -> None:
        automaton = self._automaton
        before = self.state
        if choice.wanted != choice.token and not self._tolerates(choice):
            return
        self.tokens.append(choice.token)
        self.state = automaton.next[before][choice.token]
        if before in automaton.coordinate:
            self._add_coordinate(choice, automaton.coordinate[before])
        else:
            opens = self._vocabulary.spellings[choice.token].endswith(b'"')
            names = before in automaton.in_label or (self.state in automaton.in_label and not opens)
            self._log_score += _log(choice.exact if names else choice.support)
            self.lead.append(choice.token)
        if self.status:
            return
        if self.state == CLOSED:  # the only possible token needs no pass
            self.tokens.append(self._vocabulary.end)
            self.state = DONE
            self._stop("ok")
        elif len(self.tokens) >= self._max_tokens:
            self._stop("truncated", f"the answer reached max_tokens={self._max_tokens}")
        elif len(self.lead) > 32 and len(self._vocabulary.spell(self.lead)) > MAX_LEAD_BYTES:
            self._stop("truncated", "the model looped inside a name")

    def _tolerates(self, choice: Choice) -> bool:
        """Decide whether to go on when the model's first choice is not the token taken."""
        if self._automaton.next[self.state][choice.wanted]:
            return True  # a tie, not the grammar's doing
        self._overruled += 1
        if choice.wanted == self._vocabulary.end:
            self._stop("truncated", "the model ended its answer midway")
        elif self.state in self._automaton.coordinate:
            self._stop("truncated", "the model wrote no coordinate where one belongs")
        elif self._overruled >= EARLY_OVERRULES and self._is_nonsense():
            self._stop("failed")
        return self.status is None

    def _is_nonsense(self) -> bool:
        return self._overruled > MAX_OVERRULED_SHARE * len(self.tokens)

    def _add_coordinate(self, choice: Choice, depth: int) -> None:
        count = self._automaton.grammar.levels[depth].coordinates
        self.bins.append(self._vocabulary.bin_of[choice.token])
        self._log_score += _log(choice.support) / count
        if len(self.bins) < count:
            return
        label = label_in(self._vocabulary.spell(self.lead))
        self.nodes.append(Node(depth, label, tuple(self.bins)))
        self.scores.append(min(math.exp(self._log_score), 1.0))
        repeats = self._repeats()
        if self.bins == [0, 0, 0, 0]:  # how models of this family start to loop
            self._cut(len(self.nodes) - 1, "the model wrote an empty box, which begins a loop")
        elif len(repeats) >= LOOP_REPEATS:
            self._cut(repeats[-2], f"the model looped, repeating {label!r}")
        self.lead = []
        self.bins = []
        self._log_score = 0.0

    def _repeats(self) -> list[int]:
        """Where the last record and those of its siblings that it repeats begin, latest first."""
        levels = self._automaton.grammar.levels
        nodes = self.nodes
        found = []
        # A record is one node, except in flat triplets, which name an object many times over.
        length = 1 if levels[-1].list_key else len(levels)
        last = nodes[-length:]
        for index in reversed(range(0, len(nodes), length) if len(nodes) % length == 0 else ()):
            if nodes[index].depth < last[0].depth:
                break
            if all(map(_alike, nodes[index : index + length], last)):
                found.append(index)
        return found

    def _cut(self, kept: int, error: str) -> None:
        del self.nodes[kept:], self.scores[kept:]
        self._stop("truncated", error)

    def _stop(self, status: Status, error: str | None = None) -> None:
        if self._is_nonsense():
            status = "failed"
            error = (
                "the model does not answer in the expected format: the grammar overruled it "
                f"{self._overruled} times in {len(self.tokens) + 1} tokens"
            )
        self.status = status
        self.error = error


def _alike(a: Node, b: Node) -> bool:
    pairs = zip(a.bins or (), b.bins or (), strict=True)
    return a[:2] == b[:2] and all(abs(m - n) <= LOOP_BINS for m, n in pairs)


def _log(probability: float) -> float:
    return math.log(max(probability, 1e-30))
