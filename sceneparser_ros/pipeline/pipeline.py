"""The stages that a frame goes through, live and offline alike.

    synchronise -> parse -> filter -> lift -> track -> publish

A source in `sensors` makes the frame, and the caller publishes the scene. The rest is here.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from threading import Event
from typing import TYPE_CHECKING

from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.parsers.base import Parser, Request
from sceneparser_ros.parsers.image_quality import why_blind
from sceneparser_ros.pipeline.filters import IgnoreMask, drop

if TYPE_CHECKING:
    from sceneparser_ros.tracking.tracker import Tracker

Stage = Callable[[Frame, Scene], None]  # changes the scene in place
_MOST_STREAMS = 32  # whose trackers are kept


class Pipeline:
    """3D and tracking are imported when first needed, so that still images never load SciPy.

    `rotate` is this camera's own turn, in place of the parser's setting and of gravity. `ids`
    numbers the objects, as `Tracker` takes it.
    """

    def __init__(
        self,
        parser: Parser,
        config: PipelineConfig | None = None,
        *,
        rotate: int | None = None,
        ids: Iterator[int] | None = None,
    ) -> None:
        self.parser = parser
        self.config = config or PipelineConfig()
        self.rotate = parser.rotate if rotate is None else rotate
        # Every 2D scene goes through these in order, whether it was parsed or predicted.
        self.stages: list[Stage] = [self.filter, self.lift, self.track]
        self._ids = ids
        self._ignored = IgnoreMask(self.config.ignore_mask) if self.config.ignore_mask else None
        self._trackers: OrderedDict[str, Tracker] = OrderedDict()

    def process(self, frames: Sequence[Frame], targets: Sequence[str]) -> list[Scene]:
        """Every frame through every stage, in order. `live` does the same on two threads."""
        scenes = self.parse(frames, targets)
        for frame, scene in zip(frames, scenes, strict=True):
            self.finish_in_order(frame, scene)
        return scenes

    def finish_in_order(self, frame: Frame, scene: Scene) -> None:
        """For the 2D scene of a stream's next frame, or of a still image."""
        if frame.stamp_ns is None:
            self.run_stages(frame, scene)
            return
        tracker = self.tracker(frame.stream)
        tracker.observe(frame)
        self.run_stages(frame, scene)
        tracker.follow(frame, scene)

    def run_stages(self, frame: Frame, scene: Scene) -> None:
        if scene.status != "failed":
            for stage in self.stages:
                stage(frame, scene)

    def parse(
        self, frames: Sequence[Frame], targets: Sequence[str], cancel: Event | None = None
    ) -> list[Scene]:
        """Each frame's 2D scene, from the model. One that is unusable fails."""
        work = [self._request(frame, targets) for frame in frames]
        requests = [item for item in work if isinstance(item, Request)]
        parsed = iter(self.parser.parse_batch(requests, cancel))
        scenes = [next(parsed) if isinstance(item, Request) else item for item in work]
        for frame, scene in zip(frames, scenes, strict=True):
            scene.image_path = frame.image_path
            scene.stamp_ns = frame.stamp_ns
            if frame.age_ns:
                scene.age_ms = frame.age_ns / 1e6 + scene.stats.latency_ms
        return scenes

    def predict(self, frame: Frame, targets: Sequence[str]) -> Scene:
        """A frame's 2D scene without the model: the last parse, moved by optical flow."""
        fault = frame.error if frame.rgb is None else why_blind(frame.rgb)
        scene = None if fault else self.tracker(frame.stream).predict(frame)
        return scene or self.failure(frame, fault or "no recent parse", targets)

    def filter(self, frame: Frame, scene: Scene) -> None:
        """Drop what scores too low, or lies on the robot itself."""
        drop(scene, self.config.min_score, self._ignored)

    def lift(self, frame: Frame, scene: Scene) -> None:
        """Add 3D from the frame's depth, or say why there is none."""
        if frame.no_depth:
            scene.withhold_3d(frame.no_depth)
        if frame.depth:
            from sceneparser_ros.geometry.lifting import lift

            ignored = self._ignored.mask if self._ignored else None
            lift(scene, frame.depth, ignored, getattr(scene, "histories", None))

    def track(self, frame: Frame, scene: Scene) -> None:
        """Give each object its id, if the frame is one of a stream's."""
        if tracker := self._trackers.get(frame.stream):
            tracker.identify(frame, scene)

    def tracker(self, stream: str) -> "Tracker":
        if stream not in self._trackers:
            from sceneparser_ros.tracking.tracker import Tracker

            self._trackers[stream] = Tracker(self.config.max_age, self._ids)
        self._trackers.move_to_end(stream)
        if len(self._trackers) > _MOST_STREAMS:
            self._trackers.popitem(last=False)
        return self._trackers[stream]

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
