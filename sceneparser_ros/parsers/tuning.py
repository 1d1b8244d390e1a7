"""Making transformers' vision networks quick, by swapping their layers for equivalent ones."""

import ctypes
import platform
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from sceneparser_ros.parsers.devices import pick_dtype

_ONEDNN = torch.ops.mkldnn
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # from malloc.h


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


def dense(
    weight: Tensor, bias: Tensor | None = None, *, shared: bool = False
) -> Callable[[Tensor], Tensor]:
    """A plain linear layer. Unless the weight is `shared`, it may be rearranged for speed."""
    if not has_onednn(weight):
        return partial(F.linear, weight=weight, bias=bias)
    packed = weight if shared else _ONEDNN._reorder_linear_weight(weight, 64)
    return lambda x: _ONEDNN._linear_pointwise(x, packed, bias, "none", [], "")


def _attention_by_head(
    module: nn.Module,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attention_mask: Tensor | None,
    scaling: float,
    **_: Any,
) -> tuple[Tensor, None]:
    """One head's scores stay in the cache. In bfloat16 that takes under half of SDPA's time."""
    if attention_mask is not None:
        mixed = F.scaled_dot_product_attention(q, k, v, attention_mask, scale=scaling)
    else:
        heads = zip((q * scaling).unbind(1), k.unbind(1), v.unbind(1), strict=True)
        mixed = torch.stack([(a @ b.mT).softmax(-1) @ c for a, b, c in heads], 1)
    return mixed.transpose(1, 2).contiguous(), None


class _Convolution:
    """A convolution, its frozen batch norm, a residual and a ReLU, as one kernel where possible."""

    def __init__(self, layer: Any, dtype: torch.dtype) -> None:
        conv, norm = layer.convolution, layer.normalization
        statistics = norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
        weight, bias = nn.utils.fuse_conv_bn_weights(conv.weight, None, *statistics)
        self._weight = weight.data.to(dtype, memory_format=torch.channels_last)
        self._bias, self._stride, self._padding = bias.data.to(dtype), conv.stride, conv.padding
        self._geometry = conv.padding, conv.stride, (1, 1), 1
        self._packed = lru_cache(maxsize=2)(self._pack)

    def _pack(self, shape: torch.Size) -> Any:
        return _ONEDNN._reorder_convolution_weight(self._weight, *self._geometry, shape)

    def __call__(self, x: Tensor, residual: Tensor | None = None, *, relu: bool = True) -> Any:
        """Overwrites `residual`."""
        if not has_onednn(self._weight):
            x = F.conv2d(x, self._weight, self._bias, self._stride, self._padding)
            x = x if residual is None else x.add_(residual)
            return x.relu_() if relu else x
        operands = x, self._packed(x.shape), self._bias, *self._geometry
        if residual is None:
            return _ONEDNN._convolution_pointwise(*operands, "relu" if relu else "none", [], "")
        return _ONEDNN._convolution_pointwise_.binary(residual, *operands, "add", 1, "relu", [], "")


def _bottleneck(block: Any, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    first, second, third = (_Convolution(layer, dtype) for layer in block.layer)
    shortcut = hasattr(block.shortcut, "convolution") and _Convolution(block.shortcut, dtype)
    return lambda x: third(second(first(x)), shortcut(x, relu=False) if shortcut else x)


def _keep_freed_memory() -> None:
    """glibc gives large blocks back at once, and faulting them in again is a fourth of a pass."""
    if platform.libc_ver()[0] == "glibc":
        mallopt, megabyte = ctypes.CDLL(None).mallopt, 1 << 20
        for option, size in ((_TRIM_THRESHOLD, 512), (_TOP_PAD, 64), (_MMAP_THRESHOLD, 32)):
            mallopt(option, size * megabyte)


def tuned(model: Any, dtype: torch.dtype) -> Any:
    """The model, for inference only. Its inputs must be of `dtype` too."""
    for module in model.modules():
        if type(module).__name__ == "ResNetBottleNeckLayer":
            module.forward = _bottleneck(module, dtype)
        elif type(module).__name__ == "ResNetEmbeddings":
            module.embedder.forward = _Convolution(module.embedder, dtype)
    if model.to(dtype).device.type == "cpu":
        _keep_freed_memory()
    for module in model.modules():
        if type(module).__name__ == "Linear":
            module.forward = dense(module.weight.data, module.bias)
    if dtype == torch.bfloat16 and has_onednn(next(model.parameters())):
        transformers.AttentionInterface.register("by_head", _attention_by_head)
        model.set_attn_implementation("by_head")
    return model
