"""AdamW on float32 copies of the weights: in one process, or shared out by DeepSpeed ZeRO-2."""

import logging
import math
from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sceneparser_training.curriculum.packs import Pack
from sceneparser_training.curriculum.recipe import Recipe

# Gradients sent at once. Ten times as many, the default, take memory that activations count on.
BUCKET = 50_000_000


def schedule(step: int, steps: int, warmup_ratio: float) -> float:
    """The share of the peak learning rate: a linear warm-up, then half a cosine."""
    warmup = math.ceil(steps * warmup_ratio)
    if step < warmup:
        return step / warmup
    return (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2


def _adamw(parameters: dict[str, Tensor], recipe: Recipe) -> torch.optim.AdamW:
    groups: dict[tuple[bool, bool], list[Tensor]] = {}
    for name, tensor in parameters.items():
        vision = ".visual." in name and ".merger." not in name
        groups.setdefault((vision, tensor.ndim > 1), []).append(tensor)
    return torch.optim.AdamW(
        [
            {"params": tensors, "vision": vision, "weight_decay": recipe.weight_decay * decays}
            for (vision, decays), tensors in groups.items()
        ],
        fused=True,
    )


class Optimiser(ABC):
    adamw: torch.optim.AdamW

    @abstractmethod
    def accumulate(self, pack: Pack, *, last: bool) -> Tensor:
        """Add the pack's gradients to the step's, and return its loss."""

    @abstractmethod
    def step(self) -> float:
        """Clip, update and clear the gradients. Returns their norm."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Let go of the model, whose hooks would keep everything in memory."""

    def set_rates(self, main: float, vision: float) -> None:
        for group in self.adamw.param_groups:
            group["lr"] = vision if group["vision"] else main

    def forget(self) -> None:
        """Each stage starts with fresh moments."""
        for state in self.adamw.state.values():
            for tensor in state.values():
                tensor.zero_()


class Local(Optimiser):
    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        self._network = network
        self._clip = recipe.max_grad_norm
        self._live = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self.copies = {name: p.detach().float() for name, p in self._live.items()}
        # Summed in float32: one process adds up too many passes for bfloat16.
        self._hooks = [
            p.register_post_accumulate_grad_hook(partial(_move_gradient, self.copies[name]))
            for name, p in self._live.items()
        ]
        self.adamw = _adamw(self.copies, recipe)

    def accumulate(self, pack: Pack, *, last: bool) -> Tensor:
        loss: Tensor = self._network(pack)
        loss.backward()
        return loss.detach()

    def step(self) -> float:
        norm = nn.utils.clip_grad_norm_(self.copies.values(), self._clip)
        self.adamw.step()
        self.adamw.zero_grad(set_to_none=False)
        self._publish()
        return float(norm)

    def save(self, folder: Path) -> None:
        torch.save({"weights": self.copies, "adamw": self.adamw.state_dict()}, folder / "state.pt")

    def load(self, folder: Path) -> None:
        state = torch.load(folder / "state.pt", "cpu", weights_only=True, mmap=True)
        for name, copy in self.copies.items():
            copy.copy_(state["weights"][name])
        self.adamw.load_state_dict(state["adamw"])
        self._publish()

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()

    def _publish(self) -> None:
        for name, parameter in self._live.items():
            parameter.data.copy_(self.copies[name])


def _move_gradient(copy: Tensor, parameter: Any) -> None:
    copy.grad = parameter.grad.float() if copy.grad is None else copy.grad.add_(parameter.grad)
    parameter.grad = None


class Zero2(Optimiser):
    def __init__(self, network: nn.Module, recipe: Recipe, dtype: torch.dtype) -> None:
        import deepspeed

        logging.getLogger("DeepSpeed").setLevel(logging.ERROR)
        self.adamw = _adamw(
            {n: p for n, p in network.named_parameters() if p.requires_grad}, recipe
        )
        self._engine, *_ = deepspeed.initialize(
            model=network,
            optimizer=self.adamw,
            config={
                "train_micro_batch_size_per_gpu": 1,  # a pack; we say where each step ends
                "gradient_clipping": recipe.max_grad_norm,
                "bf16": {"enabled": dtype == torch.bfloat16},
                # As in `Local`. By default, passes are summed in the model's bfloat16.
                "data_types": {"grad_accum_dtype": "fp32"},
                "zero_optimization": {
                    "stage": 2,
                    "reduce_bucket_size": BUCKET,
                    "overlap_comm": False,
                    "contiguous_gradients": True,
                },
            },
        )

    def accumulate(self, pack: Pack, *, last: bool) -> Tensor:
        self._engine.set_gradient_accumulation_boundary(last)
        loss: Tensor = self._engine(pack)
        self._engine.backward(loss * self._engine.world_size)  # it averages, where we want the sum
        return loss.detach()

    def step(self) -> float:
        self._engine.step()
        return float(self._engine.get_global_grad_norm())

    def save(self, folder: Path) -> None:
        self._engine.save_checkpoint(
            folder, "zero", save_latest=False, exclude_frozen_parameters=True
        )

    def load(self, folder: Path) -> None:
        if self._engine.load_checkpoint(folder, "zero", load_module_strict=False)[0] is None:
            raise FileNotFoundError(f"{folder / 'zero'} holds no checkpoint")

    def close(self) -> None:
        self._engine.destroy()
