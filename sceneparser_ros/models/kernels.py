"""The quickest kernels that torch has for frozen weights, on each device."""

import ctypes
import platform
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from sceneparser_ros.models.devices import pick_dtype

Activation = Literal["none", "relu", "gelu", "gelu_tanh"]

_ONEDNN = torch.ops.mkldnn
_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "none": lambda x: x,
    "relu": F.relu_,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
}
_ADD_THEN_RELU = "add", 1, "relu", (), ""
# From malloc.h.
_TRIM_THRESHOLD = -1
_TOP_PAD = -2
_MMAP_THRESHOLD = -3


def network_dtype(name: str, device: torch.device) -> torch.dtype:
    """bfloat16 doubles the speed on a CPU that has instructions for it, and is slow on others."""
    has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)
    if name == "auto" and device.type == "cpu" and has_instructions():
        return torch.bfloat16
    return pick_dtype(name, device)


def has_onednn(weight: Tensor) -> bool:
    """Its kernels, which torch.compile would pick, are two to three times quicker on AMD's CPUs."""
    x86 = weight.is_cpu and platform.machine() == "x86_64" and torch.backends.mkldnn.is_available()
    bf16 = x86 and weight.dtype == torch.bfloat16 and _ONEDNN._is_mkldnn_bf16_supported()
    return bool(bf16 or (x86 and weight.dtype == torch.float32))


class Dense:
    """A linear layer and either its activation or a residual, as one kernel where possible."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None = None,
        then: Activation = "none",
        *,
        shared: bool = False,
    ) -> None:
        """Unless the weight is `shared`, it may be rearranged for speed."""
        self._fused = has_onednn(weight)
        self._bias = bias
        self._then = _ACTIVATIONS[then]
        packs = self._fused and not shared
        self._weight = _ONEDNN._reorder_linear_weight(weight, 64) if packs else weight
        kind, _, variant = then.partition("_")
        self._post = kind, (), variant or "none"

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if not self._fused:
            x = F.linear(x, self._weight, self._bias)
            return self._then(x) if residual is None else x.add_(residual)
        if residual is None:
            output: Tensor = _ONEDNN._linear_pointwise(x, self._weight, self._bias, *self._post)
            return output
        summed: Tensor = _ONEDNN._linear_pointwise.binary(
            x, residual, self._weight, self._bias, "add"
        )
        return summed


class Convolution:
    """A convolution, a residual and a ReLU, as one kernel where possible."""

    def __init__(self, weight: Tensor, bias: Tensor, stride: int) -> None:
        self._weight = weight.contiguous(memory_format=torch.channels_last)
        self._bias = bias
        self._stride = (stride,) * 2
        self._padding = (weight.shape[-1] // 2,) * 2
        self._geometry = self._padding, self._stride, (1, 1), 1
        self._packed = lru_cache(maxsize=2)(self._pack)

    def _pack(self, shape: torch.Size) -> Any:
        return _ONEDNN._reorder_convolution_weight(self._weight, *self._geometry, shape)

    def __call__(self, x: Tensor, residual: Tensor | None = None, *, relu: bool = True) -> Tensor:
        """Overwrites `residual`."""
        if not has_onednn(self._weight):
            x = F.conv2d(x, self._weight, self._bias, self._stride, self._padding)
            x = x if residual is None else x.add_(residual)
            return x.relu_() if relu else x
        operands = x, self._packed(x.shape), self._bias, *self._geometry
        if residual is None:
            output: Tensor = _ONEDNN._convolution_pointwise(
                *operands, "relu" if relu else "none", [], ""
            )
            return output
        summed: Tensor = _ONEDNN._convolution_pointwise_.binary(
            residual, *operands, *_ADD_THEN_RELU
        )
        return summed


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
    """From [batch, heads, tokens, head] to [batch, tokens, heads, head]. `q` is already scaled."""
    if mask is not None or q.dtype != torch.bfloat16 or not has_onednn(q):
        return F.scaled_dot_product_attention(q, k, v, mask, scale=1).transpose(1, 2)
    # One head's scores stay in the cache, which takes under half of SDPA's time.
    heads = zip(q.unbind(1), k.unbind(1), v.unbind(1), strict=True)
    return torch.stack([(a @ b.mT).softmax(-1) @ c for a, b, c in heads], 2)


def keep_freed_memory(device: torch.device) -> None:
    """glibc gives large blocks back at once, and faulting them in again is a fourth of a pass."""
    if device.type == "cpu" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        megabyte = 1 << 20
        for option, size in ((_TRIM_THRESHOLD, 512), (_TOP_PAD, 64), (_MMAP_THRESHOLD, 32)):
            mallopt(option, size * megabyte)
