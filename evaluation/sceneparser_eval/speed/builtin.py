"""The built-in parser beside the same networks under transformers, at equal precision."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from sceneparser_eval.speed.results import Record, summary
from sceneparser_eval.speed.stock_networks import stock_networks
from sceneparser_eval.speed.timing import OURS
from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.config import ModelConfig
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.parsers.base import Parser
from sceneparser_ros.parsers.builtin.networks import Networks
from sceneparser_ros.parsers.builtin.parser import BuiltinParser

STOCK = "transformers"
TARGETS: dict[str, list[str]] = {"scene": [], "cup": ["cup"], "door": ["cabinet door"]}
Run = tuple[float, Scene]  # milliseconds, and the result


def load_engines(folder: Path, device: torch.device, settings: ModelConfig) -> dict[str, Parser]:
    ours = Networks.load(device, settings.dtype)
    stock = stock_networks(device, ours.dtype)
    return {OURS: BuiltinParser(OURS, ours, folder), STOCK: BuiltinParser(STOCK, stock, folder)}


def compare(engines: dict[str, Parser], images: Sequence[Rgb], case: str) -> list[Record]:
    """One record for each engine."""
    targets = TARGETS[case]
    for parser in engines.values():
        parser.parse(images[0], targets)  # kernels are chosen at the first call

    # The engines alternate, and take turns to go first, so that other load slows them alike.
    runs: dict[str, list[Run]] = {engine: [] for engine in engines}
    order = list(engines)
    for rgb in images:
        for engine in order:
            start = time.perf_counter()
            scene = engines[engine].parse(rgb, targets)
            runs[engine].append(((time.perf_counter() - start) * 1000, scene))
        order.reverse()
    return [_record(case, engine, runs[engine], runs[OURS]) for engine in engines]


def _record(case: str, engine: str, runs: list[Run], ours: list[Run]) -> Record:
    record = summary(case, engine, [ms for ms, _ in runs], ours)
    record["title"] = ", ".join(TARGETS[case]).capitalize() or "Whole scene"
    record["failed"] = sum(scene.status == "failed" for _, scene in runs)
    # Each object costs a further pass, so engines did the same work only if these agree.
    record["objects"] = float(np.mean([len(scene.objects) for _, scene in runs]))
    return record
