"""`sceneparser-train speed`: our forward and backward pass beside stock transformers'."""

import argparse
import gc
import json
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from sceneparser_eval.speed.command import device_title, standin_folder
from sceneparser_eval.standin.tabletop import write_tabletops
from sceneparser_eval.standin.widen import QUARTER
from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.models.devices import pick_device
from sceneparser_ros.models.pretrained import load_pretrained
from sceneparser_ros.parsers.vlm.config import read_config
from sceneparser_ros.parsers.vlm.vocabulary import Vocabulary
from sceneparser_training.curriculum.description import write_description
from sceneparser_training.curriculum.memory import Budget, spare_bytes
from sceneparser_training.curriculum.models import load_model, unpadded
from sceneparser_training.curriculum.network import Network
from sceneparser_training.curriculum.optimisers import Local
from sceneparser_training.curriculum.packs import answer_tokens, pack, share_out
from sceneparser_training.curriculum.recipe import read_recipe, shipped
from sceneparser_training.curriculum.run import training_dtype, training_kernels
from sceneparser_training.curriculum.samples import Sample, Samples
from sceneparser_training.examples import read_examples

SIZE = (1232, 924)  # 1,452 image tokens, so that a sample has about 1,600
Gradients = dict[str, Tensor]
Record = dict[str, Any]


def stock_inputs(
    samples: Sequence[Sample], images: Sequence[Rgb], folder: Path
) -> dict[str, Tensor]:
    """The same samples as transformers takes them: a padded batch, with labels."""
    pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
    rows = [torch.tensor(sample.tokens) for sample in samples]
    labels = pad(rows, padding_value=-100)
    for row, sample in zip(labels, samples, strict=True):
        row[: sample.answer_start] = -100
    processor = transformers.Qwen2VLImageProcessorPil.from_pretrained(folder)
    return {
        "input_ids": pad(rows),
        "attention_mask": pad([torch.ones_like(row) for row in rows]),
        "mm_token_type_ids": (pad(rows) == read_config(folder).image_token_id).int(),
        "labels": labels,
        **processor(list(images), do_resize=False, return_tensors="pt"),
    }


