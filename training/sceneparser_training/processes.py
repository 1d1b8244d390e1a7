"""This process's place among those that torchrun started."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

Value = TypeVar("Value")


@dataclass(frozen=True)
class Processes:
    rank: int
    count: int
    device: torch.device

    def gather(self, value: Value) -> list[Value]:
        """Every process's value, in every process. All wait here for the slowest."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value)
        return values

    def wait(self) -> None:
        self.gather(None)


@contextmanager
def processes(device_name: str = "auto") -> Iterator[Processes]:
    from sceneparser_ros.parsers.devices import pick_device

    rank, count = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    device = pick_device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if count > 1:
        if device.type == "cpu":
            os.environ["DS_ACCELERATOR"] = "cpu"
        backend = "gloo" if device.type == "cpu" else "cpu:gloo,cuda:nccl"
        dist.init_process_group(backend, timeout=timedelta(hours=12))
    if rank:
        logging.getLogger("sceneparser_training").setLevel(logging.ERROR)
    yield Processes(rank, count, device)
    if count > 1:
        dist.destroy_process_group()
