"""Running one engine through the cases. Each engine gets a process, and so its own memory."""

import resource
import time
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import torch

from sceneparser_eval.speed import peers
from sceneparser_eval.speed.cases import CASES, Case
from sceneparser_eval.standin.tabletop import tabletops
from sceneparser_ros.core.config import ModelConfig
from sceneparser_ros.core.hierarchy import Scene
from sceneparser_ros.models.devices import pick_device, pick_dtype
from sceneparser_ros.parsers.base import Parser, Request
from sceneparser_ros.parsers.vlm.config import read_config
from sceneparser_ros.parsers.vlm.parser import VlmParser

OURS = "sceneparser"


@dataclass(frozen=True)
class Plan:
    folder: Path
    settings: ModelConfig
    cases: list[str]
    scenes: int
    peer_scenes: int
    warm_up: int
    soak: int
    seed: int


@dataclass
class Timings:
    start_s: float = 0.0  # from starting the process to the first result
    memory_gb: float = 0.0  # peak
    soak_gb: list[float] = field(default_factory=list)  # in use after each tenth of the soak
    cases: dict[str, list[tuple[float, Scene]]] = field(default_factory=dict)  # milliseconds


def load_engine(engine: str, folder: Path, device: torch.device, settings: ModelConfig) -> Parser:
    """Every engine gets the same number format, and sees as many pixels."""
    if engine == OURS:
        return VlmParser(OURS, folder, device, settings)
    dtype = pick_dtype(settings.dtype, device)
    if engine == "vllm":
        return peers.Vllm(folder, dtype, max_pixels=settings.max_pixels)
    return peers.Transformers(
        folder, device, dtype, compiled=engine == "compiled", max_pixels=settings.max_pixels
    )


def time_engine(engine: str, plan: Plan, started: float) -> Timings:
    device = pick_device(plan.settings.device)
    parser = load_engine(engine, plan.folder, device, plan.settings)
    parser.parse(next(tabletops(plan.seed + 1)).draw())
    timings = Timings(start_s=time.time() - started)
    if engine == OURS:
        _warm_up(parser, plan)
        if plan.soak:  # first, so that it shows one camera's memory and not a batch's
            timings.soak_gb = _soak(parser, plan, device)
    for name in plan.cases:
        if engine == OURS:
            timings.cases[name] = _time_case(parser, CASES[name], plan.scenes, plan)
        elif CASES[name].peers:
            if engine != "generate":  # they compile for each batch size
                for trial in CASES[name].trials(2, plan.seed + 3):
                    parser.parse(trial.rgb, trial.targets)
            timings.cases[name] = _time_case(parser, CASES[name], plan.peer_scenes, plan)
    if device.type == "cuda":
        timings.memory_gb = torch.cuda.max_memory_reserved(device) / 1e9
    else:
        timings.memory_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return timings


def _warm_up(parser: Parser, plan: Plan) -> None:
    """Other scenes than the timed ones, as a robot will have seen after its first seconds."""
    for scene in islice(tabletops(plan.seed + 2), plan.warm_up):
        parser.parse(scene.draw())


def _time_case(parser: Parser, case: Case, count: int, plan: Plan) -> list[tuple[float, Scene]]:
    results: list[tuple[float, Scene]] = []
    trials = case.trials(count, plan.seed)
    while batch := list(islice(trials, parser.batch_size if case.batched else 1)):
        stream = f"{case.title} {len(results)}"
        if isinstance(parser, VlmParser):
            if case.forget:
                parser.forget()
            if batch[0].previous is not None:
                parser.parse(batch[0].previous, stream=stream)
        start = time.perf_counter()
        scenes = parser.parse_batch([Request(t.rgb, t.targets, stream) for t in batch])
        each = (time.perf_counter() - start) * 1000 / len(batch)
        results += [(each, scene) for scene in scenes]
    if case.forget:
        _warm_up(parser, plan)
    return results


def _soak(parser: Parser, plan: Plan, device: torch.device) -> list[float]:
    scenes = tabletops(plan.seed + 4, room_to_sway=True)
    frames = (scene.swayed(frame).draw() for scene in scenes for frame in range(20))
    used = []
    for _ in range(10):
        for rgb in islice(frames, max(plan.soak // 10, 1)):
            parser.parse(rgb)
        if device.type == "cuda":
            used.append(torch.cuda.memory_reserved(device) / 1e9)
        else:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            used.append(pages * resource.getpagesize() / 1e9)
    return used


def time_floor(plan: Plan) -> float:
    """Milliseconds to read as many bytes as the decoder has: the least that one pass can take."""
    device = pick_device(plan.settings.device)
    size = read_config(plan.folder).text.weights * pick_dtype(plan.settings.dtype, device).itemsize
    block = torch.ones(size // 4, device=device)
    times = []
    for _ in range(10):
        start = time.perf_counter()
        block.sum().item()
        times.append(time.perf_counter() - start)
    return min(times) * 1000
