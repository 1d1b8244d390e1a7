"""Tasks with their right steps: generated ones on the tabletop, and InstructPart's."""

import json
import random
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from sceneparser_eval.datasets.instructpart import read_instructpart
from sceneparser_eval.datasets.masks import Mask, read_region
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
_TWO_OBJECTS = ("open_then_pick", "pick_two", "stow", "leave")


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
    rng = random.Random(seed)
    scenes = tabletops(seed)
    texts = json.loads(wordings.read_bytes())
    for number, kind in zip(range(count), cycle(texts), strict=False):
        turn = number // len(texts)
        absent = turn % 4 == 3
        a, b = _choose_objects(kind, rng)
        wanted = {a: 2 if kind == "side" else 1}
        if kind in _TWO_OBJECTS:
            wanted[b] = 1
        if absent:
            needs_both = kind in _TWO_OBJECTS and kind != "leave"
            missing = rng.choice([a, b]) if needs_both else a
            wanted[missing] = 0
        scene = next(scene for scene in scenes if _has_counts(scene, wanted) and _apart(scene, a))
        side = rng.choice(["left", "right"])
        wording = texts[kind][(turn - turn // 4) % len(texts[kind])]
        steps = []
        if not absent:
            items = [item for item in scene.items if item.name == a]
            items.sort(key=lambda item: item.box[0] + item.box[2])  # from left to right
            chosen = items[-1] if side == "right" else items[0]
            other = next((item for item in scene.items if item.name == b), items[0])
            steps = _steps(kind, chosen, other)
            if kind in _TOOLS and a in wording.lower():
                steps[-1] = steps[-1]._replace(optional=True)
        yield Task(wording.format(a=a, b=b, side=side), scene.draw(), steps)


def _choose_objects(kind: str, rng: random.Random) -> tuple[str, str]:
    """The names for a wording's {a} and {b}."""
    if kind in _TOOLS:
        a = _TOOLS[kind][0]
    elif kind.startswith("open"):
        a = rng.choice(list(_OPENERS))
    else:
        a = rng.choice(list(_GRIPS))
    if kind == "stow":
        return a, "drawer"
    return a, rng.choice([name for name in _GRIPS if name != a])


def _has_counts(scene: Tabletop, wanted: dict[str, int]) -> bool:
    names = [item.name for item in scene.items]
    return all(names.count(name) == count for name, count in wanted.items())


def _apart(scene: Tabletop, name: str) -> bool:
    """Whether it is plain which of two is on the left."""
    middles = [(item.box[0] + item.box[2]) / 2 for item in scene.items if item.name == name]
    return len(middles) < 2 or abs(middles[0] - middles[1]) > 40


def instructpart_files(path: Path, root: Path | None) -> list[Path]:
    """All that the tasks are read from."""
    files = []
    for example in read_instructpart(path, root):
        files += [example.image, example.mask]
    if not files:
        raise InputError(f"{path}: the file has no rows")
    return [path, *files]


def instructpart_tasks(path: Path, root: Path | None) -> Iterator[Task]:
    for source, image, mask, row in read_instructpart(path, root):
        with naming(source):
            if not row.instruction:
                raise InputError("the row has no instruction")
            with naming(image):
                rgb = read_image(image)
            region = read_region(mask)
        step = Expected(row.object, row.part, region=region, action=row.action)
        yield Task(row.instruction, rgb, [step])
