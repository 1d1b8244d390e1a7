"""Why something is missing from a result: a code for programs, and a text for people."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from sceneparser_ros.core.errors import InputError

# docs/codes.md explains each. A released code keeps its meaning.
Code = Literal[
    # A frame has no 3D.
    "no_depth",
    "depth_out_of_sync",
    "depth_stopped",
    "bad_depth",
    "depth_units",
    "bad_calibration",
    "not_optical",
    "no_transform",
    # An affordance has none.
    "no_depth_on_object",
    "no_depth_on_part",
    "see_through",
    "point_outside_part",
    "not_confirmed",
    "covered",  # also a reason for dropping it
    # A node was dropped.
    "low_score",
    "ignore_mask",
    "not_verified",
    "lost",
]


class Reason(NamedTuple):
    code: Code
    text: str


class No3DError(InputError):
    """A frame cannot be given 3D."""

    def __init__(self, code: Code, text: str) -> None:
        super().__init__(text)
        self.reason = Reason(code, text)


@contextmanager
def coded(code: Code, prefix: str = "") -> Iterator[None]:
    """Turn an `InputError` that has no code yet into a `No3DError`."""
    try:
        yield
    except No3DError:
        raise
    except InputError as error:
        raise No3DError(code, f"{prefix}{error}") from None
