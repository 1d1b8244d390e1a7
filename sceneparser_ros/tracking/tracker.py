"""One camera through time: ids for each parse, and the latest parse moved to the latest frame."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from threading import RLock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from sceneparser_ros.core.arrays import Floats, Rgb, Size
from sceneparser_ros.core.boxes import centre
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene, without_3d
from sceneparser_ros.core.reasons import Reason
from sceneparser_ros.tracking.appearance import colours_of
from sceneparser_ros.tracking.association import Association, Place
from sceneparser_ros.tracking.optical_flow import Followed, advance, small_copy, start_following

HISTORY = 300  # frames that a parse may lag and still catch up
_CATCH_UP_NS = 100_000_000  # between the frames that it uses to do so
_UNWATCHED_NS = 600_000_000  # between frames: time enough for two things to change places


@dataclass(eq=False)
class TrackedFrame:
    """What the tracker keeps of a frame."""

    small: Rgb
    size: Size
    time_ns: int
    epoch: int  # counts the times that the tracker has forgotten everything
    places: dict[int, Place] = field(default_factory=dict)


class FollowedScene(Scene):
    """A parse that has been moved to a later frame."""

    histories: dict[int, Any] = Field(default_factory=dict, exclude=True)  # as `lift` takes them


class Tracker:
    """`observe` every frame. When one's parse is done, `identify` it and then `follow` it.

    Without `ids` to draw from, it gives ones that no other tracker or process has.
    """

    def __init__(self, max_age: float, ids: Iterator[int] | None = None) -> None:
        self.lock = RLock()  # frames and parses come on different threads
        self._max_age_ns = max_age * 1e9
        self._association = Association(ids)
        self._observed: WeakKeyDictionary[Frame, TrackedFrame] = WeakKeyDictionary()
        self._history: deque[TrackedFrame] = deque(maxlen=HISTORY)
        self._followed: list[Followed] = []
        self._twins: set[int] = set()
        self._source: tuple[Scene, int] | None = None  # the latest parse, and its frame's time
        self._epoch = 0

    def observe(self, frame: Frame) -> None:
        """Move the followed objects on to the camera's next frame."""
        if frame.rgb is None:
            return
        small = small_copy(frame.rgb)
        size = frame.rgb.shape[1], len(frame.rgb)
        with self.lock:
            last = self._history[-1] if self._history else None
            if last and (frame.time_ns < last.time_ns or size != last.size):
                self.forget()  # a bag has looped, or the camera has restarted
                last = None
            tracked = TrackedFrame(small, size, frame.time_ns, self._epoch)
            if last:
                self._followed = self._catch_up(self._followed, [last, tracked])
                tracked.places = self._places(last.places)
            self._history.append(tracked)
            self._observed[frame] = tracked

    def forget(self) -> None:
        """Let nothing carry over to the next frame."""
        with self.lock:
            self._history.clear()
            self._association.tracks.clear()
            self._followed = []
            self._source = None
            self._epoch += 1

    def identify(self, frame: Frame, scene: Scene) -> None:
        """Give ids to a frame's objects, if the frame was observed. Poses keep their direction."""
        with self.lock:
            tracked = self._observed.get(frame)
            if tracked is None:
                return
            if isinstance(scene, FollowedScene):  # which has its ids already
                self._association.steady(scene.objects, _to_fixed(frame))
                return
        scale = np.divide(tracked.small.shape[1::-1] * 2, tracked.size * 2)
        colours = [colours_of(tracked.small, scale * item.bbox) for item in scene.objects]
        with self.lock:
            self._association.assign(
                scene.objects, colours, tracked.places, tracked.time_ns, _to_fixed(frame)
            )
            if tracked.epoch != self._epoch:
                self._association.tracks.clear()
            self._twins = self._association.twins()

    def follow(self, frame: Frame, scene: Scene) -> None:
        """Follow this parse from now on, after catching up through the frames since its own."""
        with self.lock:
            tracked = self._observed.get(frame)
        if tracked is None or scene.status == "failed":
            return
        followed = start_following(scene.objects, tracked.small, tracked.size, frame.depth)
        # Most of the way without the lock, so that new frames are not held up.
        with self.lock:
            later = self._since(tracked)
        followed = self._catch_up(followed, later)
        with self.lock:
            rest = self._since(later[-1]) if later else []
            if not rest:
                return
            self._followed = self._catch_up(followed, rest)
            self._source = scene, tracked.time_ns
            self._history = deque(self._since(tracked) or self._history, HISTORY)
            parsed = {item.id or 0: Place(item.bbox, False) for item in scene.objects}
            newest = rest[-1]
            known = newest.places | parsed if newest is tracked else parsed | newest.places
            newest.places = self._places({n: Place(p.box, False) for n, p in known.items()})

    def predict(self, frame: Frame) -> Scene | None:
        """The latest parse in 2D, moved to the frame just observed. None if none is recent."""
        with self.lock:
            tracked = self._observed.get(frame)
            if tracked is None or self._source is None:
                return None
            source, parsed_ns = self._source
            age_ns = tracked.time_ns - parsed_ns + frame.age_ns
            if age_ns > self._max_age_ns:
                return None
            moved = [item.moved(tracked.small, tracked.size) for item in self._followed]
            histories = {f.parsed.item.id or 0: (f.parsed, f.motion) for f in self._followed}
        scene = FollowedScene.model_construct(**dict(without_3d(source)), histories=histories)
        scene.objects = [item for item, _ in moved]
        scene.stamp_ns = frame.stamp_ns
        scene.age_ms = age_ns / 1e6
        for item in source.objects:
            if item.id not in histories:
                scene.note_dropped(
                    Reason("lost", f"{item.name} #{item.id}: lost since it was parsed")
                )
        for name in (name for _, covered in moved for name in covered):
            scene.note_dropped(Reason("covered", f"{name}: lost behind something else"))
        if scene.dropped != source.dropped:
            scene.status = "truncated"
            scene.error = source.error or "objects were lost from view"
        return scene

    def _catch_up(self, followed: list[Followed], frames: list[TrackedFrame]) -> list[Followed]:
        """From the first frame to the last, through as few of the others as flow needs."""
        steps = frames[:1]
        for current, following in pairwise(frames[1:]):
            too_far = following.time_ns - steps[-1].time_ns > _CATCH_UP_NS
            if too_far or current.time_ns == following.time_ns:
                steps.append(current)
        if len(frames) > 1:
            steps.append(frames[-1])
        for before, after in pairwise(steps):
            if after.time_ns - before.time_ns > _UNWATCHED_NS:
                followed = [f for f in followed if f.parsed.item.id not in self._twins]
            followed = advance(followed, before.small, after.small, after.size)
        return followed

    def _since(self, tracked: TrackedFrame) -> list[TrackedFrame]:
        history = list(self._history)
        return history[history.index(tracked) :] if tracked in history else []

    def _places(self, before: dict[int, Place]) -> dict[int, Place]:
        """Ids that are not being followed move as the others do, which is the camera's doing."""
        now = {}
        for followed in self._followed:
            item = followed.parsed.item
            now[item.id or 0] = Place(followed.box(item.bbox), True)
        shifts = [
            np.subtract(centre(place.box), centre(before[number].box))
            for number, place in now.items()
            if number in before and before[number].followed
        ]
        dx, dy = np.median(shifts, axis=0).tolist() if shifts else (0, 0)
        for number, ((x1, y1, x2, y2), _) in before.items():
            if number in self._association.tracks:
                now.setdefault(number, Place((x1 + dx, y1 + dy, x2 + dx, y2 + dy), False))
        return now


def _to_fixed(frame: Frame) -> Floats | None:
    return frame.depth.to_fixed if frame.depth else None