class _Bench:
    def __init__(self, source: Path, scratch: Path, arguments: argparse.Namespace) -> None:
        self._source = source
        self._description = scratch / "description"
        self._device = pick_device(arguments.device)
        self._repeats = arguments.repeats
        annotations = write_tabletops(scratch, arguments.samples, seed=1000, size=SIZE)
        fixed = {"batch_size": arguments.samples, "max_pixels": SIZE[0] * SIZE[1]}
        changes = ["gradient_checkpointing=auto", *arguments.set]
        self._recipe = recipe = read_recipe(shipped("paper.yaml"), changes, **fixed)
        self.dtype = getattr(torch, arguments.dtype or "", training_dtype(recipe, self._device))
        self._description.mkdir()
        self._added = write_description(source, recipe, self._description)
        self._config = config = read_config(self._description)
        vocabulary = Vocabulary(self._description, config)
        samples = Samples(read_examples(annotations, None), recipe, config, vocabulary)
        self.batch = next(samples.batches(len(recipe.stages) - 1))
        self._images = {sample.example.image: samples.pixels(sample) for sample in self.batch}
        self._weight = 1 / answer_tokens(self.batch)

    def ours(self) -> tuple[Record, Gradients]:
        recipe = self._recipe
        config = self._config
        device = self._device
        model = load_model(self._source, recipe, config, self._added, device, self.dtype)
        network = Network(model, config, training_kernels(recipe, device))
        # As in a real run, this leaves room for an optimiser that is not there.
        budget = Budget(recipe, config, self.dtype, spare_bytes(device, model, 1))
        optimiser = Local(network, recipe)
        [shares] = share_out(self.batch, 1, budget.pass_tokens)
        packs = [pack(samples, self._pixels(samples), self._weight) for samples in shares]

        def step() -> Tensor:
            optimiser.adamw.zero_grad(set_to_none=False)
            losses = []
            for packed in packs:
                network.layers.recomputed = budget.recomputed(packed)
                losses.append(optimiser.accumulate(packed, last=False))
            return torch.stack(losses).sum()

        record = self._time(step) | {"recomputed": max(map(budget.recomputed, packs))}
        optimiser.close()
        found = {name.removeprefix("model."): p.grad for name, p in optimiser.copies.items()}
        return record, {n: unpadded(n, g, config) for n, g in found.items() if g is not None}

    def stock(
        self, dtype: torch.dtype, *, checkpointing: bool, timed: bool = True
    ) -> tuple[Record, Gradients]:
        kind = transformers.Qwen2_5_VLForConditionalGeneration
        model = load_pretrained(kind, self._source, self._device, dtype=dtype).train()
        if checkpointing:
            model.gradient_checkpointing_enable()
        pairs = [self.batch[start : start + 2] for start in range(0, len(self.batch), 2)]
        batches = [stock_inputs(pair, self._pixels(pair), self._description) for pair in pairs]

        def step() -> Tensor:
            model.zero_grad()
            losses = []
            for pair, inputs in zip(pairs, batches, strict=True):
                mean = model(
                    **{k: v.to(self._device) for k, v in inputs.items()}, use_cache=False
                ).loss
                (loss := mean * answer_tokens(pair) * self._weight).backward()
                losses.append(loss.detach())
            return torch.stack(losses).sum()

        record = self._time(step) if timed else {"loss": float(step())}
        return record, {name: p.grad for name, p in model.named_parameters()}

    def _pixels(self, samples: Sequence[Sample]) -> list[Rgb]:
        return [self._images[sample.example.image] for sample in samples]

    def _time(self, step: Callable[[], Tensor]) -> Record:
        """The best repeat. The first is not counted, since it compiles and plans."""
        seconds = []
        for _ in range(self._repeats + 1):
            start = time.perf_counter()
            loss = float(step())
            seconds.append(time.perf_counter() - start)
        return {"samples_per_s": len(self.batch) / min(seconds[1:]), "loss": loss}


def _error(gradients: Gradients, exact: Gradients) -> float:
    """Relative to the whole gradient's length."""
    squares = [
        [(g.float() - exact[n].to(g.device)).norm(), exact[n].to(g.device).norm()]
        for n, g in gradients.items()
    ]
    wrong, whole = torch.tensor(squares).norm(dim=0).tolist()
    return float(wrong / whole)


def speed(arguments: argparse.Namespace) -> None:
    device = pick_device(arguments.device)
    size = QUARTER if device.type == "cpu" else None  # the whole does not fit in a usual memory
    with (
        standin_folder(arguments, device, size) as (source, name),
        tempfile.TemporaryDirectory() as scratch,
    ):
        bench = _Bench(source, Path(scratch), arguments)
        engines: dict[str, Callable[[], tuple[Record, Gradients]]] = {
            "sceneparser": bench.ours,
            "transformers": partial(bench.stock, bench.dtype, checkpointing=False),
            "transformers, checkpointing": partial(bench.stock, bench.dtype, checkpointing=True),
        }
        record, exact = bench.stock(torch.float32, checkpointing=True, timed=False)
        results = {"transformers, float32": record}
        exact = {n: g.cpu() for n, g in exact.items()}
        for engine, run in engines.items():
            gc.collect()
            record, gradients = run()
            results[engine] = record | {"gradient_error": _error(gradients, exact)}
            del gradients
    report: Record = {
        "model": name,
        "device": device_title(device),
        "dtype": str(bench.dtype).removeprefix("torch."),
        "tokens_per_sample": sum(len(s.tokens) for s in bench.batch) / len(bench.batch),
        "engines": results,
    }
    if arguments.json:
        print(json.dumps(report, indent=1))
        return
    print("{model}, {dtype}, {device}, {tokens_per_sample:.0f} tokens a sample".format(**report))
    for engine, record in results.items():
        print(f"{engine:28}", ", ".join(f"{key} {value:.4g}" for key, value in record.items()))
