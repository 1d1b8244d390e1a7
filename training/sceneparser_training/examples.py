"""Annotations as trees to train on, checked before any GPU time is spent."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from sceneparser_eval.annotations import Annotation
from sceneparser_eval.lines import numbered_lines
from sceneparser_eval.paths import Paths
from sceneparser_ros.cli.common import progress_bar
from sceneparser_ros.errors import InputError
from sceneparser_ros.parsers.base import MAX_ASPECT_RATIO
from sceneparser_ros.protocol.coordinates import Size
from sceneparser_ros.sensors.images import checked_size

log = logging.getLogger(__name__)

SLACK = 2  # pixels by which labelling tools round a box out of its image
MOST_LISTED = 50


class Example(NamedTuple):
    source: str  # file and line
    image: Path
    size: Size
    annotation: Annotation


def read_examples(path: Path, root: Path | None, *, skip_bad: bool = False) -> list[Example]:
    paths = Paths.of(path, root)
    lines = [(f"{path}:{number}", a) for number, a in numbered_lines(path, Annotation)]
    return checked([(source, paths.find(a.image_path), a) for source, a in lines], skip_bad)


def checked(labelled: list[tuple[str, Path, Annotation]], skip_bad: bool) -> list[Example]:
    """Every fault is named by its source. Unless such images are to be skipped, that stops here."""
    examples, faults = [], []
    with ThreadPoolExecutor() as pool, progress_bar() as progress:
        sizes = progress.track(
            pool.map(_size, (image for _, image, _ in labelled)),
            len(labelled),
            description="checking",
        )
        for (source, image, annotation), size in zip(labelled, sizes, strict=True):
            found = [size] if isinstance(size, str) else list(_faults(annotation, size))
            faults += [f"{source}: {fault}" for fault in found]
            if not found and not isinstance(size, str):
                examples.append(Example(source, image, size, annotation))
    warn(faults)
    if faults and not skip_bad:
        bad = len(labelled) - len(examples)
        raise InputError(
            f"{bad} of {len(labelled)} images have faults; mend them, or pass --skip-bad-lines"
        )
    if not examples:
        raise InputError("there is no annotated image to learn from")
    return examples


def warn(faults: list[str]) -> None:
    for fault in faults[:MOST_LISTED]:
        log.warning("%s", fault)
    if len(faults) > MOST_LISTED:
        log.warning("and %d more", len(faults) - MOST_LISTED)


def _size(image: Path) -> Size | str:
    try:
        size = checked_size(image)
    except InputError as error:
        return f"{image}: {error}"
    return size if max(size) <= MAX_ASPECT_RATIO * min(size) else f"{image}: too narrow: {size}"


def _faults(annotation: Annotation, size: Size) -> Iterator[str]:
    def place(what: str, values: tuple[float, ...] | None) -> Iterator[str]:
        if values is None:
            yield f"{what} has no box"
        elif len(values) == 4 and not (values[0] < values[2] and values[1] < values[3]):
            yield f"{what} has an inverted or empty box {list(values)}; expected [x1, y1, x2, y2]"
        elif not all(-SLACK <= v <= size[i % 2] + SLACK for i, v in enumerate(values)):
            yield f"{what} at {list(values)} is outside the {size[0]}x{size[1]} image"

    for item in annotation.objects or ():
        if not (item.phrase or "").strip():
            yield "an object has no phrase"
        yield from place(repr(item.phrase), item.object_bbox)
        for part in item.parts or ():
            if not (part.part_name or "").strip():
                yield f"a part of {item.phrase!r} has no part_name"
            yield from place(f"{item.phrase!r} > {part.part_name!r}", part.part_bbox)
            for a in part.affordances or ():
                for values in filter(None, [a.affordance_bbox, *(a.sampled_points or ())]):
                    yield from place(f"{item.phrase!r} > {part.part_name!r} > {a.action!r}", values)
