"""One camera through time: ids for each parse, and the latest parse moved to the latest frame."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from threading import Lock
from typing import Any

import numpy as np
from pydantic import Field

from sceneparser_ros.boxes import centre
from sceneparser_ros.geometry.depth import DepthView
from sceneparser_ros.hierarchy import Scene
from sceneparser_ros.parsers.base import Rgb
from sceneparser_ros.pipeline.appearance import colours_of
from sceneparser_ros.pipeline.flow import Followed, advance, small_copy, start_following
from sceneparser_ros.pipeline.identities import Identities, Place
from sceneparser_ros.sensors.frames import Frame

HISTORY = 300  # frames that a parse may lag and still catch up
_CATCH_UP_NS = 100_000_000  # between the frames that it uses to do so
_UNWATCHED_NS = 600_000_000  # between frames: time enough for two things to change places


@dataclass(eq=False)
class Moment:
    small: Rgb
    size: tuple[int, int]
    stamp_ns: int
    epoch: int
    places: dict[int, Place] = field(default_factory=dict)
    depth: DepthView | None = None  # kept only for a frame that was parsed


class FollowedScene(Scene):
    """A parse that has been moved to a later frame."""

    histories: dict[int, Any] = Field(default_factory=dict, exclude=True)  # as `lift` takes them


class Tracker:
    """`see` every frame. When one's parse is done, `identify` it and then `follow` it.

    Without `ids` to draw from, it gives ones that no other tracker or process has.
    """

    def __init__(self, max_age: float, ids: Iterator[int] | None = None) -> None:
        self._max_age_ns = max_age * 1e9
        self._lock = Lock()  # frames and parses come on different threads
        self._identities = Identities(ids)
        self._history: deque[Moment] = deque(maxlen=HISTORY)
        self._followed: list[Followed] = []
        self._twins: set[int] = set()
        self._source: tuple[Scene, int] | None = None  # the latest parse, and its frame's time
        self._epoch = 0

    def see(self, rgb: Rgb, stamp_ns: int, first: Callable[[Moment], None] | None = None) -> Moment:
        """`first` is called before objects are followed, so that a parse need not wait for it."""
        small, size = small_copy(rgb), (rgb.shape[1], len(rgb))
        with self._lock:
            last = self._history[-1] if self._history else None
            if last and (stamp_ns < last.stamp_ns or size != last.size):
                self._forget()  # a bag has looped, or the camera has restarted
                last = None
            moment = Moment(small, size, stamp_ns, self._epoch)
            if first:
                first(moment)
            if last:
                self._followed = self._catch_up(self._followed, [last, moment])
                moment.places = self._places(last.places)
            self._history.append(moment)
            return moment

    def forget(self) -> None:
        """Let nothing carry over to the next frame."""
        with self._lock:
            self._forget()

    def identify(self, moment: Moment, scene: Scene, frame: Frame) -> None:
        moment.depth = frame.depth
        scale = np.divide(moment.small.shape[1::-1] * 2, moment.size * 2)
        colours = [colours_of(moment.small, scale * item.bbox) for item in scene.objects]
        to_fixed = frame.depth.to_fixed if frame.depth else None
        with self._lock:
            self._identities.assign(
                scene.objects, colours, moment.places, moment.stamp_ns, to_fixed
            )
            if moment.epoch != self._epoch:
                self._identities.tracks.clear()
            self._twins = self._identities.twins()

    def follow(self, moment: Moment, scene: Scene) -> None:
        followed = start_following(scene.objects, moment.small, moment.size, moment.depth)
        # Most of the way without the lock, so that new frames are not held up.
        with self._lock:
            later = self._since(moment)
        followed = self._catch_up(followed, later)
        with self._lock:
            rest = self._since(later[-1]) if later else []
            if not rest:
                return
            self._followed = self._catch_up(followed, rest)
            self._source = scene, moment.stamp_ns
            self._history = deque(self._since(moment) or self._history, HISTORY)
            parsed = {item.id or 0: Place(item.bbox, False) for item in scene.objects}
            newest = rest[-1]
            known = newest.places | parsed if newest is moment else parsed | newest.places
            newest.places = self._places({n: Place(p.box, False) for n, p in known.items()})

    def current(self, moment: Moment, frame_age_ns: int = 0) -> Scene | None:
        """The latest parse, moved to the frame just seen. None if there is no recent one."""
        with self._lock:
            if self._source is None:
                return None
            source, parsed_ns = self._source
            age_ns = moment.stamp_ns - parsed_ns + frame_age_ns
            if age_ns > self._max_age_ns:
                return None
            moved = [item.moved(moment.small, moment.size) for item in self._followed]
            histories = {f.parsed.item.id or 0: (f.parsed, f.motion) for f in self._followed}
        scene = FollowedScene(**{key: getattr(source, key) for key in _CARRIED})
        scene.objects = [item for item, _ in moved]
        scene.histories = histories
        scene.stamp_ns = moment.stamp_ns
        scene.age_ms = age_ns / 1e6
        lost = [
            f"{item.name} #{item.id}: lost since it was parsed"
            for item in source.objects
            if item.id not in histories
        ]
        lost += [f"{name}: lost behind something else" for _, names in moved for name in names]
        if lost:
            scene.dropped = source.dropped + lost
            scene.status, scene.error = "truncated", source.error or "objects were lost from view"
        return scene

    def steady(self, scene: Scene, frame: Frame) -> None:
        with self._lock:
            self._identities.steady(scene.objects, frame.depth.to_fixed if frame.depth else None)

    def _forget(self) -> None:
        self._history.clear()
        self._identities.tracks.clear()
        self._followed, self._source = [], None
        self._epoch += 1

    def _catch_up(self, followed: list[Followed], moments: list[Moment]) -> list[Followed]:
        """From the first moment to the last, through as few of the others as flow needs."""
        steps = moments[:1]
        for moment, following in pairwise(moments[1:]):
            if (
                following.stamp_ns - steps[-1].stamp_ns > _CATCH_UP_NS
                or moment.stamp_ns == following.stamp_ns
            ):
                steps.append(moment)
        for before, after in pairwise(steps + moments[1:][-1:]):
            if after.stamp_ns - before.stamp_ns > _UNWATCHED_NS:
                followed = [f for f in followed if f.parsed.item.id not in self._twins]
            followed = advance(followed, before.small, after.small, after.size)
        return followed

    def _since(self, moment: Moment) -> list[Moment]:
        history = list(self._history)
        return history[history.index(moment) :] if moment in history else []

    def _places(self, before: dict[int, Place]) -> dict[int, Place]:
        """Ids that are not being followed move as the others do, which is the camera's doing."""
        items = [(f, f.parsed.item) for f in self._followed]
        now = {item.id or 0: Place(f.box(item.bbox), True) for f, item in items}
        shifts = [
            np.subtract(centre(place.box), centre(before[number].box))
            for number, place in now.items()
            if number in before and before[number].followed
        ]
        dx, dy = np.median(shifts, axis=0).tolist() if shifts else (0, 0)
        for number, ((x1, y1, x2, y2), _) in before.items():
            if number in self._identities.tracks:
                now.setdefault(number, Place((x1 + dx, y1 + dy, x2 + dx, y2 + dy), False))
        return now


_CARRIED = (
    "image_path",
    "width",
    "height",
    "model",
    "targets",
    "status",
    "error",
    "stats",
    "dropped",
)
