"""This process's place among those that torchrun started. One alone never imports torch."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar, cast

from sceneparser_ros.core.errors import SceneParserError

Value = TypeVar("Value")


@dataclass(frozen=True)
class Processes:
    rank: int = 0
    count: int = 1

    def gather(self, value: Value) -> list[Value]:
        """Every process's value, in every process. All wait here for the slowest."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            import torch.distributed

            torch.distributed.all_gather_object(values, value)
        return values

    def collect(self, value: Value) -> list[Value]:
        """Every process's value in the first, and nothing in the others: for large values."""
        values: list[Any] = [] if self.rank else [value] * self.count
        if self.count > 1:
            import torch.distributed

            torch.distributed.gather_object(value, values or None)
        return values

    def wait(self) -> None:
        self.gather(None)

    def each(self, work: Callable[[], Value]) -> list[Value]:
        """Gather what `work` returns. An error in one process is raised in all, so none waits."""
        outcome: Value | Exception
        try:
            outcome = work()
        except (SceneParserError, OSError) as error:
            outcome = error
        outcomes = self.gather(outcome)
        for other in outcomes:
            if isinstance(other, Exception):
                raise other
        return cast(list[Value], outcomes)

    def first(self, work: Callable[[], Value]) -> Value:
        """The first process does the work, and all get its result or its error."""
        return cast(Value, self.each(lambda: None if self.rank else work())[0])


ALONE = Processes()


@contextmanager
def processes(*, nccl: bool = False) -> Iterator[Processes]:
    """Python values always travel by gloo. `nccl` adds a way for tensors on GPUs."""
    group = Processes(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))
    if group.count == 1:
        yield group
        return
    import torch.distributed

    # Training goes in step. Otherwise a process may finish its share days before another.
    timeout = timedelta(hours=12) if nccl else timedelta(days=30)
    torch.distributed.init_process_group("cpu:gloo,cuda:nccl" if nccl else "gloo", timeout=timeout)
    if group.rank:
        logging.getLogger("sceneparser_training").setLevel(logging.ERROR)
    yield group
    # A gloo thread that frees the last exchange's tensors while Python exits aborts the process.
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
