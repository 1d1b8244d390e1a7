"""Whether a box holds what a model says it does, by SigLIP's text and by taught exemplars."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import torch
from PIL import Image
from torch import Tensor

from sceneparser_ros.core.hierarchy import Box
from sceneparser_ros.core.synonyms import matching_objects, plain
from sceneparser_ros.parsers.builtin.knowledge import Knowledge
from sceneparser_ros.parsers.builtin.naming import Namer, chances

Claim = tuple[str, Box]  # a name, and where

# Cosines to the nearest exemplar: the least, and how much nearer another name's may be.
LEAST_COSINE = 0.65
COSINE_MARGIN = 0.05


class NameCheck:
    def __init__(
        self,
        namer: Namer,
        known: Knowledge,
        taught: Collection[str] = (),
        exemplars: Mapping[str, Tensor] | None = None,
    ) -> None:
        """`taught` are the checkpoint's own names, and `exemplars` their vectors [crops, 768]."""
        self._namer, self._names, self._texts = namer, known.manifest.names, known.texts
        self._text = lru_cache(maxsize=4096)(self._embed)
        self._exemplars = dict(exemplars or {})
        self._all_exemplars = torch.cat([known.texts[:0], *self._exemplars.values()])
        # Taught without SigLIP at hand, and no everyday name: nothing says how these look.
        self._unseen = {
            name
            for name in map(plain, taught)
            if name not in self._exemplars and not matching_objects(name, self._names)
        }
        _ = namer.vision, namer.text  # now, and not in the middle of a stream

    def __call__(self, image: Image.Image, claims: Sequence[Claim]) -> list[float]:
        """The chance that each box holds what it is said to, and not one of the usual things."""
        pictures = self._pictures(image, claims)
        return [self._chance(plain(name), pictures[box]) for name, box in claims]

    def credible(
        self, image: Image.Image, claims: Sequence[Claim], least_chance: float
    ) -> dict[Claim, float]:
        """The claims that pass, each with a rank by which rival names for one box compare.

        A taught name may mean nothing to SigLIP, so looking like its exemplars is enough. That
        also outranks any chance by the name's text.
        """
        pictures = self._pictures(image, claims)
        passed = {}
        for claim in claims:
            name, picture = plain(claim[0]), pictures[claim[1]]
            cosine, rival = self._cosines(name, picture)
            if cosine >= max(LEAST_COSINE, rival - COSINE_MARGIN):
                passed[claim] = 1 + cosine
                continue
            chance = self._chance(name, picture)
            if chance >= least_chance or name in self._unseen:
                passed[claim] = chance
        return passed

    def _pictures(self, image: Image.Image, claims: Sequence[Claim]) -> dict[Box, Tensor]:
        boxes = list(dict.fromkeys(box for _, box in claims))
        return dict(zip(boxes, self._namer.pictures(image, boxes), strict=True)) if boxes else {}

    def _chance(self, name: str, picture: Tensor) -> float:
        names, texts = self._names, self._texts
        if name not in names:
            names, texts = [*names, name], torch.cat([texts, self._text(name)])
        return float(chances(picture, names, texts, name)[names.index(name)])

    def _cosines(self, name: str, picture: Tensor) -> tuple[float, float]:
        """To the nearest exemplar of this name, and of any name or the background."""
        if name not in self._exemplars:
            return 0.0, 0.0
        own = self._exemplars[name] @ picture
        return float(own.max()), float((self._all_exemplars @ picture).max())

    def _embed(self, name: str) -> Tensor:
        return self._namer.names([name])
