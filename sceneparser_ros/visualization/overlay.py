"""A scene drawn over its image. All that belongs to one object has one colour."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.boxes import area, intersections
from sceneparser_ros.core.hierarchy import Box, Object, Part, Point, Scene

Colour = tuple[int, int, int]
# Light enough to carry black text, and far apart in hue for neighbouring ids.
PALETTE: list[Colour] = [
    (0, 229, 255),
    (255, 214, 0),
    (255, 110, 199),
    (118, 255, 3),
    (255, 145, 0),
    (179, 146, 255),
    (100, 255, 190),
    (255, 112, 112),
    (120, 175, 255),
    (235, 235, 235),
]
_INK = (0, 0, 0)
ALARM = (255, 112, 112)


def colour_of(item: Object, index: int) -> Colour:
    return PALETTE[(index if item.id is None else item.id - 1) % len(PALETTE)]


def draw_scene(rgb: Rgb, scene: Scene, *, scores: bool = True) -> Rgb:
    """Thick boxes are objects, tinted boxes their parts, and dots the places to act on."""
    canvas = Canvas(rgb)
    coloured = [(item, colour_of(item, index)) for index, item in enumerate(scene.objects)]
    for item, colour in sorted(coloured, key=lambda pair: -area(pair[0].bbox)):
        canvas.box(item.bbox, colour, thick=True)
        for part in item.parts:
            canvas.box(part.bbox, colour, thick=False)
    for item, colour in coloured:
        for part in item.parts:
            for affordance in part.affordances:
                canvas.dot(affordance.point, colour)
    if scene.status != "ok":
        canvas.title(f"{scene.status}: {scene.error}", (0, 0, 0, 0), ALARM)
    for item, colour in coloured:
        number = "" if item.id is None else f" #{item.id % 10_000}"
        canvas.title(
            item.name + number + (f" {item.score:.2f}" if scores else ""), item.bbox, colour
        )
    for item, colour in coloured:
        for part in item.parts:
            for text, point in _captions(part, canvas.unit * 8):
                canvas.callout(text, point, colour)
    return np.asarray(canvas.image)


def _captions(part: Part, near: float) -> list[tuple[str, Point]]:
    """One caption for each place on the part; actions at the same place share it."""
    places: dict[Point, list[str]] = {}
    for affordance in part.affordances:
        x, y = affordance.point
        same = next((p for p in places if abs(p[0] - x) + abs(p[1] - y) < near), (x, y))
        places.setdefault(same, []).append(affordance.action)
    captions = [(f"{part.part_name}: {', '.join(names)}", p) for p, names in places.items()]
    return captions or [(part.part_name, (part.bbox[2], part.bbox[3]))]


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


class Canvas:
    def __init__(self, rgb: Rgb) -> None:
        self.image = Image.fromarray(rgb)
        self.unit = max(max(self.image.size) / 640, 0.8)
        self._draw = ImageDraw.Draw(self.image, "RGBA")
        self._font = _font(round(13 * self.unit))
        self._line = round(self.unit)
        self._taken = np.zeros((0, 4))  # the boxes of dots and labels

    def box(self, box: Box, colour: Colour, *, thick: bool) -> None:
        if thick:
            self._draw.rectangle(box, outline=(*_INK, 150), width=3 * self._line + 1)
        fill = None if thick else (*colour, 40)
        self._draw.rectangle(box, fill, colour, (3 if thick else 1) * self._line)

    def dot(self, point: Point, colour: Colour) -> None:
        x, y = point
        radius = 5 * self.unit
        bounds = (x - radius, y - radius, x + radius, y + radius)
        self._draw.ellipse(bounds, colour, _INK, 2 * self._line)
        self._take(bounds)

    def title(self, text: str, box: Box, colour: Colour) -> None:
        width, height = self._measure(text)
        rows = (box[1] - height, box[3], box[1], box[3] - height, box[1] - 2 * height)
        corners = [(x, y) for y in rows for x in (box[0], box[2] - width)]
        self._write(text, self._place(corners, width, height), colour, _INK)

    def callout(self, text: str, point: Point, colour: Colour) -> None:
        x, y = point
        width, height = self._measure(text)
        gap = 12 * self.unit
        corners = [
            (left, y - height / 2 + rows * height)
            for rows in (0, 1.1, -1.1, 2.2, -2.2, 3.3, -3.3)
            for left in (x + gap, x - gap - width, x - width / 2)
        ]
        place = self._place(corners, width, height)
        nearest = min(max(x, place[0]), place[2]), min(max(y, place[1]), place[3])
        self._draw.line([point, nearest], colour, self._line)
        self._write(text, place, (*_INK, 200), colour)

    def _measure(self, text: str) -> tuple[float, float]:
        return self._font.getlength(text) + 6 * self.unit, 17 * self.unit

    def _place(self, corners: Sequence[Point], width: float, height: float) -> Box:
        """The first of the places that hides least of what is already drawn."""
        room = self.image.width - width, self.image.height - height
        top_lefts = np.minimum(corners, room).clip(0)  # [places, 2]
        places = np.hstack([top_lefts, np.add(top_lefts, (width, height))])
        # A crowded scene has thousands of labels, of which few are near.
        around = np.concatenate([places[:, :2].min(axis=0), places[:, 2:].max(axis=0)])
        near = self._taken[intersections(self._taken, around) > 0]
        hidden = intersections(places[:, None], near).sum(axis=1)
        x1, y1, x2, y2 = places[hidden.argmin()].tolist()
        self._take(place := (x1, y1, x2, y2))
        return place

    def _take(self, box: Box) -> None:
        self._taken = np.vstack([self._taken, box])

    def _write(self, text: str, place: Box, paper: tuple[int, ...], ink: Colour) -> None:
        self._draw.rectangle(place, paper)
        start = place[0] + 3 * self.unit, (place[1] + place[3]) / 2
        self._draw.text(start, " ".join(text.split()), ink, self._font, anchor="lm")
