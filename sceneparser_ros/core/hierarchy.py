"""The object -> part -> affordance tree that every part of the project exchanges."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, PlainSerializer

from sceneparser_ros.core.reasons import Reason

Pixel = Annotated[float, PlainSerializer(lambda value: round(value, 2), when_used="json")]
Score = Annotated[float, PlainSerializer(lambda value: round(value, 4), when_used="json")]
Box = tuple[Pixel, Pixel, Pixel, Pixel]  # x1, y1, x2, y2 in the source image
Point = tuple[Pixel, Pixel]
Metres = Annotated[float, PlainSerializer(lambda value: round(value, 5), when_used="json")]
Vector = tuple[Metres, Metres, Metres]
Quaternion = tuple[float, float, float, float]  # x, y, z, w
Status = Literal["ok", "truncated", "failed"]


def _unset(value: Any) -> bool:
    return value is None


def _empty(value: Any) -> bool:
    return not value


# Marks a field that is measured in one frame's depth, and so is not true of another frame.
FROM_DEPTH = object()
_Copy = TypeVar("_Copy", bound=BaseModel)


@cache
def _depth_fields(kind: type[BaseModel]) -> dict[str, None]:
    return {name: None for name, field in kind.model_fields.items() if FROM_DEPTH in field.metadata}


def without_3d(node: _Copy, **changes: Any) -> _Copy:
    """A shallow copy of any node of the tree, with these changes and nothing from depth."""
    return node.model_copy(update=_depth_fields(type(node)) | changes)


class Affordance(BaseModel):
    """Where on a part an action is done."""

    action: str
    score: Score = 1.0
    point: Point
    position: Annotated[Vector | None, FROM_DEPTH] = None  # in the scene's `frame_id`
    # +z points into the surface, and +x along the part's long axis. `width` is along y.
    orientation: Annotated[Quaternion | None, FROM_DEPTH] = Field(default=None, exclude_if=_unset)
    width: Annotated[Metres | None, FROM_DEPTH] = Field(default=None, exclude_if=_unset)
    # Why there is no position, if the scene has 3D.
    no_3d: Annotated[str | None, FROM_DEPTH] = Field(default=None, exclude_if=_unset)
    no_3d_code: Annotated[str | None, FROM_DEPTH] = Field(default=None, exclude_if=_unset)

    def withhold_3d(self, reason: Reason) -> None:
        """The first reason that is given stays."""
        if not self.no_3d:
            self.no_3d_code, self.no_3d = reason


class Box3D(BaseModel):
    center: Vector
    orientation: Quaternion
    size: Vector


class Part(BaseModel):
    part_name: str
    score: Score = 1.0
    bbox: Box
    box3d: Annotated[Box3D | None, FROM_DEPTH] = Field(default=None, exclude_if=_unset)
    affordances: list[Affordance] = Field(default_factory=list)


class Object(BaseModel):
    id: int | None = Field(default=None, exclude_if=_unset)  # stable within a video or stream
    name: str
    score: Score = 1.0
    bbox: Box
    box3d: Annotated[Box3D | None, FROM_DEPTH] = Field(default=None, exclude_if=_unset)
    parts: list[Part] = Field(default_factory=list)


class Answer(BaseModel):
    """The reply to one question, which is one target or the whole scene, placeholders included."""

    text: str = ""  # what a language model wrote
    objects: list[Object] = Field(default_factory=list)
    status: Status = "ok"
    error: str | None = None


class Stats(BaseModel):
    latency_ms: Pixel = 0.0
    tokens: int = 0  # written by the model, over all targets
    passes: int = 0  # decoder forward passes, the prompt's included


class Scene(BaseModel):
    """One frame's result. Only with status `ok` does an empty list mean that nothing is there."""

    image_path: str | None = Field(default=None, exclude_if=_unset)
    stamp_ns: int | None = Field(default=None, exclude_if=_unset)
    width: int = 0
    height: int = 0
    # Degrees clockwise that make the image upright. All pixels are still the image's own.
    rotate: int = Field(default=0, exclude_if=_empty)
    model: str = ""
    targets: list[str] = Field(default_factory=list)
    status: Status = "ok"
    error: str | None = Field(default=None, exclude_if=_unset)
    # The frame of all that is in metres.
    frame_id: Annotated[str | None, FROM_DEPTH] = Field(default=None, exclude_if=_unset)
    # Why a camera's frame has none.
    no_3d: Annotated[str | None, FROM_DEPTH] = Field(default=None, exclude_if=_unset)
    no_3d_code: Annotated[str | None, FROM_DEPTH] = Field(default=None, exclude_if=_unset)
    dropped: list[str] = Field(default_factory=list, exclude_if=_empty)
    dropped_codes: list[str] = Field(default_factory=list, exclude_if=_empty)  # one for each
    age_ms: Pixel | None = Field(default=None, exclude_if=_unset)  # of a followed scene's parse
    stats: Stats = Field(default_factory=Stats)
    objects: list[Object] = Field(default_factory=list)
    answers: list[Answer] = Field(default_factory=list, exclude=True)  # one for each question

    @property
    def texts(self) -> list[str]:
        return [answer.text for answer in self.answers]

    def withhold_3d(self, reason: Reason) -> None:
        self.no_3d_code, self.no_3d = reason

    def note_dropped(self, reason: Reason) -> None:
        # New lists, since a followed scene shares its parse's.
        self.dropped = [*self.dropped, reason.text]
        self.dropped_codes = [*self.dropped_codes, reason.code]

    def chains(self) -> Iterator[tuple[Object, Part, Affordance]]:
        for item in self.objects:
            for part in item.parts:
                for affordance in part.affordances:
                    yield item, part, affordance
