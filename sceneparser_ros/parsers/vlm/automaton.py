"""The grammar as a table from (state, token) to state.

It is built over bytes, so it allows every way of splitting a grammatical answer into tokens.
Constraining therefore never changes an answer that was grammatical anyway.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from sceneparser_ros.parsers.vlm.vocabulary import Vocabulary
from sceneparser_ros.protocol.grammar import ROOT, Grammar

DEAD, START, CLOSED, DONE = range(4)  # CLOSED: only the end token may follow
FILLER = "a"  # any label will do to ask the model for the real one
_MAX_STATES = 256
_SHORT_LABEL = FILLER.encode() + b'"'
_LABEL_BYTES = [byte for byte in range(32, 256) if byte not in b'"\\']


class Automaton:
    def __init__(self, grammar: Grammar, vocabulary: Vocabulary) -> None:
        self.grammar = grammar
        self.in_label: set[int] = set()
        self.coordinate: dict[int, int] = {}  # state that takes a coordinate -> its node's depth
        self.after_place: dict[int, int] = {}  # depth -> state after a node's last coordinate
        self._bytes = np.zeros((_MAX_STATES, 256), np.uint8)
        self._count = DONE + 1
        self._build()
        self.table = self._over_tokens(vocabulary)  # [states, tokens]
        self.next = [row.data for row in self.table]  # the same, several times quicker to index
        ways = [self._ways_on(state) for state in range(self._count)]
        # The shortest text that finishes a node's lead, or the answer, and the depth it leads to.
        self.completion = [min(way.items(), key=lambda item: len(item[1])) for way in ways]
        # The deepest node that can still come next.
        self.reach = np.array([max(way) for way in ways], np.int8)

    def after(self, state: int, text: bytes) -> int:
        for byte in text:
            state = self._bytes[state, byte]
        return int(state)

    def _new_state(self) -> int:
        self._count += 1
        return self._count - 1

    def _add(self, state: int, text: str, end: int) -> None:
        *path, last = text.encode()
        for byte in path:
            if not self._bytes[state, byte]:
                self._bytes[state, byte] = self._new_state()
            state = int(self._bytes[state, byte])
        self._bytes[state, last] = end

    def _build(self) -> None:
        grammar = self.grammar
        labels = {}
        ends = {ROOT: START}
        for depth, level in enumerate(grammar.levels):
            empty, label, escape, place, end = (self._new_state() for _ in range(5))
            labels[depth] = empty
            ends[depth] = end
            self.in_label |= {empty, label, escape}
            for state in (empty, label):
                self._bytes[state, _LABEL_BYTES] = label
                self._add(state, "\\", escape)
            self._bytes[escape, list(b'"\\/bfnrt')] = label
            self._add(label, '"' + grammar.before_place(depth), place)
            # Numbered in a row: a coordinate token leads from each to the next.
            *takers, full = (self._new_state() for _ in range(level.coordinates + 1))
            self.coordinate |= dict.fromkeys(takers, depth)
            self.after_place[depth] = full
            self._add(place, '"', takers[0])
            self._add(full, '"', end)
            if level.nullable:
                self._add(place, "null", end)
        for before, state in ends.items():
            for depth in grammar.successors(before):
                text = grammar.between(before, depth)
                if depth == ROOT:
                    self._add(state, text, CLOSED)
                else:
                    self._add(state, text + '"', labels[depth])

    def _over_tokens(self, vocabulary: Vocabulary) -> NDArray[np.uint8]:
        lengths = np.array([len(spelling) for spelling in vocabulary.spellings])
        starts = np.cumsum(lengths) - lengths
        text = np.frombuffer(b"".join(vocabulary.spellings), np.uint8)
        spelled = np.flatnonzero(lengths)
        first = text[starts[spelled]]
        table = np.zeros((self._count, vocabulary.size), np.uint8)
        for state, row in enumerate(table):
            # Walk all tokens at once, a byte at a time, dropping those that die or end.
            tokens = spelled[self._bytes[state, first] != DEAD]
            offset = 0
            states = np.full(len(tokens), state, np.uint8)
            while len(tokens):
                row[tokens] = states = self._bytes[states, text[starts[tokens] + offset]]
                offset += 1
                going = (states != DEAD) & (lengths[tokens] > offset)
                tokens = tokens[going]
                states = states[going]
        for state in self.coordinate:
            table[state, vocabulary.coordinates] = state + 1
        table[CLOSED, vocabulary.end] = DONE
        return table

    def _ways_on(self, start: int) -> dict[int, bytes]:
        """For each depth that the next place may have, the shortest text that leads there."""
        ways: dict[int, bytes] = {}
        queue = deque([(start, b"")])
        seen = {start, DEAD}
        while queue:
            state, text = queue.popleft()
            if state in self.coordinate or state in (DEAD, CLOSED, DONE):
                ways.setdefault(self.coordinate.get(state, ROOT), text)
                continue
            for byte in _SHORT_LABEL if state in self.in_label else self._bytes[state].nonzero()[0]:
                following = int(self._bytes[state, byte])
                if following not in seen and not self._is_null(state, byte):
                    seen.add(following)
                    queue.append((following, text + bytes([byte])))
        return ways

    def _is_null(self, state: int, byte: int) -> bool:
        return byte == ord("n") and int(self._bytes[state, ord('"')]) in self.coordinate
