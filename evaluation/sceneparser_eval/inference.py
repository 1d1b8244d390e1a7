"""Putting a batch of images' questions to a parser, with an answer for every one."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sceneparser_eval.journal import Entry
from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.hierarchy import Answer
from sceneparser_ros.parsers.answers import failed_answer
from sceneparser_ros.parsers.base import MAX_TARGETS, Parser, Request, clean_targets
from sceneparser_ros.sensors.images import read_image


class Sample(NamedTuple):
    image: Path
    questions: list[str | None]  # targets, or one None for the whole scene


def file_version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


def read_sample(path: Path) -> Rgb | InputError:
    try:
        return Request(read_image(path)).rgb
    except InputError as error:
        return error


def ask(parser: Parser, batch: list[tuple[int, Sample, Rgb | InputError]]) -> list[Entry]:
    entries = []
    requests = []
    places = []
    for index, sample, rgb in batch:
        if isinstance(rgb, InputError):
            entries.append(Entry(index=index, answers=[failed_answer(rgb)] * len(sample.questions)))
            continue
        answers = [Answer()] * len(sample.questions)
        height, width = rgb.shape[:2]
        version = file_version(sample.image)
        entry = Entry(index=index, answers=answers, size=(width, height), version=version)
        entries.append(entry)
        for group in _groups(parser, sample.questions, entry.answers):
            targets = [target for n in group if (target := sample.questions[n])]
            requests.append(Request(rgb, targets))
            places.append((entry, group))
    for (entry, group), scene in zip(places, parser.parse_batch(requests), strict=True):
        for number, answer in zip(group, scene.answers, strict=True):
            entry.answers[number] = answer
    return entries


def _groups(
    parser: Parser, questions: list[str | None], answers: list[Answer]
) -> Iterator[list[int]]:
    """Questions that can share one request. Those that the parser refuses are failed here."""
    group: dict[str, int] = {}
    for number, question in enumerate(questions):
        try:
            targets = [] if question is None else clean_targets([question])
            if question is not None and not targets:
                raise InputError("the object has no name to ask for")
            parser.check_targets(targets)
        except InputError as error:
            answers[number] = failed_answer(error)
            continue
        key = "".join(targets).lower()
        if key in group or len(group) == MAX_TARGETS:
            yield list(group.values())
            group = {}
        group[key] = number
    if group:
        yield list(group.values())
