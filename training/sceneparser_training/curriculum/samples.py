"""What is asked and answered at each visit to an image."""

import io
import math
import random
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from PIL import Image

from sceneparser_eval.datasets.annotations import as_object
from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.parsers.vlm.config import Config
from sceneparser_ros.parsers.vlm.vocabulary import Vocabulary
from sceneparser_ros.protocol import prompts
from sceneparser_ros.protocol.answers import to_nodes
from sceneparser_ros.protocol.formats import FORMATS, from_hierarchy
from sceneparser_ros.protocol.grammar import ROOT
from sceneparser_ros.protocol.images import model_size, resize
from sceneparser_ros.protocol.placeholders import with_placeholders, without_placeholders
from sceneparser_ros.sensors.images import decode_image, read_image
from sceneparser_training.curriculum import templates
from sceneparser_training.curriculum.absent import AbsentNames
from sceneparser_training.curriculum.lengths import TokenBound
from sceneparser_training.curriculum.recipe import Recipe
from sceneparser_training.examples import Example, warn


class Sample(NamedTuple):
    example: Example
    grid: tuple[int, int]  # rows and columns of image tokens
    tokens: list[int]
    image_start: int
    answer_start: int  # the loss covers every token from here on
    pseudo: bool


class Samples:
    """A sample depends only on the seed, stage, epoch and image, never on the process."""

    def __init__(
        self, examples: Sequence[Example], recipe: Recipe, config: Config, vocabulary: Vocabulary
    ) -> None:
        self._recipe = recipe
        self._config = config
        self._vocabulary = vocabulary
        self._grammar = FORMATS[recipe.answer_format]
        authors = recipe.prompts == "authors"
        self._templates = templates.TARGETS if authors else [prompts.TARGET]
        around = templates.AROUND_IMAGE if authors else (prompts.BEFORE_IMAGE, prompts.AFTER_IMAGE)
        self._before_image, self._after_image, self._after_question, self._end = (
            vocabulary.encode(text, special=True)
            for text in (*around, prompts.AFTER_QUESTION, prompts.END_TOKEN + "\n")
        )
        self._longest_template = max(self._templates, key=lambda t: len(vocabulary.encode(t)))
        annotations = (example.annotation for example in examples if recipe.absent_share)
        self._absent = AbsentNames(annotations, by_meaning=recipe.synonyms_by_meaning)
        self._bound = TokenBound(self._grammar, vocabulary)
        overlong: list[str] = []
        askable = [(example, list(self._targets(example, overlong))) for example in examples]
        warn(overlong)
        self._askable = [(example, targets) for example, targets in askable if targets]
        if not self._askable:
            raise InputError("no sample is left: each image has no object, or is over max_length")

    def __len__(self) -> int:
        return len(self._askable)

    def steps(self, stage: int) -> int:
        steps = self._recipe.stages[stage].epochs * math.ceil(len(self) / self._recipe.batch_size)
        return min(steps, self._recipe.max_steps or steps)

    def batches(self, stage: int, first: int = 0) -> Iterator[list[Sample]]:
        """The samples of each of a stage's steps, from step `first` on."""
        size = self._recipe.batch_size
        order = list[int]()
        for step in range(first, self.steps(stage)):
            epoch, batch = divmod(step, math.ceil(len(self) / size))
            key = f"{self._recipe.seed} {stage} {epoch}"
            if not batch or not order:
                order = random.Random(key).sample(range(len(self)), len(self))
            chosen = order[batch * size : (batch + 1) * size]
            yield [self._draw(index, stage, random.Random(f"{key} {index}")) for index in chosen]

    def pixels(self, sample: Sample) -> Rgb:
        with naming(f"{sample.example.source}: {sample.example.image}"):
            rgb = read_image(sample.example.image)
            if rgb.shape[1::-1] != sample.example.size:
                raise InputError("the image has changed since it was checked")
        if quality := self._recipe.jpeg_quality:
            Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG", quality=quality)
            rgb = decode_image(file)
        return resize(
            rgb, model_size(sample.example.size, self._config.image, self._config.vision.cell)
        )

    def _draw(self, index: int, stage: int, rng: random.Random) -> Sample:
        recipe = self._recipe
        example, targets = self._askable[index]
        pseudo_share = recipe.pseudo_share
        if pseudo_share is None:
            pseudo_share = recipe.stages[stage].pseudo_share
        pseudo = rng.random() < pseudo_share
        kind = rng.random()
        template = rng.choice(self._templates)
        target = rng.choice([name for name in targets if name] or [None])
        if kind < recipe.scene_share and None in targets:
            target = None
        elif kind >= 1 - recipe.absent_share:
            target = self._absent.draw(example.annotation, rng) or target
        return self._sample(example, target, template, pseudo)

    def _targets(self, example: Example, overlong: list[str]) -> Iterator[str | None]:
        """The questions that fit in `max_length`; None is the whole scene."""
        most = self._recipe.max_length
        sizes = dict[str, int]()
        for label in example.annotation.objects or ():
            name = sys.intern(label.phrase or "")
            sizes[name] = sizes.get(name, 0) + self._bound(label)
        questions: list[tuple[str | None, int]] = [*sorted(sizes.items())]
        if self._recipe.scene_share:
            questions.append((None, sum(sizes.values())))
        room = most - math.prod(self._grid(example)) - templates.MOST_PROMPT_TOKENS
        for target, size in questions:
            if size > room:  # writing a sample out to count its tokens is slow
                length = len(self._sample(example, target, self._longest_template, True).tokens)
                if length > most:
                    what = repr(target) if target else "the whole scene"
                    overlong.append(
                        f"{example.source}: skipping {what}: {length} tokens; max_length={most}"
                    )
                    continue
            yield target

    def _grid(self, example: Example) -> tuple[int, int]:
        cell = self._config.vision.cell
        width, height = model_size(example.size, self._config.image, cell)
        return height // cell, width // cell

    def _sample(self, example: Example, target: str | None, template: str, pseudo: bool) -> Sample:
        vocabulary = self._vocabulary
        grammar = self._grammar
        grid = self._grid(example)
        tokens = self._before_image + [vocabulary.image] * math.prod(grid) + self._after_image
        tokens += vocabulary.encode(prompts.question(target, template)) + self._after_question
        answer_start = len(tokens)
        labels = example.annotation.objects or ()
        objects = without_placeholders([as_object(o) for o in labels if target in (None, o.phrase)])
        nodes = to_nodes(with_placeholders(objects) if pseudo else objects, example.size)
        # Piece by piece, so that a label such as "<12>" stays text.
        before = ROOT
        quote = ""
        for depth, label, bins in from_hierarchy(nodes, grammar):
            tokens += vocabulary.encode(quote + grammar.lead(before, depth, label) + '"')
            tokens += [vocabulary.coordinates[n] for n in bins or ()]
            before = depth
            quote = '"'
        tokens += vocabulary.encode(quote + grammar.between(before, ROOT)) + self._end
        return Sample(example, grid, tokens, len(self._before_image), answer_start, pseudo)
