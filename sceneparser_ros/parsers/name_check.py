"""Whether a box holds what a model says it does, by SigLIP's text and by taught exemplars."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import torch
from PIL import Image
from torch import Tensor

from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.core.synonyms import matching_objects, plain
from sceneparser_ros.models.interfaces import Embedder
from sceneparser_ros.models.siglip import ZeroShotClassifier

Claim = tuple[str, Box]  # a name, and where

# Cosines to the nearest exemplar: the least, and how much nearer another name's may be.
LEAST_COSINE = 0.65
COSINE_MARGIN = 0.05


class NameCheck:
    def __init__(
        self,
        embedder: Embedder,
        everyday: ZeroShotClassifier,
        taught: Collection[str] = (),
        exemplars: Mapping[str, Tensor] | None = None,
    ) -> None:
        """`taught` are the checkpoint's own names, and `exemplars` their vectors [crops, 768]."""
        self._embedder = embedder
        self._everyday = everyday
        self._name_embedding = lru_cache(maxsize=4096)(self._embed_name)
        self._exemplars = dict(exemplars or {})
        self._all_exemplars = torch.cat([everyday.embeddings[:0], *self._exemplars.values()])
        # Taught without SigLIP at hand, and no everyday name: nothing says how these look.
        self._unseen = {
            name
            for name in map(plain, taught)
            if name not in self._exemplars and not matching_objects(name, everyday.names)
        }
        embedder.preload(text=True)

    def __call__(self, image: Image.Image, claims: Sequence[Claim]) -> list[float]:
        """The probability that each box holds what it is said to, and not an everyday thing."""
        regions = self._embed_regions(image, claims)
        return [self._probability(plain(name), regions[box]) for name, box in claims]

    def credible(
        self, image: Image.Image, claims: Sequence[Claim], least_probability: float
    ) -> dict[Claim, float]:
        """The claims that pass, each with a rank by which rival names for one box compare.

        A taught name may mean nothing to SigLIP, so looking like its exemplars is enough. That
        also outranks any probability by the name's text.
        """
        regions = self._embed_regions(image, claims)
        passed = {}
        for claim in claims:
            name = plain(claim[0])
            region = regions[claim[1]]
            cosine, rival = self._cosines(name, region)
            if cosine >= max(LEAST_COSINE, rival - COSINE_MARGIN):
                passed[claim] = 1 + cosine
                continue
            probability = self._probability(name, region)
            if probability >= least_probability or name in self._unseen:
                passed[claim] = probability
        return passed

    def _embed_regions(self, image: Image.Image, claims: Sequence[Claim]) -> dict[Box, Tensor]:
        boxes = list(dict.fromkeys(box for _, box in claims))
        if not boxes:
            return {}
        return dict(zip(boxes, self._embedder.embed_regions(image, boxes), strict=True))

    def _embed_name(self, name: str) -> Tensor:
        return self._embedder.embed_names([name])

    def _probability(self, name: str, region: Tensor) -> float:
        classifier = self._everyday
        if name not in classifier.names:
            classifier = classifier.extended([name], self._name_embedding(name))
        return classifier.probability(region, name)

    def _cosines(self, name: str, region: Tensor) -> tuple[float, float]:
        """To the nearest exemplar of this name, and of any name or the background."""
        if name not in self._exemplars:
            return 0.0, 0.0
        own = self._exemplars[name] @ region
        return float(own.max()), float((self._all_exemplars @ region).max())
