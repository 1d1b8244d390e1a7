"""Annotations as trees to train on, checked before any GPU time is spent."""

import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from sceneparser_eval.datasets.annotations import Annotation
from sceneparser_eval.datasets.lines import decoded_lines, raw_lines
from sceneparser_eval.datasets.paths import Paths
from sceneparser_eval.distributed import ALONE, Processes
from sceneparser_ros.cli.common import progress_bar
from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.parsers.base import MAX_ASPECT_RATIO
from sceneparser_ros.sensors.images import checked_size

log = logging.getLogger(__name__)

SLACK = 2  # pixels by which labelling tools round a box out of its image
MAX_LISTED = 50
_CHUNK_SIZE = 32  # images that a thread takes at once; a future for each would outweigh them
_UNREADABLE = (0, 0)  # as a size
_decode = msgspec.json.Decoder(Annotation).decode

Item = TypeVar("Item")


class LabelledImage(NamedTuple):
    """An example that is not checked yet."""

    source: str  # for messages
    image: Path
    annotation: Annotation
    stated_size: Size | None = None  # of the image as the labelling tool showed it


class Example(NamedTuple):
    source: str  # file and line
    image: Path
    size: Size
    labels: Annotation | bytes  # a line of JSON takes a fifth of its tree's memory

    @property
    def annotation(self) -> Annotation:
        return _decode(self.labels) if isinstance(self.labels, bytes) else self.labels


class _CheckResult(NamedTuple):
    source: str
    image: Path
    size: Size
    faults: tuple[str, ...]


def read_examples(
    path: Path, root: Path | None, *, skip_bad: bool = False, processes: Processes = ALONE
) -> list[Example]:
    """Each process checks its share of the lines, and gets them all."""
    paths = Paths.of(path, root)
    lines = list(raw_lines(path))
    count = processes.count
    if count > 1:
        crc = 0
        for _, line in lines:
            crc = zlib.crc32(line, crc)
        sums = processes.gather(crc)
        if len(set(sums)) > 1:
            raise InputError(f"{path} is not the same file on every machine")

    def check(some: Sequence[tuple[int, bytes]]) -> list[_CheckResult]:
        return [
            _check_image(f"{path}:{number}", paths.find(annotation.image_path), annotation)
            for number, annotation in decoded_lines(path, some, Annotation)
        ]

    mine = lines[processes.rank :: count]
    shares = processes.each(lambda: _on_threads(check, mine, hidden=processes.rank > 0))
    results = [shares[index % count][index // count] for index in range(len(lines))]
    return _valid_examples(results, [line for _, line in lines], skip_bad)


def check_examples(labelled: list[LabelledImage], skip_bad: bool) -> list[Example]:
    def check(some: Sequence[LabelledImage]) -> list[_CheckResult]:
        return [_check_image(entry.source, entry.image, entry.annotation) for entry in some]

    results = _on_threads(check, labelled)
    for entry, result in zip(labelled, results, strict=True):
        # Never skipped: a tool that ignores EXIF has misplaced the labels of every turned image.
        if result.size != _UNREADABLE and entry.stated_size not in (None, result.size):
            raise InputError(
                f"{entry.source}: labelled as {entry.stated_size}, "
                f"but upright by its EXIF it is {result.size}"
            )
    return _valid_examples(results, [entry.annotation for entry in labelled], skip_bad)


def _on_threads(
    check: Callable[[Sequence[Item]], list[_CheckResult]],
    items: Sequence[Item],
    *,
    hidden: bool = False,
) -> list[_CheckResult]:
    tasks = (items[start : start + _CHUNK_SIZE] for start in range(0, len(items), _CHUNK_SIZE))
    results: list[_CheckResult] = []
    with ThreadPoolExecutor() as pool, progress_bar(hidden=hidden) as progress:
        bar = progress.add_task("checking", total=len(items))
        for some in pool.map(check, tasks):
            results += some
            progress.advance(bar, len(some))
    return results


def _valid_examples(
    results: Sequence[_CheckResult], labels: Sequence[Annotation | bytes], skip_bad: bool
) -> list[Example]:
    """Every fault is named by its source. Unless such images are to be skipped, that stops here."""
    warn([f"{result.source}: {fault}" for result in results for fault in result.faults])
    examples = [
        Example(result.source, result.image, result.size, label)
        for result, label in zip(results, labels, strict=True)
        if not result.faults
    ]
    bad = len(results) - len(examples)
    if bad and not skip_bad:
        raise InputError(
            f"{bad} of {len(results)} images have faults; mend them, or pass --skip-bad-lines"
        )
    if not examples:
        raise InputError("there is no annotated image to learn from")
    return examples


def warn(faults: list[str]) -> None:
    for fault in faults[:MAX_LISTED]:
        log.warning("%s", fault)
    if len(faults) > MAX_LISTED:
        log.warning("and %d more", len(faults) - MAX_LISTED)


def _check_image(source: str, image: Path, annotation: Annotation) -> _CheckResult:
    try:
        size = checked_size(image)
        if max(size) > MAX_ASPECT_RATIO * min(size):
            raise InputError(f"too narrow: {size}")
    except InputError as error:
        return _CheckResult(source, image, _UNREADABLE, (f"{image}: {error}",))
    return _CheckResult(source, image, size, tuple(_faults(annotation, size)))


def _faults(annotation: Annotation, size: Size) -> Iterator[str]:
    least = -SLACK
    right = size[0] + SLACK
    bottom = size[1] + SLACK

    def fault(place: tuple[float, ...] | None) -> str | None:
        if place is None:
            return "has no box"
        x1, y1, x2, y2 = place if len(place) == 4 else place * 2
        if len(place) == 4 and not (x1 < x2 and y1 < y2):
            return f"has an inverted or empty box {list(place)}; expected [x1, y1, x2, y2]"
        if x1 < least or y1 < least or x2 > right or y2 > bottom:
            return f"at {list(place)} is outside the {size[0]}x{size[1]} image"
        return None

    for item in annotation.objects or ():
        if not (item.phrase or "").strip():
            yield "an object has no phrase"
        if found := fault(item.object_bbox):
            yield f"{item.phrase!r} {found}"
        for part in item.parts or ():
            if not (part.part_name or "").strip():
                yield f"a part of {item.phrase!r} has no part_name"
            if found := fault(part.part_bbox):
                yield f"{item.phrase!r} > {part.part_name!r} {found}"
            for a in part.affordances or ():
                for place in (a.affordance_bbox, *(a.sampled_points or ())):
                    if place and (found := fault(place)):
                        yield f"{item.phrase!r} > {part.part_name!r} > {a.action!r} {found}"
