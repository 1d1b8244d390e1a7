"""Cameras in real time: every frame is followed, and the newest is parsed. The node is a shell."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Protocol

from sceneparser_ros.core.errors import CancelledError, describe
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.geometry import lifting  # noqa: F401  (now, and not during the first frame)
from sceneparser_ros.pipeline.health import Health
from sceneparser_ros.pipeline.latest_queue import LatestQueue
from sceneparser_ros.pipeline.pipeline import Pipeline
from sceneparser_ros.sensors.messages import stamp_of
from sceneparser_ros.sensors.stamps import REWIND_NS, predates_jump
from sceneparser_ros.sensors.synchronizer import Role, Synchronizer
from sceneparser_ros.sensors.tf_buffer import TfBuffer

log = logging.getLogger(__name__)

_JUMPED = "time jumped, so the frame that was being parsed is dropped"


class Listener(Protocol):
    def parsed(self, frame: Frame, scene: Scene) -> None:
        """Called on the parser's thread."""

    def tracked(self, frame: Frame, scene: Callable[[], Scene]) -> None:
        """Called for every frame. The scene is made only if it is asked for."""


@dataclass(eq=False)
class Job:
    """A frame to parse. `done` gets its scene, unless the job is cancelled."""

    targets: Sequence[str]
    done: Callable[[Frame, Scene], None] | None = None
    frame: Frame | None = None
    from_camera: bool = True  # and not an image that came with a request
    after_ns: int = 0  # without a frame: take the first one captured from then on
    cancel: Event = field(default_factory=Event)


