"""Replays a function as a CUDA graph, which takes away the cost of launching its kernels."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

Function = Callable[..., Tensor]
Replay = Callable[[], Tensor]


def pinned(tensor: Tensor, device: torch.device) -> Tensor:
    """Copying from ordinary memory would wait for all that the GPU has yet to do."""
    return tensor.pin_memory() if tensor.is_cpu and device.type == "cuda" else tensor


class _Recording(NamedTuple):
    inputs: list[Tensor]
    replay: Replay


class Graphs:
    """Keeps the `most` recently used graphs. Without a recorder, functions are simply called."""

    def __init__(
        self, device: torch.device, record: Callable[[Replay], Replay] | None, most: int = 96
    ) -> None:
        self._device = device
        self._record = record
        self._most = most
        self._recordings: OrderedDict[Hashable, _Recording] = OrderedDict()

    @property
    def enabled(self) -> bool:
        return self._record is not None

    def run(self, key: Hashable, function: Function, inputs: Sequence[Tensor]) -> Tensor:
        """`function(*inputs)`. It must give the same result when run twice on the same inputs."""
        if self._record is None:
            return function(*(tensor.to(self._device) for tensor in inputs))
        key = (key, *(tensor.shape for tensor in inputs))
        if key in self._recordings:
            self._recordings.move_to_end(key)
            for kept, tensor in zip(self._recordings[key].inputs, inputs, strict=True):
                kept.copy_(pinned(tensor, self._device), non_blocking=True)
        else:
            kept_inputs = [tensor.to(self._device, copy=True) for tensor in inputs]
            replay = self._record(lambda: function(*kept_inputs))
            self._recordings[key] = _Recording(kept_inputs, replay)
            if len(self._recordings) > self._most:
                self._recordings.popitem(last=False)
        # Graphs share their memory, so the next replay may overwrite this one's output.
        return self._recordings[key].replay().clone()

    def clear(self) -> None:
        self._recordings.clear()


class CudaRecorder:
    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()
        self._keeper: torch.cuda.CUDAGraph | None = None

    def __call__(self, call: Replay) -> Replay:
        # Libraries pick kernels and allocate on a first call, which capture does not allow.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            call()
        torch.cuda.current_stream().wait_stream(self._stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            output = call()
        # A pool cannot be used again once its last graph is gone.
        self._keeper = self._keeper or graph

        def replay(_inputs: Replay = call) -> Tensor:
            """Holds `call`, and so every tensor whose address the graph reads."""
            graph.replay()
            return output

        return replay
