"""Laying out one forward pass on the host: which tokens, in which slots, seeing which."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

SCRATCH = 0  # the slot that padding writes to and reads from
Ints = NDArray[np.int64]


class Slots:
    """Hands out the lowest free cache slots, so that attention covers a short range."""

    def __init__(self) -> None:
        self._free = np.ones(1024, bool)
        self._free[SCRATCH] = False

    def take(self, count: int) -> Ints:
        while len(free := np.flatnonzero(self._free)) < count:
            self._free = np.concatenate([self._free, np.ones_like(self._free)])
        self._free[free[:count]] = False
        return free[:count]

    def release(self, slots: Ints) -> None:
        self._free[slots] = True

    @property
    def extent(self) -> int:
        return int(np.flatnonzero(~self._free)[-1]) + 1


@dataclass(frozen=True)
class Prefix:
    """Tokens that are in the cache, or will be once the pass has run."""

    slots: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    position: int = 0  # of the next token; an image takes fewer positions than slots

    def then(self, slots: Ints) -> "Prefix":
        return Prefix(np.concatenate([self.slots, slots]), self.position + len(slots))


@dataclass(frozen=True)
class Run:
    """Consecutive tokens of a pass, which follow one prefix."""

    prefix: Prefix
    start: int  # row in the pass
    slots: Ints


class Pass:
    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        self.tokens: list[int] = []
        self.questions: list[tuple[int, int, int]] = []  # row, grammar state, drafted next token
        self._runs: list[Run] = []
        self._positions: list[Ints] = []

    def add(self, prefix: Prefix, tokens: list[int], offsets: Ints | None = None) -> Run:
        """`offsets` [tokens, 3] are positions past the prefix, if not those of plain text."""
        run = Run(prefix, len(self.tokens), self.slots.take(len(tokens)))
        self.tokens += tokens
        self._runs.append(run)
        if offsets is None:
            offsets = np.arange(len(tokens))[:, None].repeat(3, axis=1)
        self._positions.append(offsets + prefix.position)
        return run

    def ask(self, run: Run, states: list[int], drafts: list[int]) -> slice:
        """Ask what follows each of the run's last tokens. Returns where the choices will be."""
        end = run.start + len(run.slots)
        first = len(self.questions)
        self.questions += zip(range(end - len(states), end), states, drafts, strict=True)
        return slice(first, len(self.questions))

    def arrays(self, width: int, extent: int, asked: int) -> tuple[Ints, NDArray[np.bool_], Ints]:
        """The pass padded to a shape: rows [width, 5], sees [width, extent], questions [asked, 3].

        A row is a token, its slot and its three positions.
        """
        used = len(self.tokens)
        rows = np.zeros((width, 5), np.int64)
        rows[:used, 0] = self.tokens
        rows[:used, 1] = np.concatenate([run.slots for run in self._runs])
        rows[:used, 2:] = np.concatenate(self._positions)
        sees = np.zeros((width, extent), bool)
        sees[used:, SCRATCH] = True
        for run in self._runs:
            # The row of the run from which each slot is seen.
            since = np.full(extent, width, np.int32)
            since[run.prefix.slots] = 0
            since[run.slots] = np.arange(len(run.slots))
            own = np.arange(len(run.slots), dtype=np.int32)[:, None]
            np.greater_equal(own, since, out=sees[run.start : run.start + len(own)])
        questions = np.array(self.questions + self.questions[-1:] * (asked - len(self.questions)))
        return rows, sees, questions
