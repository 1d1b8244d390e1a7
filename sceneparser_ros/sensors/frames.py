"""A camera frame, wherever it came from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sceneparser_ros.parsers.base import Rgb

if TYPE_CHECKING:
    from sceneparser_ros.geometry.depth import DepthView


@dataclass(frozen=True, eq=False)
class Frame:
    rgb: Rgb | None  # None: it could not be read, and `error` says why
    stream: str = ""  # frames of one camera or recording share it
    image_path: str | None = None
    stamp_ns: int | None = None  # None for a still image
    error: str | None = None
    frame_id: str = ""  # the camera's optical frame
    depth: "DepthView | None" = None
    no_depth: str | None = None  # why a camera's frame has none
    repeated_ns: int = 0  # how long before this frame its stamp first arrived
    rotate: int | None = None  # degrees clockwise that make it upright, if tf shows that

    @property
    def time_ns(self) -> int:
        """When it was captured. A driver that stamps nothing gets a clock from its arrivals."""
        return self.stamp_ns or self.repeated_ns

    @property
    def age_ns(self) -> int:
        """How old it was when it arrived, as far as can be known."""
        return self.repeated_ns if self.stamp_ns else 0
