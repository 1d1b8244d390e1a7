"""Contact sheets, for a person to look the labels over."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from sceneparser_eval.datasets.annotations import Annotation, as_object
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.protocol.answers import to_nodes, to_objects
from sceneparser_ros.sensors.images import open_image, read_image
from sceneparser_ros.visualization.overlay import draw_scene
from sceneparser_training.labelling.store import Store

_TILE = (480, 360)
_CAPTION = 16
_COLUMNS = 4
_EACH = 24
_MOST = 10


def earlier_sheets(store: Store) -> list[Path]:
    return sorted(store.folder.glob("sheet-[0-9][0-9].jpg"))


def is_sheet(path: Path) -> bool:
    """By its size, which is a whole number of captioned tiles."""
    try:
        with open_image(path) as image:
            return image.width % _TILE[0] == 0 and image.height % (_TILE[1] + _CAPTION) == 0
    except InputError:
        return False


def write_sheets(annotations: Sequence[Annotation], root: Path, store: Store) -> None:
    """Of every image, or of an even sample of a large set. Captions give the line."""
    for old in earlier_sheets(store):
        old.unlink()
    lines = list(enumerate(annotations, 1))[:: math.ceil(len(annotations) / (_EACH * _MOST))]
    width = _TILE[0]
    height = _TILE[1] + _CAPTION
    for page, start in enumerate(range(0, len(lines), _EACH), 1):
        shown = lines[start : start + _EACH]
        sheet = Image.new(
            "RGB", (min(len(shown), _COLUMNS) * width, math.ceil(len(shown) / _COLUMNS) * height)
        )
        for index, (line, annotation) in enumerate(shown):
            image = Image.fromarray(read_image(root / annotation.image_path))
            small = ImageOps.contain(image, _TILE)
            objects = [as_object(label) for label in annotation.objects or ()]
            scene = Scene(objects=to_objects(to_nodes(objects, image.size), small.size))
            x = index % _COLUMNS * width
            y = index // _COLUMNS * height
            sheet.paste(
                Image.fromarray(draw_scene(np.asarray(small), scene, scores=False)),
                (x, y + _CAPTION),
            )
            ImageDraw.Draw(sheet).text(
                (x + 2, y + 2), f"{line}: {Path(annotation.image_path).name!a:.70}"
            )
        store.write(f"sheet-{page:02}.jpg", sheet)
