"""The interface that every parser has."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

import numpy as np
from numpy.typing import ArrayLike

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.errors import CancelledError, InputError
from sceneparser_ros.core.frame import check_rgb
from sceneparser_ros.core.hierarchy import Scene

MAX_TARGETS = 64
MAX_TARGET_LENGTH = 200
MAX_ASPECT_RATIO = 200


@dataclass(frozen=True)
class Request:
    """One image to parse. Without targets, the whole scene is asked for."""

    rgb: Rgb
    targets: Sequence[str] = ()
    stream: str = ""  # frames of one camera share a name, so that each can speed up the next
    rotate: int | None = (
        None  # degrees clockwise to upright; None leaves it to the parser's setting
    )

    def __post_init__(self) -> None:
        check_rgb(self.rgb)
        if max(self.size) > MAX_ASPECT_RATIO * min(self.size):
            raise InputError(f"one side is over {MAX_ASPECT_RATIO} times the other: {self.size}")
        if self.rotate not in (None, 0, 90, 180, 270):
            raise InputError(f"rotate is 0, 90, 180 or 270, not {self.rotate!r}")
        object.__setattr__(self, "targets", clean_targets(self.targets))

    @property
    def size(self) -> tuple[int, int]:
        return self.rgb.shape[1], self.rgb.shape[0]

    @property
    def questions(self) -> list[str | None]:
        """The targets, or one None for the whole scene."""
        return [*self.targets] or [None]


def clean_targets(targets: Iterable[str]) -> list[str]:
    """Trimmed names without blanks or repeats. A lone string is one name."""
    unique: dict[str, str] = {}
    for target in [targets] if isinstance(targets, str) else targets:
        if len(target) > MAX_TARGET_LENGTH:
            raise InputError(f"a target has {len(target)} characters; {MAX_TARGET_LENGTH} at most")
        if name := " ".join(target.split()):
            unique.setdefault(name.lower(), name)
    if len(unique) > MAX_TARGETS:
        raise InputError(f"{len(unique)} targets were given; {MAX_TARGETS} at most")
    return list(unique.values())


def raise_if_cancelled(cancel: Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise CancelledError("the parse was cancelled")


class Parser(ABC):
    """Turns images into trees. Call one parser from one thread at a time."""

    name: str  # travels in every result
    folder: Path | None = None  # of its weights, if they are on this machine
    names: Sequence[str] = ()  # all that it can find, if it has such a list
    batch_size: int = 1  # how many images are worth parsing together
    rotate: int | None = None  # degrees clockwise that make its images upright, if that was set

    def parse(
        self,
        rgb: ArrayLike,
        targets: Sequence[str] = (),
        *,
        stream: str = "",
        cancel: Event | None = None,
    ) -> Scene:
        """Parse one image. Check the result's `status`: a frame can fail without raising."""
        return self.parse_batch([Request(np.asarray(rgb), targets, stream)], cancel)[0]

    def parse_batch(self, requests: Sequence[Request], cancel: Event | None = None) -> list[Scene]:
        """One scene for each request. Setting `cancel` raises `CancelledError` promptly."""
        for request in requests:
            self.check_targets(request.targets)
        scenes = []
        for first in range(0, len(requests), self.batch_size):
            batch = requests[first : first + self.batch_size]
            start = time.perf_counter()
            for request, scene in zip(batch, self._parse_upright(batch, cancel), strict=True):
                scene.width, scene.height = request.size
                scene.model = self.name
                scene.targets = list(request.targets)
                scene.stats.latency_ms = (time.perf_counter() - start) * 1000
                scenes.append(scene)
        return scenes

    def _parse_upright(self, requests: Sequence[Request], cancel: Event | None) -> list[Scene]:
        """The model sees only images that show something, and sees them upright."""
        # Imported here so that --help and scoring do not wait for OpenCV.
        from sceneparser_ros.parsers.answers import failed_answer
        from sceneparser_ros.parsers.image_quality import why_blind
        from sceneparser_ros.parsers.rotation import turn_back, upright

        faults = [why_blind(request.rgb) for request in requests]
        turns = [self._degrees(request) for request in requests]
        usable = [
            replace(request, rgb=upright(request.rgb, degrees), rotate=0)
            for request, fault, degrees in zip(requests, faults, turns, strict=True)
            if not fault
        ]
        parsed = iter(self._parse(usable, cancel) if usable else [])
        scenes = []
        for request, fault, degrees in zip(requests, faults, turns, strict=True):
            if fault:
                answers = [failed_answer(fault) for _ in request.questions]
                scene = Scene(status="failed", error=fault, answers=answers)
            else:
                scene = next(parsed)
                turn_back(scene, degrees, request.size)
            scenes.append(scene)
        return scenes

    def _degrees(self, request: Request) -> int:
        if request.rotate is not None:
            return request.rotate
        return self.rotate or 0

    def check_targets(self, targets: Sequence[str]) -> None:  # noqa: B027
        """Raise `InputError` for a name that this parser could never find."""

    @abstractmethod
    def _parse(self, requests: Sequence[Request], cancel: Event | None) -> list[Scene]:
        """Scenes with their objects and status, for at most `batch_size` requests."""
