"""Tabletop scenes that move, as frames and as a bag."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from sceneparser_eval.standin.tabletop import HEIGHT, WIDTH, Tabletop, tabletops
from sceneparser_ros.core.boxes import centre, contains, intersection
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.signals import uninterrupted
from sceneparser_ros.pipeline.messages import header_message
from sceneparser_ros.sensors.bag_types import bag_writer, make

RATE = 30
_MIDDLE = np.array([WIDTH, HEIGHT]) / 2


def _swing(frame: int, seconds: float) -> float:
    return math.sin(math.tau * frame / (RATE * seconds))


def _seen_through(scene: Tabletop, scale: float, degrees: float) -> Tabletop:
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    turn = scale * np.array([[cos, sin], [-sin, cos]])
    return replace(
        scene,
        items=[
            replace(i, outlines=[(o - _MIDDLE) @ turn + _MIDDLE for o in i.outlines])
            for i in scene.items
        ],
    )


def _one_moves(scene: Tabletop, frame: int) -> Tabletop:
    first = scene.items[0].moved(90 * _swing(frame, 4), 30 * _swing(frame, 3))
    return replace(scene, items=[first, *scene.items[1:]])


def _twins(scene: Tabletop, frame: int) -> Tabletop:
    mugs = [item for item in scene.items if item.name == "mug"][:1]
    middle = [mug.moved(*(_MIDDLE - centre(mug.box))) for mug in mugs]
    twins = [m.moved(side * (m.box[2] - m.box[0] + 12) / 2, 0) for m in middle for side in (-1, 1)]
    return replace(scene, items=twins).swayed(frame)


MOTIONS: dict[str, Callable[[Tabletop, int], Tabletop]] = {
    "sway": Tabletop.swayed,
    # To twice the size in three seconds, and back.
    "approach": lambda scene, frame: _seen_through(scene, 2 ** (_swing(frame - 45, 6) / 2), 0),
    "roll": lambda scene, frame: _seen_through(scene, 1, 15 * _swing(frame, 4)),
    "mover": _one_moves,
    "twins": _twins,
}


def _stays_clear(scene: Tabletop) -> bool:
    boxes = [item.box for item in scene.items]
    seen = all(contains((0, 0, WIDTH, HEIGHT), corner) for b in boxes for corner in (b[:2], b[2:]))
    return seen and not any(intersection(a, b) for i, a in enumerate(boxes) for b in boxes[:i])


def moving(motion: str, frames: int, seed: int) -> Iterator[Tabletop]:
    """The first scene of two or more things that stay in view and apart throughout."""
    move = MOTIONS[motion]
    for scene in tabletops(seed, room_to_sway=True):
        trial = (move(scene, frame) for frame in range(0, 360, 6))
        if len(move(scene, 0).items) >= 2 and all(map(_stays_clear, trial)):
            yield from (move(scene, frame) for frame in range(frames))
            return


def write_moving(out: Path, motion: str, frames: int, seed: int) -> None:
    """Write the bag `out`, and in it `annotations.jsonl` with a line for each frame."""
    # The lines are written in place, so that they match the bag even if it is interrupted.
    with bag_writer(out) as write, (out / "annotations.jsonl").open("wb") as labels:
        for number, scene in enumerate(moving(motion, frames, seed)):
            stamp = 10**9 + number * 10**9 // RATE
            header = header_message(make, Frame(None, stamp_ns=stamp, frame_id="camera"))
            shape = {"height": HEIGHT, "width": WIDTH, "step": 3 * WIDTH, "encoding": "rgb8"}
            image = make("sensor_msgs/Image", header=header, data=scene.draw().ravel(), **shape)
            label = msgspec.structs.replace(scene.annotation(), stamp_ns=stamp)
            with uninterrupted():
                write("/image", stamp, image)
                labels.write(msgspec.json.encode(label) + b"\n")
