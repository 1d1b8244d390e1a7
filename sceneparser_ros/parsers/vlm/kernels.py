"""The steps between matrix products, in plain torch. `fused.py` has them as Triton kernels."""

import logging
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

log = logging.getLogger(__name__)

# Queries [tokens, heads, head], keys and values [tokens, shared heads, head] -> [tokens, width].
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
CachedAttend = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]  # a layer's cache comes first

# Not cuDNN, which stalls to build a plan for every new shape.
_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def attention(
    q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None = None, *, causal: bool = False
) -> Tensor:
    """Over [batch, heads, tokens, head]."""
    with sdpa_kernel(_BACKENDS):
        return F.scaled_dot_product_attention(
            q, k, v, bias, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1]
        )


def joined(pieces: list[Tensor]) -> Tensor:
    """`torch.cat`, without its copy of a lone piece."""
    return torch.cat(pieces) if len(pieces) > 1 else pieces[0]


def rotation(angles: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Factors for `rotate`, each [tokens, 1, head], from angles [tokens, head / 2]."""
    cos = angles.cos()[:, None]
    sin = angles.sin()[:, None]
    return torch.cat([cos, cos], -1).to(dtype), torch.cat([-sin, sin], -1).to(dtype)


def frequencies(theta: float, width: int) -> Tensor:
    return 1.0 / torch.pow(theta, torch.arange(0, width, 2, dtype=torch.float32) / width)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary position embedding of x [tokens, heads, head]."""
    return torch.addcmul(x * cos, x.roll(x.shape[-1] // 2, -1), sin).to(x.dtype)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def cached_attention(slots: Tensor, sees: Tensor, group: int, dtype: torch.dtype) -> CachedAttend:
    """Each token fills one of `slots` [tokens], then attends where `sees` [tokens, slots] says.

    A cache is [key heads then value heads, slots, head]. `group` query heads share each key head.
    """
    bias = torch.zeros_like(sees, dtype=dtype).masked_fill_(~sees, -torch.inf).repeat(group, 1)

    def attend(cache: Tensor, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        cache.index_copy_(1, slots, torch.cat([k, v], 1).transpose(0, 1))
        # Heads that share keys become further rows of one head, so keys are never repeated.
        rows = q.transpose(0, 1).reshape(1, k.shape[1], -1, q.shape[2])
        keys, values = cache[None, :, : bias.shape[1]].chunk(2, dim=1)
        attended = attention(rows, keys, values, bias)[0]
        return torch.unflatten(attended, 1, (-1, len(q))).permute(2, 0, 1, 3).reshape(len(q), -1)

    return attend


class Kernels(NamedTuple):
    rotate: Callable[[Tensor, Tensor, Tensor], Tensor] = rotate
    swiglu: Callable[[Tensor, Tensor], Tensor] = swiglu
    cached_attention: Callable[[Tensor, Tensor, int, torch.dtype], CachedAttend] = cached_attention


@cache
def has_triton(device: torch.device) -> bool:
    """Whether our Triton kernels run here, which takes a recent GPU and a C compiler."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device)[0] < 8:
        return False
    try:
        from sceneparser_ros.parsers.vlm import fused

        fused.swiglu(*torch.ones(2, 1, 64, device=device, dtype=torch.bfloat16))
    except Exception as error:  # Triton and the compilers that it calls raise anything
        log.info("running without Triton's kernels, which is slower: %.200r", error)
        return False
    return True


def fastest_kernels(device: torch.device, dtype: torch.dtype) -> Kernels:
    """For inference only."""
    if dtype == torch.float32 or not has_triton(device):
        return Kernels()
    from sceneparser_ros.parsers.vlm import fused

    return Kernels(fused.rotate, fused.swiglu, fused.cached_attention)
