"""A guess at a whole answer, as a list of nodes that can be edited as evidence comes in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from sceneparser_ros.parsers.vlm.automaton import FILLER
from sceneparser_ros.parsers.vlm.memory import END, Key, Memory
from sceneparser_ros.protocol.coordinates import BINS
from sceneparser_ros.protocol.grammar import Grammar, Node

_MAX_OBJECT_NODES = 24
_MAX_ALIKE = 4  # nodes of one label guessed in one object; memory can hold cycles


@dataclass(eq=False)
class Guess:
    key: Key
    bins: list[int]
    supported: bool  # the model has chosen it, in an earlier pass or frame

    @property
    def depth(self) -> int:
        return self.key[0]


class Outline:
    """`guesses` always ends with END."""

    def __init__(
        self, grammar: Grammar, memory: Memory, target: str | None, earlier: Sequence[Node]
    ) -> None:
        self._grammar = grammar
        self._memory = memory
        self._target: list[Key] = [(0, target)] if target else []
        self.guesses = [Guess((n.depth, n.label), list(n.bins or ()), True) for n in earlier]
        self.guesses.append(Guess(END, [], bool(earlier)))

    def candidates(self, index: int) -> Iterator[Key]:
        """Nodes that might stand at `index`, likeliest first."""
        ahead = (guess.key for guess in self.guesses[index:])
        return chain(
            self._target, ahead, self._memory.followers(self._path(index)), self._objects()
        )

    def probe(self) -> None:
        """Unless the answer is known to end, guess a further object, so as to be corrected."""
        objects = [guess for guess in self.guesses if guess.depth == 0]
        if self.guesses[-1].supported or (objects and (self._target or not objects[-1].supported)):
            return
        self.put(len(self.guesses) - 1, next(self._objects()), supported=False)

    def put(self, index: int, key: Key, *, supported: bool) -> None:
        """Make `key` the node at `index`, and keep what still fits around it."""
        guesses = self.guesses
        if key == END:
            guesses[index:] = [Guess(END, [], supported)]
            return
        keys = [guess.key for guess in guesses]
        if key[0] == 0 and key in keys[index:]:  # the nodes before that object are gone
            del guesses[index : keys.index(key, index)]
            guesses[index].supported |= supported
            return
        end = self._object_end(index)
        old = guesses[index:end]
        if key[0] == 0 and self._is_stand_in(following := guesses[end], key[1]):
            old = guesses[end : self._object_end(end + 1)]
            end = end + len(old)
            following.key = key
        del guesses[index:end]
        # Coordinates that a pass has refined are better than any that memory can offer.
        for offset, new in enumerate(self._finish(self._path(index) if key[0] else [], key)):
            same = next((guess for guess in old if guess.key == new), None)
            old = [guess for guess in old if guess is not same]
            bins = same.bins if same else self._place(index + offset, new)
            guesses.insert(index + offset, Guess(new, bins, supported))

    def _is_stand_in(self, guess: Guess, label: str) -> bool:
        """Whether an object was only holding the place of one with this name."""
        name = guess.key[1]
        return guess.depth == 0 and (
            not guess.supported or name == FILLER or label.startswith(name)
        )

    def _finish(self, path: list[Key], key: Key) -> Iterator[Key]:
        """`key`, and the nodes that are likely to finish its object."""
        while True:
            yield key
            path.append(key)
            allowed = self._grammar.successors(key[0])
            known = (
                follower
                for follower in self._memory.followers(path)
                if follower[0] in allowed and path.count(follower) < _MAX_ALIKE
            )
            key = next(known, (allowed[0], FILLER) if allowed[0] > key[0] else END)
            if key == END or len(path) >= _MAX_OBJECT_NODES:
                return

    def _place(self, index: int, key: Key) -> list[int]:
        earlier = self.guesses[:index][::-1]
        parent = next((guess.bins for guess in earlier if guess.depth < key[0]), [])
        if len(parent) != 4:  # objects come from left to right
            left = next((guess.bins[0] for guess in earlier if guess.depth == 0), 0)
            x = min(left + BINS // 6, BINS * 3 // 4)
            parent = [x, BINS // 3, x + BINS // 5, BINS * 2 // 3]
        boxed = self._grammar.levels[key[0]].coordinates == 4
        place = self._memory.place([*self._path(index), key][0], key) if key[0] else None
        fractions = place or ((0, 0, 1, 1) if boxed else (0.5, 0.5))
        sizes = [parent[2] - parent[0], parent[3] - parent[1]]
        bins = (round(parent[i % 2] + f * sizes[i % 2]) for i, f in enumerate(fractions))
        return [min(max(n, 0), BINS - 1) for n in bins]

    def _objects(self) -> Iterator[Key]:
        known = (key for key in self._memory.followers([]) if key[0] == 0)
        return chain(self._target, known, [(0, FILLER)])

    def _object_end(self, index: int) -> int:
        return next(i for i in range(index, len(self.guesses)) if self.guesses[i].depth <= 0)

    def _path(self, index: int) -> list[Key]:
        """The nodes before `index` in the same object."""
        top = next((i for i in reversed(range(index)) if self.guesses[i].depth == 0), 0)
        return [guess.key for guess in self.guesses[top:index]]
