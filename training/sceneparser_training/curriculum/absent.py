"""Names that an image surely does not show, for teaching the empty answer."""

import random
import sys
from collections.abc import Iterable

from sceneparser_eval.datasets.annotations import Annotation
from sceneparser_ros.core.synonyms import plain, related

# A cosine. Low, since leaving a name out costs nothing and a synonym teaches lies.
SAME_MEANING = 0.45
_TRIES = 20


def _names(annotation: Annotation) -> set[str]:
    """Parts count: a cabinet's drawer is a drawer."""
    objects = annotation.objects or []
    parts = {part.part_name or "" for item in objects for part in item.parts or ()}
    return parts | {item.phrase or "" for item in objects}


class AbsentNames:
    def __init__(self, annotations: Iterable[Annotation], *, by_meaning: bool) -> None:
        # With repeats, so that how common a name is says nothing about whether it is there.
        self._names: list[str] = []
        every: set[str] = set()
        for annotation in annotations:
            self._names += [sys.intern(item.phrase or "") for item in annotation.objects or ()]
            every |= _names(annotation)
        self._vectors = None
        if by_meaning and self._names:
            from sceneparser_ros.models.text_embeddings import TextEmbeddings

            names = sorted(set(map(plain, every)))
            self._vectors = dict(zip(names, TextEmbeddings()(names).numpy(), strict=True))

    def draw(self, annotation: Annotation, rng: random.Random) -> str | None:
        present = _names(annotation)
        candidates = rng.choices(self._names, k=_TRIES) if self._names else []
        return next((name for name in candidates if not self._may_be(name, present)), None)

    def _may_be(self, name: str, present: Iterable[str]) -> bool:
        vectors = self._vectors
        return any(
            related(name, other)
            or (vectors and vectors[plain(name)] @ vectors[plain(other)] > SAME_MEANING)
            for other in present
        )
