"""Binding each image to the depth, calibration and transforms of its own moment."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from sceneparser_ros.core.arrays import Floats, Size
from sceneparser_ros.core.camera import Camera
from sceneparser_ros.core.config import PipelineConfig
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.frame import Depth, Frame
from sceneparser_ros.core.reasons import No3DError, Reason, coded
from sceneparser_ros.sensors.camera_info import camera_from_info
from sceneparser_ros.sensors.messages import aligned_depth, decode_colour, frame_of, stamp_of
from sceneparser_ros.sensors.mounting import optical_frame, turn_by_gravity
from sceneparser_ros.sensors.stamps import REWIND_NS, StampWatch, predates_jump
from sceneparser_ros.sensors.tf_buffer import NotYetError, TfBuffer
from sceneparser_ros.sensors.tf_topics import is_static

Role = Literal["image", "depth", "camera_info", "depth_camera_info"]
_KEPT = 32  # images that may wait, and depth images that may be waited for
_TOGETHER = 0.005  # seconds within which no nearer depth need be awaited
_STOPPED = 1.0  # seconds
_STARTING = 2.0  # seconds after a camera's first image in which its tf may still be on its way


@dataclass
class Wiring:
    """What is known about a camera's topics."""

    image_topic: str = ""
    depth_topic: str = ""  # empty: nothing publishes depth
    depth_has_info: bool = False
    tf_topics: tuple[str, ...] = ()  # that have a publisher
    other_tf_topics: tuple[str, ...] = ()  # that were left out, as another robot's


class _Arrival(NamedTuple):
    message: Any
    stamp_ns: int
    now: float
    repeated: float  # seconds since its stamp first came

    def after(self, other: "_Arrival") -> float:
        """Seconds. Without stamps, only their arrival tells two moments apart."""
        by_stamp = (self.stamp_ns - other.stamp_ns) / 1e9
        if self.stamp_ns and other.stamp_ns:
            return by_stamp
        return max(by_stamp, self.now - other.now, key=abs)


class _Binding(NamedTuple):
    """What belongs to an image's moment."""

    depth: Any  # the message
    camera: Camera
    sensor: tuple[Camera, Floats] | None  # if not aligned: the depth camera, and its pose in ours
    frame_id: str
    to_output: Floats
    to_fixed: Floats | None


