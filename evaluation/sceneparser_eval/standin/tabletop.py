"""Flat 640x480 drawings of objects on a table, with exact labels."""

import math
import os
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from sceneparser_eval.datasets.annotations import (
    AffordanceLabel,
    Annotation,
    ObjectLabel,
    PartLabel,
)
from sceneparser_eval.standin.shapes import KINDS, LYING, UNSEEN, Shape
from sceneparser_ros.core.arrays import Rgb, Size
from sceneparser_ros.core.boxes import centre, intersection
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import finished
from sceneparser_ros.core.hierarchy import Box

WIDTH = 640
HEIGHT = 480
MAX_ITEMS = 5
MAX_OF_A_KIND = 2
SWAY = 40  # pixels either way, about 4 a frame
Colour = tuple[float, ...]
Corners = NDArray[np.float64]  # [corners, 2]


def _bounds(corners: Corners) -> Box:
    x1, y1 = corners.min(0).round(1).tolist()
    x2, y2 = corners.max(0).round(1).tolist()
    return x1, y1, x2, y2


@dataclass(frozen=True)
class Item:
    name: str
    shapes: list[Shape]
    outlines: list[Corners]  # each shape's polygon, in pixels
    colours: list[Colour]

    @property
    def box(self) -> Box:
        return _bounds(np.concatenate(self.outlines))

    def moved(self, dx: float, dy: float) -> "Item":
        return replace(self, outlines=[outline + np.array([dx, dy]) for outline in self.outlines])

    def label(self) -> ObjectLabel:
        parts = []
        for shape, box in zip(self.shapes, map(_bounds, self.outlines), strict=True):
            if shape.part:
                actions = [AffordanceLabel(a, box, [centre(box)]) for a in shape.actions]
                parts.append(PartLabel(shape.part, box, actions))
        return ObjectLabel(self.name, self.box, parts)


@dataclass(frozen=True)
class Tabletop:
    background: Colour
    items: list[Item]
    size: Size = (WIDTH, HEIGHT)

    def enlarged(self, size: Size) -> "Tabletop":
        scale = np.divide(size, self.size)
        items = [
            replace(i, outlines=[outline * scale for outline in i.outlines]) for i in self.items
        ]
        return replace(self, items=items, size=size)

    def swayed(self, frame: int) -> "Tabletop":
        dx = SWAY * math.sin(frame / 10)
        dy = SWAY * math.sin(frame / 17)
        return replace(self, items=[item.moved(dx, dy) for item in self.items])

    def draw(self) -> Rgb:
        image = np.empty((*self.size[::-1], 3), np.uint8)
        cv2.rectangle(image, (0, 0), self.size, self.background, cv2.FILLED)
        for item in self.items:
            for outline, colour in zip(item.outlines, item.colours, strict=True):
                sixteenths = np.round((outline - 0.5) * 16).astype(np.int32)
                cv2.fillPoly(image, [sixteenths], colour, cv2.LINE_AA, shift=4)
        return image

    def annotation(self, image_path: str = "") -> Annotation:
        return Annotation(image_path, [item.label() for item in self.items])


def _contrasting(rng: random.Random, others: list[Colour]) -> Colour:
    while True:
        colour = tuple(rng.uniform(0, 255) for _ in range(3))
        if np.abs(np.subtract(others, colour)).sum(axis=1).min() > 130:
            return colour


def _random_item(rng: random.Random, name: str, background: Colour) -> Item:
    """An item around the origin."""
    tilt = math.pi if name in LYING else 0.15
    angle = rng.uniform(-tilt, tilt)
    scale = rng.uniform(115, 190)
    mirror = rng.choice([-1, 1])
    cos = scale * math.cos(angle)
    sin = scale * math.sin(angle)
    pose = np.array([[mirror * cos, mirror * sin], [-sin, cos]])
    shapes = (KINDS | UNSEEN)[name](rng.uniform)
    colours = [_contrasting(rng, [background])]
    colours += [_contrasting(rng, [background, colours[0]]) for _ in shapes[1:]]
    return Item(name, shapes, [np.array(shape.polygon) @ pose for shape in shapes], colours)


def tabletops(
    seed: int, *, room_to_sway: bool = False, kinds: Sequence[str] = tuple(KINDS)
) -> Iterator[Tabletop]:
    """Endless scenes of one to five items that do not overlap."""
    rng = random.Random(seed)
    margin = 2 + SWAY * room_to_sway
    while True:
        background = tuple(rng.uniform(20, 235) for _ in range(3))
        items: list[Item] = []
        for name in rng.choices(kinds, k=rng.randint(1, MAX_ITEMS + 1)):
            if len(items) == MAX_ITEMS or sum(i.name == name for i in items) == MAX_OF_A_KIND:
                continue
            item = _random_item(rng, name, background)
            x1, y1, x2, y2 = item.box
            for _ in range(12):
                placed = item.moved(
                    rng.uniform(margin - x1, WIDTH - margin - x2),
                    rng.uniform(margin - y1, HEIGHT - margin - y2),
                )
                if not any(intersection(placed.box, other.box) for other in items):
                    items.append(placed)
                    break
        yield Tabletop(background, items)


def write_tabletops(
    out: Path,
    scenes: int,
    frames: int = 1,
    seed: int = 0,
    size: Size = (WIDTH, HEIGHT),
    kinds: Sequence[str] = tuple(KINDS),
) -> Path:
    """Write `images/` and `annotations.jsonl`. With several frames, the camera sways."""
    for taken in (out / "images", out / "annotations.jsonl"):
        if os.path.lexists(taken):
            raise InputError(f"{taken} exists, and is never overwritten")
    (out / "images").mkdir(parents=True)
    labels = []
    for number, scene in zip(
        range(scenes), tabletops(seed, room_to_sway=frames > 1, kinds=kinds), strict=False
    ):
        for frame in range(frames):
            path = f"images/{number:05}_{frame:04}.png"
            seen = scene.swayed(frame).enlarged(size)
            with finished(out / path) as file:
                file.write_bytes(cv2.imencode(".png", seen.draw()[..., ::-1])[1].tobytes())
            labels.append(seen.annotation(path))
    with finished(out / "annotations.jsonl") as file:
        file.write_bytes(msgspec.json.Encoder().encode_lines(labels))
    return out / "annotations.jsonl"
