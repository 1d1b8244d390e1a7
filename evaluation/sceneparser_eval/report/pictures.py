"""Truth and prediction, drawn for a page."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from sceneparser_eval import rows
from sceneparser_ros.core.boxes import area, centre
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.hierarchy import Affordance, Box, Object, Part, Scene
from sceneparser_ros.sensors.images import read_image
from sceneparser_ros.visualization.overlay import draw_scene

SIDE = 640


def side_by_side(path: Path, trees: Sequence[list[rows.Object]]) -> tuple[list[str], bool]:
    """A data URL for each tree, and whether the image was there to draw on."""
    try:
        image = Image.fromarray(read_image(path))
        found = True
        size = image.size
    except InputError:
        corners = [item.bbox[2:] for tree in trees for item in tree if item.bbox]
        size = np.max([*corners, (64, 48)], axis=0) * 1.05
        image = Image.new("RGB", (1, 1), (60, 64, 72))
        found = False
    scale = SIDE / max(size)
    rgb = np.asarray(image.resize((max(round(size[0] * scale), 1), max(round(size[1] * scale), 1))))
    urls = []
    for tree in trees:
        file = io.BytesIO()
        Image.fromarray(draw_scene(rgb, _scene(tree, scale), scores=False)).save(
            file, "JPEG", quality=85
        )
        urls.append("data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode())
    return urls, found


def _scene(tree: list[rows.Object], scale: float) -> Scene:
    def scaled(place: Sequence[float]) -> list[float]:
        return [min(max(value * scale, -SIDE), 2 * SIDE) for value in place]

    def part(p: rows.Part, box: Box) -> Part:
        places = [
            (a, a.point or (a.affordance_bbox and centre(a.affordance_bbox)))
            for a in p.affordances or ()
        ]
        points = [Affordance(action=a.action or "", point=scaled(at)) for a, at in places if at]
        return Part(part_name=p.name or "", bbox=scaled(box), affordances=points)

    def item(o: rows.Object, box: Box) -> Object:
        parts = [part(p, p.bbox) for p in o.parts or () if p.bbox and area(p.bbox)]
        return Object(name=o.name or "", bbox=scaled(box), parts=parts)

    # In one order on both sides, so that colours tend to agree.
    boxed = sorted(((o.bbox, i) for i, o in enumerate(tree) if o.bbox and area(o.bbox)))
    return Scene(objects=[item(tree[i], box) for box, i in boxed])