class LiveCamera:
    def __init__(self, name: str, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.health = Health()
        self.synchronizer = Synchronizer(name, TfBuffer(), pipeline.config)
        self.tracker = pipeline.tracker(name)
        self.tracker.forget()  # whatever an earlier activation left
        self.waiting: list[Job] = []


class Live:
    """Call it from one thread. The cameras' pipelines share one parser."""

    def __init__(self, pipelines: Mapping[str, Pipeline], listener: Listener) -> None:
        self.cameras = {name: LiveCamera(name, pipeline) for name, pipeline in pipelines.items()}
        self.targets: Sequence[str] = ()
        self.on_demand = False
        self._listener = listener
        self.worker = LatestQueue(self._parse)

    def receive(self, name: str, role: Role, message: Any) -> None:
        camera = self.cameras[name]
        now = time.monotonic()
        wanted = True
        if role == "image":
            camera.health.saw_image()
            stamp = stamp_of(message)
            stamps = camera.synchronizer.image_stamps
            if stamps.jumps(stamp, now):
                self._start_again(name, stamps.stamp_ns or 0, stamp)
            wanted = not self.on_demand or any(_wants(job, stamp) for job in camera.waiting)
        camera.synchronizer.add(role, message, now, wanted=wanted)
        self.poll()

    def clock_jumped(self, before_ns: int, after_ns: int) -> None:
        """The node's clock has. A camera whose stamps have jumped already is left alone."""
        for name, camera in self.cameras.items():
            for job in camera.waiting:
                job.after_ns = min(job.after_ns, after_ns)
            stamp = camera.synchronizer.image_stamps.stamp_ns
            if stamp == 0 or (stamp and predates_jump(stamp, before_ns, after_ns)):
                self._start_again(name, before_ns, after_ns)
                camera.synchronizer.time_jumped(before_ns, after_ns)

    def poll(self) -> None:
        """Take in the frames that are complete, or have waited long enough to be."""
        for name, camera in self.cameras.items():
            camera.waiting = [job for job in camera.waiting if not job.cancel.is_set()]
            try:
                for frame in camera.synchronizer.ready(time.monotonic()):
                    self._take(camera, frame)
            except Exception as error:  # one bad frame must not end a robot's perception
                _warn(camera, name, f"a frame was skipped: {error!r}")

    def request(self, name: str, job: Job) -> None:
        if job.frame:
            job.from_camera = False
            self.worker.offer(job, job)
        else:
            self.cameras[name].waiting.append(job)

    def stop(self, timeout: float | None = None) -> None:
        for job in self.worker.stop():
            job.cancel.set()
        self.worker.join(timeout)

    def _start_again(self, name: str, before_ns: int, after_ns: int) -> None:
        """Drop all that was begun before a camera's time jumped."""
        camera = self.cameras[name]
        camera.synchronizer.drop_images()
        camera.tracker.forget()
        # Two frames that come out of order are no reason to lose the parse of an earlier one.
        out_of_order = 0 < before_ns - after_ns < REWIND_NS
        for job in self.worker.unfinished():
            if not (job.frame and job.from_camera and job.frame.stream == name):
                continue
            if out_of_order and job.frame.time_ns <= after_ns:
                continue
            if job.done:
                job.done(job.frame, camera.pipeline.failure(job.frame, _JUMPED, job.targets))
            job.cancel.set()
            _warn(camera, name, _JUMPED)

    def _take(self, camera: LiveCamera, frame: Frame) -> None:
        # The parse is queued first, so that it does not wait for optical flow. The lock keeps its
        # later stages from running before the tracker has seen the frame.
        with camera.tracker.lock:
            self._queue(camera, frame)
            camera.tracker.observe(frame)
        if not self.on_demand:
            self._listener.tracked(frame, lambda: self._predicted(camera, frame))

    def _queue(self, camera: LiveCamera, frame: Frame) -> None:
        for job in [job for job in camera.waiting if _wants(job, frame.stamp_ns or 0)]:
            camera.waiting.remove(job)
            job.frame = frame
            self.worker.offer(job, job)
        if not self.on_demand:
            camera.health.dropped += self.worker.offer(frame.stream, Job((), frame=frame))

    def _predicted(self, camera: LiveCamera, frame: Frame) -> Scene:
        scene = camera.pipeline.predict(frame, self.targets)
        camera.pipeline.run_stages(frame, scene)
        return scene

    def _parse(self, job: Job) -> None:
        """On the worker's thread."""
        frame = job.frame
        if frame is None or job.cancel.is_set():
            return
        camera = self.cameras[frame.stream]
        if not job.done:
            job.targets = self.targets  # as they are by now
        try:
            [scene] = camera.pipeline.parse([frame], job.targets, job.cancel)
            camera.pipeline.run_stages(frame, scene)
        except CancelledError:
            return
        except Exception as error:
            scene = camera.pipeline.failure(frame, describe(error), job.targets)
        if job.cancel.is_set():
            return
        try:
            self._publish(camera, job, frame, scene)
        except Exception as error:
            _warn(camera, frame.stream, f"could not publish a scene: {error!r}")

    def _publish(self, camera: LiveCamera, job: Job, frame: Frame, scene: Scene) -> None:
        if job.from_camera:  # an image that came with a request says nothing about the camera
            camera.health.saw_scene(scene)
        if job.done:
            job.done(frame, scene)
        # A request for other targets, or about another image, does not replace the camera's scene.
        if job.done and not (job.from_camera and (self.on_demand or job.targets == self.targets)):
            return
        self._listener.parsed(frame, scene)
        camera.tracker.follow(frame, scene)  # after publishing, since catching up takes time
        if scene.error:
            _warn(camera, frame.stream, scene.error)
        elif scene.no_3d and camera.synchronizer.wiring.depth_topic:
            _warn(camera, frame.stream, f"no 3D: {scene.no_3d}")


def _wants(job: Job, stamp_ns: int) -> bool:
    return stamp_ns >= job.after_ns or not stamp_ns  # some drivers stamp nothing


def _warn(camera: LiveCamera, name: str, fault: str) -> None:
    if camera.health.is_news(fault):
        log.warning("%s", f"{name}: {fault}" if name else fault)
