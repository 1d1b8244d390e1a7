"""The kinds of object on the tabletop, as polygons in a unit frame."""

import math
from collections.abc import Callable
from typing import NamedTuple

Polygon = list[tuple[float, float]]
Uniform = Callable[[float, float], float]


class Shape(NamedTuple):
    part: str | None  # None: drawn, but not labelled as a part
    polygon: Polygon
    actions: tuple[str, ...] = ()


def _rectangle(x1: float, y1: float, x2: float, y2: float) -> Polygon:
    return [(x1, y1), (x2, y1), (x2, y2), (x1, y2)]


def _disc(x: float, radius: float, corners: int = 20) -> Polygon:
    angles = (math.tau * corner / corners for corner in range(corners))
    return [(x + radius * math.cos(angle), radius * math.sin(angle)) for angle in angles]


def _mug(u: Uniform) -> list[Shape]:
    side = u(0.22, 0.32)
    top = u(0.3, 0.45)
    reach = side + u(0.2, 0.28)
    grip = u(0.55, 0.7) * top
    hole = _rectangle(side, 0.09 - grip, reach - 0.09, grip - 0.09)[::-1]
    rim = _rectangle(-side - 0.02, -top - 0.06, side + 0.02, 0.1 - top)
    return [
        Shape("body", _rectangle(-side, -top, side, top), ("hold",)),
        Shape("handle", _rectangle(side, -grip, reach, grip) + hole, ("grasp",)),
        Shape("rim", rim, ("drink", "pour")),
    ]


def _bottle(u: Uniform) -> list[Shape]:
    side = u(0.15, 0.24)
    shoulder = u(-0.15, 0.05)
    cap = u(0.08, 0.11)
    right = [(side, 0.5), (side, shoulder), (cap * 0.7, -0.3)]
    return [
        Shape("body", right + [(-x, y) for x, y in reversed(right)], ("grasp",)),
        Shape("cap", _rectangle(-cap, -u(0.46, 0.56), cap, -0.3), ("open", "twist")),
    ]


def _hammer(u: Uniform) -> list[Shape]:
    head = u(0.22, 0.32)
    shaft = u(0.06, 0.08)
    return [
        Shape("handle", _rectangle(-shaft, -0.28, shaft, u(0.4, 0.55)), ("grasp",)),
        Shape("head", _rectangle(-head, -u(0.46, 0.55), head, -0.28), ("hit",)),
    ]


def _knife(u: Uniform) -> list[Shape]:
    joint = u(-0.15, 0.05)
    half = u(0.06, 0.08)
    blade = [(joint, -half), (0.6, -half), (0.35, half + 0.09), (joint, half + 0.09)]
    return [
        Shape("handle", _rectangle(-0.55, -half, joint, half), ("grasp",)),
        Shape("blade", blade, ("cut",)),
    ]


def _frying_pan(u: Uniform) -> list[Shape]:
    radius = u(0.26, 0.34)
    half = u(0.06, 0.08)
    return [
        Shape("bowl", _disc(-0.2, radius)),
        Shape("handle", _rectangle(radius - 0.21, -half, u(0.5, 0.62), half), ("grasp", "lift")),
    ]


def _drawer(u: Uniform) -> list[Shape]:
    side = u(0.42, 0.55)
    top = u(0.22, 0.34)
    x = u(-0.15, 0.15)
    y = u(-0.08, 0.08)
    return [
        Shape("front panel", _rectangle(-side, -top, side, top)),
        Shape("handle", _rectangle(x - 0.17, y - 0.07, x + 0.17, y + 0.07), ("pull",)),
    ]


def _desk_lamp(u: Uniform) -> list[Shape]:
    side = u(0.24, 0.34)
    return [
        Shape(None, _rectangle(-0.03, -0.2, 0.03, 0.35)),
        Shape("shade", [(-side, -0.12), (side, -0.12), (side / 2, -0.5), (-side / 2, -0.5)]),
        Shape("base", _rectangle(-u(0.2, 0.28), 0.33, u(0.2, 0.28), 0.5), ("lift",)),
    ]


def _ball(u: Uniform) -> list[Shape]:
    return [Shape(None, _disc(0, u(0.2, 0.34)))]


def _teapot(u: Uniform) -> list[Shape]:
    radius = u(0.26, 0.32)
    reach = u(0.5, 0.58)
    lid = u(0.1, 0.15)
    spout = [(0.04 - radius, 0.14), (0.04 - radius, -0.04), (-reach, -0.26), (-reach, -0.14)]
    hole = _rectangle(radius - 0.02, -0.08, reach - 0.08, 0.08)[::-1]
    return [
        Shape("body", _disc(0, radius)),
        Shape("spout", spout, ("pour",)),
        Shape("handle", _rectangle(radius - 0.02, -0.16, reach, 0.16) + hole, ("grasp",)),
        Shape("lid", _rectangle(-lid, -radius - 0.12, lid, 0.04 - radius), ("lift",)),
    ]


# Shapes are in drawing order. The ranges are those that the checkpoint was trained on.
KINDS: dict[str, Callable[[Uniform], list[Shape]]] = {
    "mug": _mug,
    "bottle": _bottle,
    "hammer": _hammer,
    "knife": _knife,
    "frying pan": _frying_pan,
    "drawer": _drawer,
    "desk lamp": _desk_lamp,
    "ball": _ball,
}
UNSEEN = {"teapot": _teapot}  # not in the checkpoint, so that training has something to teach it
LYING = {"hammer", "knife", "frying pan"}  # at any angle; the others stand nearly upright
