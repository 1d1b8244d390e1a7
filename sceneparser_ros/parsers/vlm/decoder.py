"""Greedy decoding in few passes: draft the rest of each answer, keep what the model confirms."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from threading import Event

import numpy as np
from torch import Tensor

from sceneparser_ros.core.arrays import Rgb, Size
from sceneparser_ros.parsers.base import raise_if_cancelled
from sceneparser_ros.parsers.vlm.automaton import CLOSED, DEAD
from sceneparser_ros.parsers.vlm.drafts import Drafter
from sceneparser_ros.parsers.vlm.engine import Engine
from sceneparser_ros.parsers.vlm.passes import Pass, Prefix, Run, Slots
from sceneparser_ros.parsers.vlm.transcript import Choice, Transcript
from sceneparser_ros.parsers.vlm.widths import Widths
from sceneparser_ros.protocol import prompts


@dataclass
class Lane:
    """One question about an image, and its answer so far."""

    transcript: Transcript
    drafter: Drafter
    unread: list[int]  # final tokens that the model has yet to read: at first, the question
    prefix: Prefix = field(default_factory=Prefix)
    passes: int = 0


@dataclass
class Job:
    rgb: Rgb
    size: Size  # at which the model sees it
    lanes: list[Lane]


class Decoder:
    def __init__(self, engine: Engine, max_tokens: int) -> None:
        self._engine = engine
        self._max_tokens = max_tokens
        self.widths = Widths(engine.config.text, engine.device.type)
        encode = engine.vocabulary.encode
        self._before_image = encode(prompts.BEFORE_IMAGE, special=True)
        self._after_image = encode(prompts.AFTER_IMAGE, special=True)
        self._after_question = encode(prompts.AFTER_QUESTION, special=True)

    def lane(self, question: str, drafter: Drafter) -> Lane:
        engine = self._engine
        prompt = self._after_image + engine.vocabulary.encode(question) + self._after_question
        transcript = Transcript(engine.automaton, engine.vocabulary, self._max_tokens)
        return Lane(transcript, drafter, prompt)

    def decode(self, jobs: Sequence[Job], cancel: Event | None = None) -> None:
        """Write every lane's transcript.

        Two halves of a batch take turns, so the host drafts for one while a GPU runs the other.
        """
        slots = Slots()
        halves = 2 if self._engine.graphs.enabled else 1
        turns = deque(self._passes(jobs[half::halves], slots) for half in range(halves))
        while turns:
            raise_if_cancelled(cancel)
            if next(turns[0], False):
                turns.rotate(-1)
            else:
                turns.popleft()

    def _passes(self, jobs: Sequence[Job], slots: Slots) -> Iterator[bool]:
        """Pauses while each pass runs. The first reads the images and a draft together."""
        plan = Pass(slots)
        images = [self._add_image(plan, job) for job in jobs]
        lanes = [lane for job in jobs for lane in job.lanes]
        while lanes:
            room = self.widths.room(len(lanes))
            checks = [self._add_draft(plan, lane, room) for lane in lanes]
            finish = self._engine.start(plan, images)
            yield True
            choices = finish()
            for lane, (run, draft, where) in zip(lanes, checks, strict=True):
                self._accept(plan, lane, run, draft, choices[where])
            lanes = [lane for lane in lanes if lane.transcript.status is None]
            plan = Pass(slots)
            images = []

    def _add_image(self, plan: Pass, job: Job) -> tuple[int, Tensor]:
        features = self._engine.encode_image(job.rgb, job.size)
        columns, rows = (side // self._engine.config.vision.cell for side in job.size)
        system = Prefix().then(plan.add(Prefix(), self._before_image).slots)
        offsets = np.indices((1, rows, columns)).reshape(3, -1).T
        image = plan.add(system, [self._engine.vocabulary.image] * len(features), offsets)
        shared = Prefix(system.then(image.slots).slots, system.position + max(rows, columns))
        for lane in job.lanes:
            lane.prefix = shared
        return image.start, features

    def _add_draft(self, plan: Pass, lane: Lane, room: int) -> tuple[Run, list[int], slice]:
        draft = lane.drafter.propose(lane.transcript, room)
        states = [lane.transcript.state]
        table = self._engine.automaton.next
        for token in draft:
            state = table[states[-1]][token]
            if state in (DEAD, CLOSED):
                break
            states.append(state)
        draft = draft[: len(states) - 1]
        run = plan.add(lane.prefix, lane.unread + draft)
        return run, draft, plan.ask(run, states, [*draft, self._engine.vocabulary.end])

    def _accept(
        self, plan: Pass, lane: Lane, run: Run, draft: list[int], choices: list[Choice]
    ) -> None:
        accepted = 0
        for choice in choices:
            lane.transcript.add(choice)
            if lane.transcript.status or draft[accepted : accepted + 1] != [choice.token]:
                break
            accepted += 1
        read = len(lane.unread) + accepted
        plan.slots.release(run.slots[read:])
        lane.prefix = lane.prefix.then(run.slots[:read])
        lane.unread = lane.transcript.tokens[-1:]
        lane.passes += 1
        self.widths.record(accepted + 1)
        if lane.transcript.status is None:
            lane.drafter.revise(choices)
