"""`sceneparser-eval bag`: a recording through the node's own logic, in real time."""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from sceneparser_eval.datasets.annotations import Annotation
from sceneparser_eval.datasets.lines import read_lines
from sceneparser_eval.matching import Rules
from sceneparser_eval.metrics import IOU, LEVELS, count_row, summarise
from sceneparser_eval.rows import Row, predicted_tree, true_tree
from sceneparser_ros.cli.common import options_of, selection_of, settings_of
from sceneparser_ros.core.boxes import iou
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.core.frame import Frame
from sceneparser_ros.core.hierarchy import Object, Scene
from sceneparser_ros.parsers.base import Parser, Request, clean_targets
from sceneparser_ros.parsers.loading import load
from sceneparser_ros.pipeline.live import Live
from sceneparser_ros.pipeline.pipeline import Pipeline
from sceneparser_ros.sensors.messages import stamp_of
from sceneparser_ros.sensors.recordings import Recording


class Slowed(Parser):
    """A parser that takes at least this long, as it would on a slower machine."""

    def __init__(self, parser: Parser, seconds: float) -> None:
        self.name = parser.name
        self.rotate = parser.rotate
        self._parser = parser
        self._seconds = seconds

    def _parse(self, requests: Sequence[Request], cancel: Event | None) -> list[Scene]:
        end = time.monotonic() + self._seconds
        scenes = self._parser.parse_batch(requests, cancel)
        time.sleep(max(end - time.monotonic(), 0))
        return scenes


class Measures:
    """Listens as the node's publishers do, and keeps numbers only."""

    def __init__(self, truth: dict[int, Annotation]) -> None:
        self.arrivals: dict[int, float] = {}
        self.times: dict[str, list[float]] = {name: [] for name in _TIMES}
        self.counts: dict[str, list[Any]] = {"scene": [], "tracked": []}
        self.switches = self.failed = 0
        self.published: list[float] = []
        self._truth = truth
        self._last: list[tuple[Object, int]] = []  # each object as last seen, and when

    def parsed(self, frame: Frame, scene: Scene) -> None:
        self.times["latency_ms"].append(self._since_arrival(frame))
        self.times["parse_ms"].append(scene.stats.latency_ms)
        self.failed += scene.status == "failed"
        self._score("scene", scene)

    def tracked(self, frame: Frame, scene: Callable[[], Scene]) -> None:
        result = scene()
        self.times["tracking_ms"].append(self._since_arrival(frame))
        self.published.append(time.monotonic())
        if result.age_ms is not None:
            self.times["result_age_ms"].append(result.age_ms)
        if self.times["result_age_ms"]:  # nothing can be followed before the first parse
            self._score("tracked", result)
        self._count_switches(result.objects, frame.stamp_ns or 0)

    def _since_arrival(self, frame: Frame) -> float:
        return (time.monotonic() - self.arrivals[frame.stamp_ns or 0]) * 1000

    def _score(self, topic: str, scene: Scene) -> None:
        if label := self._truth.get(scene.stamp_ns or 0):
            row = Row(true_tree(label.objects or ()), predicted_tree(scene.objects))
            self.counts[topic] += count_row(row, Rules())

    def _count_switches(self, objects: list[Object], stamp: int) -> None:
        """A switch is a new id on the same kind of thing, where one was within two seconds."""
        earlier = [(item, when) for item, when in self._last if 0 <= stamp - when < 2e9]
        for item in objects:
            alike = [pair for pair in earlier if pair[0].name == item.name]
            same = max(alike, key=lambda pair: iou(pair[0].bbox, item.bbox), default=None)
            if same and iou(same[0].bbox, item.bbox) >= IOU:
                earlier.remove(same)
                self.switches += same[0].id != item.id
        present = {item.id for item in objects}
        self._last = [pair for pair in earlier if pair[0].id not in present]
        self._last += [(item, stamp) for item in objects]


_TIMES = ("latency_ms", "parse_ms", "result_age_ms", "tracking_ms")


def replay(
    recording: Recording, pipeline: Pipeline, targets: list[str], truth: dict[int, Annotation]
) -> dict[str, Any]:
    measures = Measures(truth)
    live = Live({"": pipeline}, measures)
    live.targets = targets
    live.cameras[""].synchronizer.wiring = recording.wiring
    began = None
    try:
        for role, message, when in recording.messages(live.cameras[""].synchronizer.transforms):
            if role == "image" and began is None:
                began = time.monotonic() - when
            while began is not None and (early := began + when - time.monotonic()) > 0:
                time.sleep(min(early, 0.05))
                live.poll()
            if role == "image":
                measures.arrivals[stamp_of(message)] = time.monotonic()
            live.receive("", role, message)
        time.sleep(pipeline.config.max_wait)
        live.poll()
        live.worker.finish()
    finally:
        live.stop()
    if not measures.published:
        raise InputError(f"{recording.path}: no frame lies between --start and --end")
    if truth and not truth.keys() & measures.arrivals.keys():
        raise InputError("no annotation has the stamp_ns of one of the bag's images")
    return _summary(measures, live.cameras[""].health.dropped)


def _summary(measures: Measures, dropped: int) -> dict[str, Any]:
    gaps = np.diff(measures.published) * 1000
    result: dict[str, Any] = {
        "frames": len(measures.published),
        "parsed": len(measures.times["parse_ms"]),
        "dropped": dropped,
        "failed": measures.failed,
        "id_switches": measures.switches,
        "tracked_hz": round(1000 / gaps.mean(), 2) if len(gaps) else None,
        "jitter_ms": round(gaps.std(), 2) if len(gaps) else None,
    }
    for name, values in measures.times.items():
        figures = np.percentile(values, [50, 95, 100]).round(2).tolist() if values else [None] * 3
        result[name] = dict(zip(("p50", "p95", "max"), figures, strict=True))
    for topic, counts in measures.counts.items():
        if counts:
            result[f"{topic}_f1"] = {n: round(summarise(counts)[n]["f1"], 4) for n in LEVELS}
    return result


def _truth(path: Path | None) -> dict[int, Annotation]:
    labels = list(read_lines(path, Annotation)) if path else []
    if any(label.stamp_ns is None for label in labels):
        raise InputError(f"{path}: each line needs the stamp_ns of its frame")
    return {label.stamp_ns or 0: label for label in labels}


def bag_command(arguments: argparse.Namespace) -> None:
    with naming(arguments.bag):
        recording = Recording(arguments.bag, selection_of(arguments), arguments.tf_namespace)
    truth = _truth(arguments.annotations)
    targets = clean_targets(arguments.target)
    parser = load(arguments.model, **settings_of(arguments))
    parser.check_targets(targets)
    pipeline = Pipeline(Slowed(parser, arguments.slow_to / 1000), options_of(arguments))
    result = replay(recording, pipeline, targets, truth)
    if arguments.json:
        print(json.dumps(result, indent=1))
        return
    for name, value in result.items():
        shown = (
            "  ".join(f"{k} {v}" for k, v in value.items()) if isinstance(value, dict) else value
        )
        print(f"{name:14} {shown}")
