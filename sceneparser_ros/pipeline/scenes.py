"""From frames to finished scenes."""

from collections.abc import Iterator, Sequence
from threading import Event
from typing import TYPE_CHECKING

from sceneparser_ros.errors import InputError
from sceneparser_ros.hierarchy import Scene
from sceneparser_ros.parsers.base import Parser, Request
from sceneparser_ros.parsers.image_quality import why_blind
from sceneparser_ros.pipeline.filters import IgnoreMask, drop
from sceneparser_ros.pipeline.options import Options
from sceneparser_ros.sensors.frames import Frame

if TYPE_CHECKING:
    from sceneparser_ros.pipeline.tracking import Tracker


class Pipeline:
    """3D and tracking are imported when first needed, so that still images never load SciPy.

    `rotate` is this camera's own turn, in place of the parser's setting and of tf. `ids` numbers
    a recording's objects, as `Tracker` takes it.
    """

    def __init__(
        self,
        parser: Parser,
        options: Options | None = None,
        *,
        rotate: int | None = None,
        ids: Iterator[int] | None = None,
    ) -> None:
        self.parser, self.options = parser, options or Options()
        self.rotate = parser.rotate if rotate is None else rotate
        self._ids = ids
        self._ignored = IgnoreMask(self.options.ignore_mask) if self.options.ignore_mask else None
        self._recording: tuple[str, Tracker] | None = None

    def process(self, frames: Sequence[Frame], targets: Sequence[str]) -> list[Scene]:
        """Parse files and recordings, in order. A recording's objects get ids."""
        scenes = self.parse(frames, targets)
        for frame, scene in zip(frames, scenes, strict=True):
            if frame.stamp_ns is not None and frame.rgb is not None:
                tracker = self._tracker(frame.stream)
                moment = tracker.see(frame.rgb, frame.time_ns)
                if scene.status != "failed":
                    tracker.identify(moment, scene, frame)
                    tracker.follow(moment, scene)
        return scenes

    def parse(
        self, frames: Sequence[Frame], targets: Sequence[str], cancel: Event | None = None
    ) -> list[Scene]:
        """Each frame by itself: parsed, filtered and lifted. One that is unusable fails."""
        work = [self._request(frame, targets) for frame in frames]
        parsed = iter(self.parser.parse_batch([w for w in work if isinstance(w, Request)], cancel))
        scenes = [next(parsed) if isinstance(item, Request) else item for item in work]
        for frame, scene in zip(frames, scenes, strict=True):
            scene.image_path, scene.stamp_ns = frame.image_path, frame.stamp_ns
            if frame.age_ns:
                scene.age_ms = frame.age_ns / 1e6 + scene.stats.latency_ms
            if scene.status != "failed":
                self.finish(scene, frame)
        return scenes

    def finish(self, scene: Scene, frame: Frame) -> None:
        """Filter a 2D scene, and add 3D from the frame's depth."""
        drop(scene, self.options.min_score, self._ignored)
        scene.no_3d = frame.no_depth
        if frame.depth:
            from sceneparser_ros.geometry.lifting import lift

            ignored = self._ignored.mask if self._ignored else None
            lift(scene, frame.depth, ignored, getattr(scene, "histories", None))

    def failure(self, frame: Frame, error: str, targets: Sequence[str]) -> Scene:
        scene = Scene(model=self.parser.name, targets=list(targets), status="failed", error=error)
        scene.stamp_ns = frame.stamp_ns
        if frame.rgb is not None:
            scene.height, scene.width = frame.rgb.shape[:2]
        return scene

    def _request(self, frame: Frame, targets: Sequence[str]) -> Request | Scene:
        if frame.rgb is None:
            return self.failure(frame, str(frame.error), targets)
        # Painting the mask over gives even a blurred image sharp edges, so it is judged before.
        if self._ignored and (fault := why_blind(frame.rgb)):
            return self.failure(frame, fault, targets)
        rotate = frame.rotate if self.rotate is None else self.rotate
        try:
            rgb = self._ignored.hide(frame.rgb) if self._ignored else frame.rgb
            return Request(rgb, targets, frame.stream, rotate)
        except InputError as error:
            return self.failure(frame, str(error), targets)

    def _tracker(self, stream: str) -> "Tracker":
        if self._recording is None or self._recording[0] != stream:
            from sceneparser_ros.pipeline.tracking import Tracker

            self._recording = stream, Tracker(self.options.max_age, self._ids)
        return self._recording[1]
