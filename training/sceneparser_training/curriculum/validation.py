"""The benchmark's metrics for the weights in training, through the decoder that robots run."""

import random
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from sceneparser_eval.ablations import affordance_scores
from sceneparser_eval.benchmarks.hierarchy import answer_rows, questions_of
from sceneparser_eval.datasets.paths import Paths
from sceneparser_eval.distributed import Processes
from sceneparser_eval.inference import Sample, ask, read_sample
from sceneparser_eval.matching import Rules
from sceneparser_eval.metrics import score
from sceneparser_eval.rows import Row
from sceneparser_ros.core.config import ModelConfig
from sceneparser_ros.parsers.vlm.kernels import Kernels
from sceneparser_ros.parsers.vlm.parser import VlmParser
from sceneparser_ros.pipeline.batches import read_ahead
from sceneparser_training.curriculum.network import LiveLayers
from sceneparser_training.curriculum.recipe import Recipe
from sceneparser_training.examples import Example

HELD_OUT = 20  # one image in so many, where there is no validation file


class Validation:
    def __init__(self, recipe: Recipe, read: Callable[[Path], Sequence[Example]]) -> None:
        """The recipe's file, else val.jsonl beside the annotations, else some of those."""
        examples = read(recipe.annotations)
        beside = recipe.annotations.with_name("val.jsonl")
        file = recipe.validation
        if not file and beside.exists() and beside != recipe.annotations:
            file = beside
        pool = read(file) if file else examples
        count = min(recipe.validation_images, len(pool) if file else len(pool) // HELD_OUT)
        self.examples = random.Random(0).sample(pool, count)
        held = set() if file else {example.image for example in self.examples}
        self.training = [example for example in examples if example.image not in held]
        self.source = str(file or "the annotations")
        self._paths = Paths.of(file or recipe.annotations, recipe.root)
        self._levels = ["object", "scene"] if recipe.scene_share else ["object"]

    def __call__(self, model: Any, description: Path, processes: Processes) -> dict[str, Any]:
        """`score`'s results for each level, with the ablations' affordance scores."""
        layers = LiveLayers(model, Kernels())
        settings = ModelConfig.checked(dtype=str(layers.dtype).removeprefix("torch."))
        parser = VlmParser("training", description, layers.device, settings, layers)
        results = {}
        for level in self._levels if self.examples else ():
            samples = [Sample(e.image, questions_of(e.annotation, level)) for e in self.examples]
            mine = range(processes.rank, len(samples), processes.count)
            read = ((index, samples[index], read_sample(samples[index].image)) for index in mine)
            entries = []
            for batch in read_ahead(read, parser.batch_size):
                entries += ask(parser, batch)
            rows: list[Row] = []
            for entry in chain(*processes.gather(entries)):
                annotation = self.examples[entry.index].annotation
                rows += answer_rows(annotation, samples[entry.index], entry, self._paths, "")
            results[level] = score(rows, Rules(level)) | affordance_scores(rows, Rules(level))
        return results