class Synchronizer:
    """One camera's messages in, frames out. `now` is seconds on any clock that follows arrival."""

    def __init__(self, stream: str, transforms: TfBuffer, config: PipelineConfig) -> None:
        self.wiring = Wiring()
        self.transforms = transforms
        self.image_stamps = StampWatch()
        self.depth_stamps = StampWatch()
        self._stream = stream
        self._config = config
        self._images: deque[_Arrival] = deque()
        self._depths: deque[_Arrival] = deque(maxlen=_KEPT)
        self._infos: dict[Role, Any] = {}

    def add(self, role: Role, message: Any, now: float, *, wanted: bool = True) -> None:
        """Of a message that is not `wanted`, only the stamp is noted."""
        if role not in ("image", "depth"):
            self._infos[role] = message
            return
        stamp = stamp_of(message)
        stamps = self.image_stamps if role == "image" else self.depth_stamps
        if stamps.stamp_ns and stamp < stamps.stamp_ns:  # time has started again
            if role == "image":
                self.time_jumped(stamps.stamp_ns, stamp)
            else:
                self._depths.clear()
        stamps.see(stamp, now)
        if wanted:
            queue = self._images if role == "image" else self._depths
            queue.append(_Arrival(message, stamp, now, stamps.repeated))

    def time_jumped(self, before_ns: int, after_ns: int) -> None:
        """Forget depth and tf from the old clock, whose stamps the new one may come to again."""
        if before_ns - after_ns < REWIND_NS:
            return  # forwards, or two messages out of order
        if self._depths and predates_jump(self._depths[-1].stamp_ns, before_ns, after_ns):
            self._depths.clear()
        self.transforms.time_jumped(before_ns, after_ns)

    def drop_images(self) -> None:
        self._images.clear()

    def ready(self, now: float) -> Iterator[Frame]:
        """In order, the images that have all they need, or have waited long enough for it."""
        while self._images:
            image = self._images.popleft()
            patient = now - image.now < self._config.max_wait and len(self._images) < _KEPT
            try:
                frame = self._frame(image, patient)
            except NotYetError:
                self._images.appendleft(image)
                return
            yield frame

    def stall(self, now: float) -> str | None:
        """Says so if the images repeat one stamp, or depth has stopped."""
        if self.image_stamps.stamp_ns and self.image_stamps.repeated > _STOPPED:
            return _frozen(self.image_stamps.repeated)
        silence = self.depth_stamps.since_news(now)
        # Measured against the images, so that a slow camera is not a stopped one.
        behind = silence - self.image_stamps.since_news(now)
        if self.depth_stamps.stamp_ns is not None and behind > _STOPPED:
            return _depth_stopped(silence)
        return None

    def rotation(self, image: Any) -> int | None:
        """Degrees clockwise that make an image upright, if tf knows which way is up."""
        try:
            optical = self._optical(image, "camera_info")
        except InputError:
            return None
        world = self._fixed_frame(optical) or self._config.target_frame.lstrip("/")
        return turn_by_gravity(self.transforms, optical, world, stamp_of(image))

    def _frame(self, image: _Arrival, patient: bool) -> Frame:
        if patient and self._tf_is_coming(image):
            raise NotYetError("no_transform", "tf is on its way")
        binding = no_depth = None
        try:
            binding = self._bind(image, patient)
        except No3DError as error:
            if patient and isinstance(error, NotYetError):
                raise
            no_depth = error.reason
        frame = Frame(
            None,
            self._stream,
            stamp_ns=image.stamp_ns,
            frame_id=image.message.header.frame_id,
            repeated_ns=round(image.repeated * 1e9),
        )
        if frame.age_ns > self._config.max_age * 1e9:
            return replace(frame, error=_frozen(image.repeated))
        try:
            rgb = decode_colour(image.message)
        except InputError as error:
            return replace(frame, error=str(error))
        frame = replace(frame, rgb=rgb, no_depth=no_depth, rotate=self.rotation(image.message))
        return self._with_depth(frame, binding, (rgb.shape[1], len(rgb))) if binding else frame

    def _with_depth(self, frame: Frame, binding: _Binding, size: Size) -> Frame:
        try:
            camera = binding.camera.resized(size)
        except InputError as error:
            return replace(frame, no_depth=Reason("bad_calibration", str(error)))
        scale = self._config.depth_scale
        read = partial(aligned_depth, binding.depth, scale, camera, binding.sensor)
        depth = Depth(read, camera, binding.frame_id, binding.to_output, binding.to_fixed)
        return replace(frame, depth=depth)

    def _tf_is_coming(self, image: _Arrival) -> bool:
        """Half a tree can hide that a frame is not optical, or that a camera is turned."""
        starting = image.now - self.image_stamps.first_heard < _STARTING
        return starting and not set(map(is_static, self.wiring.tf_topics)) <= self.transforms.kinds

    def _bind(self, image: _Arrival, patient: bool) -> _Binding:
        stamp = image.stamp_ns
        depth = self._nearest_depth(image, patient)
        camera = self._camera("camera_info", self.wiring.image_topic)
        if not frame_of(image.message):
            raise No3DError("no_transform", "the image has no frame_id")
        frame = self._optical(image.message, "camera_info")
        output = self._config.target_frame.lstrip("/") or frame
        sensor = self._sensor(depth, image.message, camera, frame)
        to_output = self._lookup(output, frame, stamp)
        to_fixed = None
        if fixed := self._fixed_frame(frame):
            try:
                to_fixed = self.transforms.lookup(fixed, output, stamp)
            except InputError as error:  # only identities want it, and they manage without
                if patient and isinstance(error, NotYetError):
                    raise
        return _Binding(depth, camera, sensor, output, to_output, to_fixed)

    def _nearest_depth(self, image: _Arrival, patient: bool) -> Any:
        if not self._depths:
            if not self.wiring.depth_topic:
                raise No3DError("no_depth", "there is no depth topic")
            raise NotYetError("no_depth", f"no depth has arrived on {self.wiring.depth_topic}")
        newest = self._depths[-1]
        # Until a later one has come, a nearer one may.
        if patient and self.wiring.depth_topic and image.after(newest) > _TOGETHER:
            raise NotYetError("depth_out_of_sync", "a nearer depth may be on its way")
        nearest = min(self._depths, key=lambda d: (abs(image.after(d)), abs(image.now - d.now)))
        skew = abs(image.after(nearest))
        if skew <= self._config.max_depth_skew:
            return nearest.message
        silence = image.now - newest.now + (newest.repeated if newest.stamp_ns else 0)
        if silence > _STOPPED:
            raise No3DError("depth_stopped", _depth_stopped(silence))
        raise No3DError(
            "depth_out_of_sync",
            f"the nearest depth is {skew:.3f} s from the image; see max_depth_skew",
        )

    def _camera(self, role: Role, topic: str) -> Camera:
        if role not in self._infos:
            raise NotYetError("bad_calibration", f"no {role} has arrived for {topic}")
        chosen = self._config.rectified
        rectified = "_rect" in topic if chosen == "auto" else chosen == "always"
        with coded("bad_calibration"):
            return camera_from_info(self._infos[role], rectified=rectified)

    def _optical(self, message: Any, role: Role) -> str:
        calibrated = frame_of(self._infos[role]) if role in self._infos else ""
        return optical_frame(self.transforms, frame_of(message), calibrated, stamp_of(message))

    def _fixed_frame(self, frame: str) -> str | None:
        return self._config.fixed_frame.lstrip("/") or self.transforms.fixed_frame(frame)

    def _sensor(
        self, depth: Any, image: Any, camera: Camera, frame: str
    ) -> tuple[Camera, Floats] | None:
        """The depth camera and its pose, unless its pixels are aligned with the image's."""
        described = "depth_camera_info" in self._infos
        if not described and frame_of(depth) in (frame_of(image), frame):
            own = frame
        else:
            own = self._optical(depth, "depth_camera_info")
        if own == frame and not (described or self.wiring.depth_has_info):
            return None
        sensor = self._camera("depth_camera_info", self.wiring.depth_topic)
        if own != frame:
            return sensor, self._lookup(frame, own, stamp_of(image))
        if sensor.sees_as(camera):
            return None
        if not frame_of(self._infos["depth_camera_info"]):
            raise No3DError(
                "bad_calibration", "depth has another view than the image, and no frame of its own"
            )
        return sensor, np.eye(4)

    def _lookup(self, target: str, source: str, stamp: int) -> Floats:
        try:
            return self.transforms.lookup(target, source, stamp)
        except InputError as error:
            reason = str(error)
        if others := ", ".join(self.wiring.other_tf_topics):
            reason += f"; {others} may be another robot's, and tf_namespace chooses"
        raise NotYetError("no_transform", reason)  # it may be on its way


def _depth_stopped(seconds: float) -> str:
    return f"depth has stopped: none has been new for {seconds:.1f} s"


def _frozen(seconds: float) -> str:
    return f"the camera is frozen: it has repeated one stamp for {seconds:.1f} s"
