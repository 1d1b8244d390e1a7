"""The benchmark's labels, with what other formats add: masks, and parts without an object's box."""

from sceneparser_eval.datasets.annotations import ObjectLabel, PartLabel
from sceneparser_eval.datasets.shapes import LazyMask


class MaskedPart(PartLabel):
    mask: LazyMask | None = None


class MaskedObject(ObjectLabel):
    mask: LazyMask | None = None
    boxed: bool = True  # if not, `object_bbox` is only its part's
