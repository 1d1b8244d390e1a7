"""Objects, parts and points asked for separately, then joined by geometry."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from threading import Event
from typing import Any

from PIL import Image

from sceneparser_eval.baselines.parser_grounder import ParserGrounder
from sceneparser_eval.datasets.annotations import Annotation
from sceneparser_eval.datasets.lines import read_lines
from sceneparser_eval.stats import Census
from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.boxes import area, contains, intersection
from sceneparser_ros.core.config import ModelConfig
from sceneparser_ros.core.errors import InputError, ModelError
from sceneparser_ros.core.hierarchy import Affordance, Answer, Box, Object, Part, Point, Scene
from sceneparser_ros.models.hub import model_folder
from sceneparser_ros.models.interfaces import Phrase, PointingGrounder
from sceneparser_ros.models.rex_omni import REX_OMNI, RexOmni
from sceneparser_ros.parsers.answers import failed_answer, scene_from
from sceneparser_ros.parsers.base import Parser, Request, raise_if_cancelled
from sceneparser_ros.parsers.loading import is_url, load
from sceneparser_ros.protocol.placeholders import normalise

MOST_NAMES = 8  # parts, and actions, asked for in one object
MOST_OBJECTS = 50  # names asked for at scene level
_INSIDE = 0.5  # of a part's area


def stitch(
    objects: Iterable[tuple[str, Box]],
    parts: Iterable[tuple[str, Box]],
    points: Iterable[tuple[str, Point]],
) -> list[Object]:
    """A part joins the object that holds most of it, a point the smallest part around it."""
    tree = [Object(name=name, bbox=box) for name, box in objects if area(box)]
    for name, box in parts:
        home = max(tree, key=lambda o: (intersection(o.bbox, box), -area(o.bbox)), default=None)
        if home and intersection(home.bbox, box) > _INSIDE * area(box):
            home.parts.append(Part(part_name=name, bbox=box))
    for action, point in points:
        holders = [part for item in tree for part in item.parts if contains(part.bbox, point)]
        if holders:
            smallest = min(holders, key=lambda part: area(part.bbox))
            smallest.affordances.append(Affordance(action=action, point=point))
    return tree


class StitchingParser(Parser):
    """A grounder must be told what to look for, so the names come from training annotations."""

    def __init__(self, name: str, grounder: PointingGrounder, census: Census) -> None:
        self.name = f"stitching {name}"
        self._grounder = grounder
        self._objects = [name for name, _ in census.objects.most_common(MOST_OBJECTS) if name]
        self._parts: dict[str, Counter[str]] = defaultdict(Counter)
        self._actions: dict[str, Counter[str]] = defaultdict(Counter)
        for (item, part), count in census.parts.items():
            self._parts[item][part] += count
        for (item, _, action), count in census.chains.items():
            self._actions[item][action] += count

    def _parse(self, requests: Sequence[Request], cancel: Event | None) -> list[Scene]:
        scenes = []
        for request in requests:
            image = Image.fromarray(request.rgb)
            answers = [self._answer(image, target, cancel) for target in request.questions]
            scenes.append(scene_from(request.questions, answers))
        return scenes

    def _answer(self, image: Image.Image, target: str | None, cancel: Event | None) -> Answer:
        names = [target] if target else self._objects
        tree = []
        try:
            found = self._grounder.ground(image, _phrases(names))
            for name in dict.fromkeys(grounding.name for grounding in found):
                raise_if_cancelled(cancel)
                boxes = [grounding.box for grounding in found if grounding.name == name]
                tree += self._complete(image, name, boxes)
        except ModelError as error:
            return failed_answer(error)
        return Answer(objects=tree)

    def _complete(self, image: Image.Image, name: str, objects: list[Box]) -> list[Object]:
        """The objects of one name, with their parts and points."""

        def common(names: dict[str, Counter[str]]) -> list[str]:
            return [word for word, _ in names[normalise(name)].most_common(MOST_NAMES)]

        parts = {f"{name} {part}": part for part in common(self._parts)}
        actions = {f"the place to {action} the {name}": action for action in common(self._actions)}
        boxes = self._grounder.ground(image, _phrases(parts)) if parts else []
        points = self._grounder.point(image, _phrases(actions)) if boxes and actions else []
        return stitch(
            [(name, box) for box in objects],
            [(parts[phrase], box) for phrase, _, box in boxes],
            [(actions[phrase], point) for phrase, point in points],
        )


def _phrases(names: Iterable[str]) -> list[Phrase]:
    return [Phrase(name=name, expression=name) for name in names]


def load_stitching(model: str | None, names: Path, rex_omni: bool, settings: Any) -> Parser:
    census = Census.of(read_lines(names, Annotation))
    if not census.objects:
        raise InputError(f"{names}: no objects to take names from")
    if not rex_omni:
        parser = load(model, **settings)
        stitching = StitchingParser(parser.name, ParserGrounder(parser), census)
        stitching.folder = parser.folder
        return stitching
    model = model or REX_OMNI
    grounder = RexOmni(rex_omni_asker(model, ModelConfig.checked(**settings)))
    return StitchingParser(f"Rex-Omni {model}", grounder, census)


def rex_omni_asker(model: str, settings: ModelConfig) -> Callable[[Rgb, str], str]:
    if is_url(model):
        from sceneparser_ros.parsers.remote.parser import RemoteParser

        server = RemoteParser(model, settings.model_copy(update={"coordinates": "tokens"}))
        return lambda rgb, question: server.ask_checkpoint(rgb, question).text

    from sceneparser_eval.speed.peers import Transformers
    from sceneparser_ros.models.devices import pick_device, pick_dtype

    device = pick_device(settings.device)
    local = Transformers(model_folder(model), device, pick_dtype(settings.dtype, device))
    return lambda rgb, question: local.vocabulary.decode(
        local.generate(Image.fromarray(rgb), [question])[0]
    )
