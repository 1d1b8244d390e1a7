"""The benchmark's labels, with what other formats add: masks, and parts without an object's box."""

from collections.abc import Callable
from pathlib import Path

from sceneparser_eval.datasets.annotations import Annotation, ObjectLabel, PartLabel
from sceneparser_eval.datasets.masks import Mask
from sceneparser_ros.core.arrays import Size

Draw = Callable[[Size], Mask]  # made when needed, since all masks would not fit in memory
Labelled = tuple[str, Path, Annotation]  # the source, for messages, and the image


class MaskedPart(PartLabel):
    mask: Draw | None = None


class MaskedObject(ObjectLabel):
    mask: Draw | None = None
    boxed: bool = True  # if not, `object_bbox` is only its part's
