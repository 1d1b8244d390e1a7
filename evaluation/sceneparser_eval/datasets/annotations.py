"""SceneParser-Bench's annotation format: one image a line, in its own pixels."""

import msgspec

from sceneparser_ros.core.boxes import centre
from sceneparser_ros.core.hierarchy import Affordance, Box, Object, Part, Point


class AffordanceLabel(msgspec.Struct, omit_defaults=True, gc=False):
    action: str | None = None
    affordance_bbox: Box | None = None
    sampled_points: list[Point] | None = None
    mask_path: str | None = None


class PartLabel(msgspec.Struct, gc=False):
    part_name: str | None = None
    part_bbox: Box | None = None
    affordances: list[AffordanceLabel] | None = None


class ObjectLabel(msgspec.Struct, gc=False):
    phrase: str | None = None
    object_bbox: Box | None = None
    parts: list[PartLabel] | None = None


class Annotation(msgspec.Struct, omit_defaults=True, gc=False):
    image_path: str
    objects: list[ObjectLabel] | None
    stamp_ns: int | None = None  # our own key, for a frame of a bag


def as_object(label: ObjectLabel) -> Object:
    """Of a label that has its names and boxes. A region with no point gives its centre."""
    parts = []
    for part in label.parts or ():
        affordances = []
        for affordance in part.affordances or ():
            if affordance.sampled_points:
                point = affordance.sampled_points[0]
            elif affordance.affordance_bbox:
                point = centre(affordance.affordance_bbox)
            else:
                continue
            affordances.append(Affordance(action=affordance.action or "", point=point))
        parts.append(Part(part_name=part.part_name, bbox=part.part_bbox, affordances=affordances))
    return Object(name=label.phrase, bbox=label.object_bbox, parts=parts)
