"""`sceneparser-eval speed`."""

import argparse
import importlib.util
import json
import logging
import multiprocessing
import platform
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import torch
from rich.console import Console

from sceneparser_eval.speed import results
from sceneparser_eval.speed.cases import CASES
from sceneparser_eval.speed.timing import OURS, Plan, Timings, time_engine, time_floor
from sceneparser_eval.standin import standin_path
from sceneparser_eval.standin.tabletop import tabletops
from sceneparser_eval.standin.widen import Size, widen
from sceneparser_ros.cli.common import settings_of
from sceneparser_ros.core.config import ModelConfig
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.extras import require
from sceneparser_ros.core.files import finished
from sceneparser_ros.models.devices import pick_device, pick_dtype
from sceneparser_ros.models.hub import model_folder
from sceneparser_ros.models.kernels import network_dtype
from sceneparser_ros.parsers.builtin.manifest import MANIFEST, SHIPPED
from sceneparser_ros.parsers.loading import BUILTIN

log = logging.getLogger(__name__)
Result = TypeVar("Result")


def _apart(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def standin_folder(
    arguments: argparse.Namespace, device: torch.device, size: Size | None = None
) -> Iterator[tuple[Path, str]]:
    """The checkpoint to time, as --model and --widen say, and what to call it."""
    folder = model_folder(arguments.model) if arguments.model else standin_path()
    name = arguments.model or "stand-in"
    by_default = device.type == "cuda" and not arguments.model
    if not (by_default if arguments.widen is None else arguments.widen):
        yield folder, name
        return
    with tempfile.TemporaryDirectory() as scratch:
        parameters = _apart(widen, folder, Path(scratch), size)
        yield Path(scratch), f"{name} widened to {parameters / 1e9:.2f}B"


def device_title(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{torch.get_num_threads()} {platform.machine()} CPU threads"


def speed(arguments: argparse.Namespace) -> None:
    settings = ModelConfig.checked(**settings_of(arguments))
    device = pick_device(settings.device)
    if arguments.chart:
        require("eval", "matplotlib")
    folder = _builtin_folder(arguments.model)
    if folder:
        report = _time_builtin(arguments, folder, device, settings)
    else:
        report = _time_decoder(arguments, device, settings)
    _show(report | {"device": device_title(device), "seed": arguments.seed}, arguments)


def _builtin_folder(model: str | None) -> Path | None:
    """The folder of its heads, if the model is the built-in parser or a taught one."""
    if not model:
        return None
    folder = SHIPPED if model == BUILTIN else model_folder(model)
    return folder if (folder / MANIFEST).exists() else None


def _chosen_cases(asked: list[str] | None, known: Collection[str]) -> list[str]:
    if unknown := set(asked or ()) - set(known):
        raise InputError(f"no case is called {min(unknown)}; there are: {', '.join(known)}")
    return asked or list(known)


def _time_builtin(
    arguments: argparse.Namespace, folder: Path, device: torch.device, settings: ModelConfig
) -> dict[str, Any]:
    from sceneparser_eval.speed import builtin  # imports transformers, which takes seconds

    cases = _chosen_cases(arguments.cases, builtin.TARGETS)
    if arguments.widen or arguments.soak or settings.quantize != "none":
        raise InputError("--widen, --soak and --quantize are for checkpoints only")
    engines = builtin.load_engines(folder, device, settings)
    images = [scene.draw() for scene in islice(tabletops(arguments.seed), arguments.scenes)]
    return {
        "model": arguments.model,
        "dtype": str(network_dtype(settings.dtype, device)).removeprefix("torch."),
        "quantize": settings.quantize,
        "floor_ms_per_token": None,
        "engines": {},
        "not_run": {},
        "results": [row for case in cases for row in builtin.compare(engines, images, case)],
    }


def _time_decoder(
    arguments: argparse.Namespace, device: torch.device, settings: ModelConfig
) -> dict[str, Any]:
    cases = _chosen_cases(arguments.cases, CASES)
    with standin_folder(arguments, device) as (folder, name):
        plan = Plan(
            folder,
            settings,
            cases,
            arguments.scenes,
            min(arguments.peer_scenes or arguments.scenes, arguments.scenes),
            arguments.warm_up,
            arguments.soak,
            arguments.seed,
        )
        timings, skipped = _time_engines(arguments.peers, plan)
        # The floor is for unquantised weights, which take longer to read.
        floor_ms = _apart(time_floor, plan) if settings.quantize == "none" else None

    return {
        "model": name,
        "dtype": str(pick_dtype(settings.dtype, device)).removeprefix("torch."),
        "quantize": settings.quantize,
        "floor_ms_per_token": floor_ms,
        "engines": {
            name: {"start_s": t.start_s, "memory_gb": t.memory_gb, "soak_gb": t.soak_gb}
            for name, t in timings.items()
        },
        "not_run": skipped,
        "results": results.records(plan, timings, floor_ms),
    }


def _time_engines(peers: list[str], plan: Plan) -> tuple[dict[str, Timings], dict[str, str]]:
    log.info("timing %s", OURS)
    timings = {OURS: _apart(time_engine, OURS, plan, time.time())}
    skipped = {}
    for engine in peers:
        if plan.settings.quantize != "none":
            skipped[engine] = f"its weights would have more bits than {plan.settings.quantize}"
            continue
        if engine == "vllm" and importlib.util.find_spec("vllm") is None:
            skipped[engine] = "not installed"
            continue
        log.info("timing %s", engine)
        try:
            timings[engine] = _apart(time_engine, engine, plan, time.time())
        except Exception as error:  # one peer's failure should not cost the other figures
            skipped[engine] = " ".join(repr(error).split())[:300]
    return timings, skipped


def _show(report: dict[str, Any], arguments: argparse.Namespace) -> None:
    title = "{model}, {dtype}, {device}".format(**report)
    if arguments.json:
        print(json.dumps(report, indent=1))
    else:
        console = Console(highlight=False, markup=False, width=120)
        console.print(title, results.table(report["results"]))
        for name, engine in report["engines"].items():
            soak = " ".join(f"{gb:.2f}" for gb in engine["soak_gb"])
            facts = "first result after {start_s:.1f} s, peak memory {memory_gb:.2f} GB"
            console.print(f"{name}: {facts.format(**engine)}" + (f", soak {soak}" if soak else ""))
        for name, reason in report["not_run"].items():
            console.print(f"{name}: not run, {reason}")
    if arguments.out:
        with finished(arguments.out) as path:
            path.write_text(json.dumps(report, indent=1))
    if arguments.chart:
        results.draw_chart(report["results"], title, arguments.chart)
