"""One run: check everything, then train stage by stage."""

import gc
import hashlib
import json
import logging
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import torch
from torch.utils.tensorboard import SummaryWriter

from sceneparser_eval.distributed import Processes
from sceneparser_ros.cli.common import progress_bar
from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.models.hub import model_folder
from sceneparser_ros.models.kernels import network_dtype
from sceneparser_ros.parsers.vlm.config import read_config
from sceneparser_ros.parsers.vlm.kernels import Kernels, has_triton
from sceneparser_ros.parsers.vlm.vocabulary import Vocabulary
from sceneparser_ros.pipeline.batches import read_ahead
from sceneparser_training.curriculum.description import write_description
from sceneparser_training.curriculum.exemplars import record_exemplars
from sceneparser_training.curriculum.folder import RunFolder
from sceneparser_training.curriculum.memory import Budget, spare_bytes
from sceneparser_training.curriculum.models import load_model, save_model
from sceneparser_training.curriculum.network import Network, compiled_kernels
from sceneparser_training.curriculum.optimisers import Local, Optimiser, Zero2, schedule
from sceneparser_training.curriculum.packs import Pack, answer_tokens, pack, share_out
from sceneparser_training.curriculum.recipe import Recipe
from sceneparser_training.curriculum.samples import Sample, Samples
from sceneparser_training.curriculum.validation import Validation
from sceneparser_training.examples import Example, read_examples

log = logging.getLogger(__name__)

METRICS = "metrics.json"
_SECONDS_A_LINE = 30  # where there is no terminal for the progress bar


class _Pass(NamedTuple):
    pack: Pack
    ends: list[Sample] | None  # the step's samples, if this is its last pass


def training_dtype(recipe: Recipe, device: torch.device) -> torch.dtype:
    wanted = recipe.bf16_on_cpu if device.type == "cpu" else recipe.bf16
    has_it = network_dtype("auto", device) == torch.bfloat16
    return torch.bfloat16 if wanted and has_it else torch.float32


def training_kernels(recipe: Recipe, device: torch.device) -> Kernels:
    return compiled_kernels() if recipe.compile and has_triton(device) else Kernels()


