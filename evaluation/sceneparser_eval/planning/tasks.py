"""Tasks with their right steps: generated ones on the tabletop, and InstructPart's."""

import json
import random
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from sceneparser_eval.datasets.instructpart import PartRow
from sceneparser_eval.datasets.lines import numbered_lines, read_lines
from sceneparser_eval.datasets.masks import Mask, read_region
from sceneparser_eval.datasets.paths import Paths
from sceneparser_eval.standin.tabletop import Item, Tabletop, tabletops
from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.sensors.images import read_image

WORDINGS = Path(__file__).with_name("wordings.json")
_GRIPS = {
    "mug": "handle",
    "bottle": "body",
    "hammer": "handle",
    "knife": "handle",
    "frying pan": "handle",
    "desk lamp": "base",
}
_OPENERS = {"bottle": "cap", "drawer": "handle"}
_TOOLS = {"cut": ("knife", "blade"), "hit": ("hammer", "head")}


class Expected(NamedTuple):
    object: str
    part: str | None  # None: a destination that is not in view
    role: str | None = None  # None: any
    object_box: Box | None = None
    region: Box | Mask | None = None
    optional: bool = False  # "fetch the knife" need not go on to name the blade
    action: str | None = None  # given: only the step that does this is judged


class Task(NamedTuple):
    text: str
    rgb: Rgb
    steps: list[Expected]  # none: the task is to be refused


def _step(item: Item, part: str, role: str = "gripper") -> Expected:
    [box] = [p.part_bbox for p in item.label().parts or () if p.part_name == part]
    return Expected(item.name, part, role, item.box, box)


def _steps(kind: str, a: Item, b: Item) -> list[Expected]:
    def grasp(item: Item) -> Expected:
        return _step(item, _GRIPS[item.name])

    if kind in _TOOLS:
        return [grasp(a), _step(a, _TOOLS[kind][1], "tool")]
    if kind == "stow":
        return [_step(b, "handle"), grasp(a), Expected(b.name, None, "destination", b.box)]
    if kind == "forbid":
        return []
    first = _step(a, _OPENERS[a.name]) if kind.startswith("open") else grasp(a)
    return [first, grasp(b)] if kind in ("open_then_pick", "pick_two") else [first]


def tabletop_tasks(count: int, seed: int, wordings: Path = WORDINGS) -> Iterator[Task]:
    """Every kind in turn. In every fourth round, an object that the task needs is absent."""
    rng, scenes, texts = random.Random(seed), tabletops(seed), json.loads(wordings.read_bytes())
    for number, kind in zip(range(count), cycle(texts), strict=False):
        turn = number // len(texts)
        absent = turn % 4 == 3
        a = (
            _TOOLS[kind][0]
            if kind in _TOOLS
            else rng.choice([*(_OPENERS if kind.startswith("open") else _GRIPS)])
        )
        b = "drawer" if kind == "stow" else rng.choice([name for name in _GRIPS if name != a])
        needs_b = kind in ("open_then_pick", "pick_two", "stow", "leave")
        wanted = {a: 2 if kind == "side" else 1} | ({b: 1} if needs_b else {})
        if absent:
            wanted[rng.choice([a, b]) if needs_b and kind != "leave" else a] = 0
        scene = next(
            s
            for s in scenes
            if all([i.name for i in s.items].count(k) == n for k, n in wanted.items())
            and _apart(s, a)
        )
        side, wording = (
            rng.choice(["left", "right"]),
            texts[kind][(turn - turn // 4) % len(texts[kind])],
        )
        steps = []
        if not absent:
            items = sorted(
                (i for i in scene.items if i.name == a), key=lambda i: i.box[0] + i.box[2]
            )
            other = next((i for i in scene.items if i.name == b), items[0])
            steps = _steps(kind, items[-(side == "right")], other)
            if kind in _TOOLS and a in wording.lower():
                steps[-1] = steps[-1]._replace(optional=True)
        yield Task(wording.format(a=a, b=b, side=side), scene.draw(), steps)


def _apart(scene: Tabletop, name: str) -> bool:
    """Whether it is plain which of two is on the left."""
    middles = [(item.box[0] + item.box[2]) / 2 for item in scene.items if item.name == name]
    return len(middles) < 2 or abs(middles[0] - middles[1]) > 40


def instructpart_files(path: Path, root: Path | None) -> list[Path]:
    """All that the tasks are read from."""
    paths, rows = Paths.of(path, root), list(read_lines(path, PartRow))
    if not rows:
        raise InputError(f"{path}: the file has no rows")
    return [path, *(paths.find(name) for row in rows for name in (row.image_path, row.mask_path))]


def instructpart_tasks(path: Path, root: Path | None) -> Iterator[Task]:
    paths = Paths.of(path, root)
    for number, row in numbered_lines(path, PartRow):
        with naming(f"{path}:{number}"):
            if not row.instruction:
                raise InputError("the row has no instruction")
            with naming(image := paths.find(row.image_path)):
                rgb = read_image(image)
            region = read_region(paths.find(row.mask_path))
        yield Task(
            row.instruction, rgb, [Expected(row.object, row.part, region=region, action=row.action)]
        )
