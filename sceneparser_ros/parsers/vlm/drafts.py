"""Drafting the rest of an answer. A draft decides how fast decoding is, never what it writes.

Each pass tells us what the model would write at every position of the draft, also past its first
mistake. So every pass mends the whole outline, and later objects converge alongside the first.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from sceneparser_ros.parsers.vlm.memory import END, Memory
from sceneparser_ros.parsers.vlm.outline import Guess, Outline
from sceneparser_ros.parsers.vlm.speller import Speller
from sceneparser_ros.parsers.vlm.transcript import Choice, Transcript
from sceneparser_ros.protocol.grammar import ROOT, Node


class Drafter(Protocol):
    def propose(self, transcript: Transcript, room: int) -> list[int]:
        """At most `room` tokens that may follow the transcript."""

    def revise(self, choices: Sequence[Choice]) -> None:
        """Learn from the model's choice at each position of the last proposal."""


class _Span(NamedTuple):
    """Where a guess stands in the last proposal."""

    guess: Guess
    before: int  # the depth of the node before it
    start: int
    lead: list[int]
    final_lead: list[int]  # what of the node was final already
    final_bins: int


class OutlineDrafter:
    def __init__(
        self, speller: Speller, memory: Memory, target: str | None, earlier: Sequence[Node] = ()
    ) -> None:
        self._speller = speller
        self._grammar = speller.automaton.grammar
        self._outline = Outline(self._grammar, memory, target, earlier)
        self._final = 0  # guesses that the transcript has settled
        self._spans: list[_Span] = []

    def propose(self, transcript: Transcript, room: int) -> list[int]:
        self._outline.probe()
        self._catch_up(transcript)
        speller = self._speller
        guesses = self._outline.guesses
        tokens: list[int] = []
        self._spans = []
        final_lead = list(transcript.lead)
        final_bins = len(transcript.bins)
        for index in range(self._final, len(guesses)):
            guess = guesses[index]
            before = self._depth_before(index)
            text = speller.text(before, guess.key)
            lead = speller.tokens(text)
            if lead[: len(final_lead)] == final_lead:
                lead = lead[len(final_lead) :]
            else:  # the model split the text into tokens in its own way
                lead = speller.tokens(text[len(speller.vocabulary.spell(final_lead)) :])
            self._spans.append(_Span(guess, before, len(tokens), lead, final_lead, final_bins))
            tokens += lead + [speller.vocabulary.coordinates[n] for n in guess.bins[final_bins:]]
            final_lead = []
            final_bins = 0
            if len(tokens) >= room:
                break
        return tokens[:room]

    def revise(self, choices: Sequence[Choice]) -> None:
        vocabulary = self._speller.vocabulary
        guesses = self._outline.guesses
        predicted = [choice.token for choice in choices]
        turns = []
        for guess, before, start, lead, final_lead, final_bins in self._spans:
            pairs = enumerate(zip(predicted[start:], lead, strict=False))
            wrong = next((i for i, (chosen, drafted) in pairs if chosen != drafted), None)
            if wrong is not None:
                text = vocabulary.spell(final_lead + predicted[start : start + wrong + 1])
                turns.append((guess, before, text))
            elif start + len(lead) <= len(predicted):
                guess.supported = True
            open_bins = range(final_bins, len(guess.bins))
            for i, token in zip(open_bins, predicted[start + len(lead) :], strict=False):
                guess.bins[i] = vocabulary.bin_of.get(token, guess.bins[i])
        for guess, before, text in turns:
            if guess in guesses:  # an earlier turn may have replaced it
                self._turn(guesses.index(guess), before, text)

    def _catch_up(self, transcript: Transcript) -> None:
        """Make the outline agree with everything that is final."""
        guesses = self._outline.guesses
        for index in range(self._final, len(transcript.nodes)):
            depth, label, bins = transcript.nodes[index]
            if guesses[index].key != (depth, label):
                self._outline.put(index, (depth, label), supported=True)
            guesses[index].bins = list(bins or ())
        self._final = index = len(transcript.nodes)
        before = self._depth_before(index)
        text = self._speller.vocabulary.spell(transcript.lead)
        if not self._speller.text(before, guesses[index].key).startswith(text):
            self._turn(index, before, text)
        guesses[index].bins[: len(transcript.bins)] = transcript.bins

    def _turn(self, index: int, before: int, text: bytes) -> None:
        """Put the likeliest node whose lead begins with `text` at `index`."""
        speller = self._speller
        allowed = self._grammar.successors(before)
        fitting = (
            key
            for key in self._outline.candidates(index)
            if key[0] in allowed and speller.text(before, key).startswith(text)
        )
        key = next(fitting, None) or speller.complete(before, text)
        self._outline.put(index, key, supported=key == END or speller.names(before, text))

    def _depth_before(self, index: int) -> int:
        return self._outline.guesses[index - 1].depth if index else ROOT