class Run:
    """Making one checks the annotations, and loads no weights."""

    def __init__(
        self,
        recipe: Recipe,
        processes: Processes,
        device: torch.device,
        read: Callable[..., list[Example]] = read_examples,
    ) -> None:
        self.recipe = recipe
        self._processes = processes
        self._device = device
        options = {"root": recipe.root, "skip_bad": recipe.skip_bad_lines, "processes": processes}
        self.validation = Validation(recipe, partial(read, **options))
        self.source = model_folder(recipe.model)
        self._scratch = tempfile.TemporaryDirectory()
        self._description = Path(self._scratch.name)
        training = self.validation.training
        labels = (label for example in training for label in example.annotation.objects or ())
        names = (label.phrase for label in labels if label.phrase)
        self._added = write_description(self.source, recipe, self._description, names)
        self._config = config = read_config(self._description)
        self.samples = Samples(training, recipe, config, Vocabulary(self._description, config))
        steps = map(self.samples.steps, range(len(recipe.stages)))
        self._starts = [0, *accumulate(steps)]  # of each stage, and the end

    @cached_property
    def folder(self) -> RunFolder:
        # Of one JSON list, as stored runs have it, but never all in memory.
        content = hashlib.sha256()
        for index, example in enumerate(self.validation.training):
            content.update(b"," if index else b"[")
            content.update(msgspec.json.encode((example.size, example.annotation.objects)))
        content.update(b"]")
        identity = self.recipe.identity() | {"annotations": content.hexdigest()}
        return RunFolder(self.recipe.out, identity, self._processes)

    def train(self, *, overwrite: bool = False) -> None:
        inputs = {
            "the model to start from": self.source,
            "the annotations": self.recipe.annotations,
            "the validation annotations": self.recipe.validation,
        }
        done = self.folder.begin(inputs, overwrite=overwrite)
        held = self.validation
        log.info(
            "%d images, %d steps on %d x %s; validating on %d images of %s",
            *(len(self.samples), self._starts[-1], self._processes.count),
            *(self._device.type, len(held.examples), held.source),
        )
        record_exemplars(
            held.training, self.source, self._description, self._processes, self._device
        )
        self._load()
        if done:
            log.info("resuming after step %d", done)
            self._optimiser.load(self.recipe.out / f"checkpoint-{done}")
        first = not self._processes.rank
        self._tensorboard = (
            SummaryWriter(self.recipe.out / "logs", purge_step=done + 1) if first else None
        )
        try:
            with progress_bar(hidden=not first) as self._progress:
                self._task = self._progress.add_task("", total=self._starts[-1], completed=done)
                for stage, start in enumerate(self._starts[:-1]):
                    if done < self._starts[stage + 1]:
                        self._stage(stage, max(done - start, 0))
        except torch.OutOfMemoryError:
            raise ModelError(
                "out of GPU memory; set gradient_checkpointing=always, lower pass_tokens or "
                "max_pixels, or use the lora configuration"
            ) from None
        finally:
            if self._tensorboard:
                self._tensorboard.close()
        self.folder.drop_checkpoints(math.inf)
        self._optimiser.close()
        del self._optimiser, self._network
        log.info("the model is in %s", self.folder.final)

    def _load(self) -> None:
        recipe = self.recipe
        config = self._config
        processes = self._processes
        device = self._device
        dtype = training_dtype(recipe, self._device)
        model = load_model(self.source, recipe, config, self._added, device, dtype)
        self._network = Network(model, config, training_kernels(recipe, device))
        spare = min(processes.gather(spare_bytes(device, model, processes.count)))
        if spare <= 0:
            raise ModelError(
                f"{recipe.model} and its optimiser do not fit on {processes.count} x {device}; "
                "use more GPUs, or the lora configuration"
            )
        self._budget = Budget(recipe, config, dtype, spare)
        self._optimiser: Optimiser = (
            Zero2(self._network, recipe, dtype)
            if processes.count > 1
            else Local(self._network, recipe)
        )

    def _passes(self, stage: int, first: int) -> Iterator[_Pass]:
        with ThreadPoolExecutor(4) as pool:
            for batch in self.samples.batches(stage, first):
                shares = share_out(batch, self._processes.count, self._budget.pass_tokens)
                mine = shares[self._processes.rank]
                for number, samples in enumerate(mine, 1):
                    weight = 1 / answer_tokens(batch)
                    if not samples:  # the process still takes part, with a weightless sample
                        samples = batch[:1]
                        weight = 0
                    images = list(pool.map(self.samples.pixels, samples))
                    yield _Pass(
                        pack(samples, images, weight), batch if number == len(mine) else None
                    )

    def _stage(self, stage: int, step: int) -> None:
        recipe = self.recipe
        optimiser = self._optimiser
        steps = self.samples.steps(stage)
        if not step:
            optimiser.forget()
        losses = []
        started = time.perf_counter()
        last_logged = -math.inf
        for [(packed, batch)] in read_ahead(self._passes(stage, step), 1):
            self._network.layers.recomputed = self._budget.recomputed(packed)
            losses.append(optimiser.accumulate(packed, last=batch is not None))
            if batch is None:
                continue
            share = schedule(step, steps, recipe.warmup_ratio)
            peak = recipe.stages[stage]
            rates = share * peak.learning_rate, share * peak.vision_learning_rate
            optimiser.set_rates(*rates)
            norm = optimiser.step()
            step = step + 1
            loss = sum(self._processes.gather(float(torch.stack(losses).sum())))
            done = self._starts[stage] + step
            if not math.isfinite(loss + norm):
                raise ModelError(
                    f"step {done}: the loss or its gradient is not finite; lower the learning rate"
                )
            speed = len(batch) / (time.perf_counter() - started)
            self._record(
                "train", done, loss=loss, gradient_norm=norm, samples_per_second=speed,
                learning_rate=rates[0], vision_learning_rate=rates[1],
                pseudo_share=sum(sample.pseudo for sample in batch) / len(batch),
            )  # fmt: skip
            state = f"stage {stage + 1}, loss {loss:.3f}, {speed:.1f} samples/s"
            self._progress.update(self._task, completed=done, description=state)
            if self._progress.disable and time.monotonic() > last_logged + _SECONDS_A_LINE:
                log.info("step %d of %d: %s", done, self._starts[-1], state)
                last_logged = time.monotonic()
            self._save_progress(stage, done, ends_stage=step == steps)
            losses = []
            started = time.perf_counter()

    def _save_progress(self, stage: int, done: int, *, ends_stage: bool) -> None:
        """Validate, export and checkpoint, as each is due."""
        last = done == self._starts[-1]
        if ends_stage or done % self.recipe.validation_steps == 0:
            results = self._validate(done)
        if ends_stage:
            with self.folder.writing("final" if last else f"stage-{stage + 1}") as folder:
                if not self._processes.rank:
                    save_model(self._network.model, self._config, self._description, folder)
                    (folder / METRICS).write_text(json.dumps(results, indent=1))
        if not last and (ends_stage or done % self.recipe.checkpoint_steps == 0):
            if self._tensorboard:
                self._tensorboard.flush()
            with self.folder.writing(f"checkpoint-{done}") as folder:
                self._optimiser.save(folder)
            self.folder.drop_checkpoints(done)

    def _validate(self, done: int) -> dict[str, Any]:
        results = self.validation(self._network.model, self._description, self._processes)
        gc.collect()  # the decoder's graphs hold GPU memory that training needs
        for level, scores in results.items():
            values = {key: scores[key]["f1"] for key in ("L1", "L2", "L3")}
            values["ParseRate"] = scores["ParseRate"]
            self._record(f"validation_{level}", done, **values)
            log.info(
                "step %d, %s level: %s",
                done,
                level,
                ", ".join(f"{k} {v:.3f}" for k, v in values.items()),
            )
        return results

    def _record(self, group: str, step: int, /, **values: float) -> None:
        if self._tensorboard:
            for name, value in values.items():
                self._tensorboard.add_scalar(f"{group}/{name}", value, step)
