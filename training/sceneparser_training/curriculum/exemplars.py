"""SigLIP's embeddings of a few crops of each taught name.

With them, the check for invented objects recognises things whose names mean nothing to SigLIP.
"""

import logging
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from sceneparser_eval.distributed import Processes
from sceneparser_ros.core.boxes import area, intersection
from sceneparser_ros.core.errors import ModelError, naming
from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.core.synonyms import plain
from sceneparser_ros.models.kernels import network_dtype
from sceneparser_ros.models.siglip import SiglipEmbedder
from sceneparser_ros.parsers.vlm.taught import BACKGROUND, read_exemplars, write_exemplars
from sceneparser_ros.sensors.images import read_image
from sceneparser_training.examples import Example

log = logging.getLogger(__name__)

CROPS_A_NAME = 8  # from each run
Crops = dict[Path, list[tuple[str, Box]]]  # by image


def record_exemplars(
    examples: Sequence[Example],
    source: Path,
    description: Path,
    processes: Processes,
    device: torch.device,
) -> None:
    """Write the source's exemplars and these examples' into the first process's description."""
    crops = _choose_crops(examples)
    mine = dict(list(crops.items())[processes.rank :: processes.count])
    vectors: dict[str, list[Tensor]] = defaultdict(list)
    for name, earlier in processes.first(lambda: read_exemplars(source)).items():
        vectors[name].append(earlier)
    for share in processes.each(lambda: _embed(mine, device)):
        for name, vector in share:
            vectors[name].append(torch.tensor([vector]))
    if vectors and not processes.rank:
        write_exemplars(description, {name: torch.cat(rows) for name, rows in vectors.items()})
    torch.cuda.empty_cache()  # training's budget is the memory that is free


def _choose_crops(examples: Sequence[Example]) -> Crops:
    """One crop of a name from each image, so that they differ. A resumed run chooses the same."""
    rng = random.Random(0)
    counts: dict[str, int] = defaultdict(int)
    crops: Crops = defaultdict(list)
    for example in rng.sample(examples, len(examples)):
        labels = [
            (plain(label.phrase), label.object_bbox)
            for label in example.annotation.objects or ()
            if label.phrase and label.object_bbox and area(label.object_bbox)
        ]
        if not labels:
            continue
        offered = dict(rng.sample(labels, len(labels)))
        elsewhere = _moved_anywhere(rng.choice(labels)[1], example.size, rng)
        if not any(intersection(elsewhere, box) for _, box in labels):
            offered[BACKGROUND] = elsewhere
        for name, box in offered.items():
            if counts[name] < CROPS_A_NAME:
                counts[name] += 1
                crops[example.image].append((name, box))
    return crops


def _moved_anywhere(box: Box, size: tuple[int, int], rng: random.Random) -> Box:
    width = box[2] - box[0]
    height = box[3] - box[1]
    left = rng.uniform(0, size[0] - width)
    top = rng.uniform(0, size[1] - height)
    return left, top, left + width, top + height


@torch.no_grad()
def _embed(crops: Crops, device: torch.device) -> list[tuple[str, list[float]]]:
    embedder = SiglipEmbedder(device, network_dtype("auto", device))
    try:
        embedder.preload()
    except ModelError as error:  # a cluster without a network must still train
        log.warning("the names that are taught now will not be checked for inventions: %s", error)
        return []
    embedded: list[tuple[str, list[float]]] = []
    for path, labels in crops.items():
        with naming(path):
            image = Image.fromarray(read_image(path))
        names, boxes = zip(*labels, strict=True)
        embedded += zip(names, embedder.embed_regions(image, boxes).tolist(), strict=True)
    return embedded
