"""Triton versions of `kernels.py`. A decoding pass is so short that each kernel launch counts.

A pass's sizes are all multiples of 16, which Triton treats alike, so nothing compiles mid-stream.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from sceneparser_ros.parsers.vlm.kernels import CachedAttend

_COLUMNS = 1024
_TOKENS = 8  # of an attention tile


@triton.jit
def _rotate(
    x: tl.tensor,
    cos: tl.tensor,
    sin: tl.tensor,
    out: tl.tensor,
    stride: tl.tensor,
    HEADS: tl.constexpr,
    HEAD: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    token = tl.program_id(0).to(tl.int64)
    # One index over the first halves of all heads, since a head need not be a power of two wide.
    pairs = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    half: tl.constexpr = HEAD // 2
    inside = pairs < HEADS * half
    channel = pairs % half
    place = pairs // half * HEAD + channel
    first = tl.load(x + token * stride + place, inside).to(tl.float32)
    second = tl.load(x + token * stride + place + half, inside).to(tl.float32)
    c = tl.load(cos + token * HEAD + channel).to(tl.float32)
    s = tl.load(sin + token * HEAD + channel + half).to(tl.float32)
    out += token * HEADS * HEAD + place
    tl.store(out, first * c - second * s, inside)
    tl.store(out + half, second * c + first * s, inside)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    tokens, heads, head = x.shape
    out = x.new_empty(x.shape)
    grid = (tokens, triton.cdiv(heads * head // 2, _COLUMNS))
    _rotate[grid](x, cos, sin, out, x.stride(0), heads, head, _COLUMNS)
    return out


@triton.jit
def _swiglu(
    gate: tl.tensor,
    up: tl.tensor,
    out: tl.tensor,
    stride: tl.tensor,
    width: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = columns < width
    g = tl.load(gate + row * stride + columns, inside).to(tl.float32)
    u = tl.load(up + row * stride + columns, inside).to(tl.float32)
    tl.store(out + row * width + columns, g * tl.sigmoid(g) * u, inside)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    rows, width = gate.shape
    out = gate.new_empty(gate.shape)
    _swiglu[rows, triton.cdiv(width, _COLUMNS)](gate, up, out, gate.stride(0), width, _COLUMNS)
    return out


@triton.jit
def _store(
    k: tl.tensor,
    v: tl.tensor,
    cache: tl.tensor,
    slots: tl.tensor,
    k_stride: tl.tensor,
    v_stride: tl.tensor,
    cache_stride: tl.tensor,
    SHARED: tl.constexpr,
    HEAD: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    token = tl.program_id(0)
    head = tl.program_id(1)
    channels = tl.arange(0, WIDE)
    inside = channels < HEAD
    source = head * HEAD + channels
    place = cache + head * cache_stride + tl.load(slots + token) * HEAD + channels
    tl.store(place, tl.load(k + token * k_stride + source, inside), inside)
    tl.store(place + SHARED * cache_stride, tl.load(v + token * v_stride + source, inside), inside)


@triton.jit
def _attend(
    q: tl.tensor,
    cache: tl.tensor,
    sees: tl.tensor,
    tiles: tl.tensor,
    counts: tl.tensor,
    out: tl.tensor,
    q_stride: tl.tensor,
    cache_stride: tl.tensor,
    extent: tl.tensor,
    SHARED: tl.constexpr,
    GROUP: tl.constexpr,
    HEAD: tl.constexpr,
    WIDE: tl.constexpr,
    TOKENS: tl.constexpr,
    ROWS: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    """Flash attention, whose rows are a few tokens' query heads that share one key head."""
    block = tl.program_id(0)
    shared = tl.program_id(1)
    rows = tl.arange(0, ROWS)[:, None]
    token = block * TOKENS + rows % TOKENS
    channels = tl.arange(0, WIDE)[None, :]
    inside = (rows // TOKENS < GROUP) & (channels < HEAD)
    place = (shared * GROUP + rows // TOKENS) * HEAD + channels
    queries = tl.load(q + token * q_stride + place, inside, 0)
    top = tl.full([ROWS], -1e30, tl.float32)  # finite, since a row may see nothing in a tile
    total = tl.zeros([ROWS], tl.float32)
    mixed = tl.zeros([ROWS, WIDE], tl.float32)
    for index in range(tl.load(counts + block)):
        slot = tl.load(tiles + block * (extent // KEYS) + index) * KEYS + tl.arange(0, KEYS)
        tile = cache + shared * cache_stride + slot[:, None] * HEAD + channels
        scores = tl.dot(queries, tl.trans(tl.load(tile, channels < HEAD, 0)))
        seen = tl.load(sees + token * extent + slot[None, :]) != 0
        scores = tl.where(seen, scores * (1.44269504 / HEAD**0.5), -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp2(scores - higher[:, None])
        fade = tl.exp2(top - higher)
        values = tl.load(tile + SHARED * cache_stride, channels < HEAD, 0)
        mixed = tl.dot(weights.to(values.dtype), values, mixed * fade[:, None])
        top = higher
        total = total * fade + tl.sum(weights, 1)
    tl.store(out + token * SHARED * GROUP * HEAD + place, mixed / total[:, None], inside)


def cached_attention(slots: Tensor, sees: Tensor, group: int, dtype: torch.dtype) -> CachedAttend:
    """`sees` is a whole number of tiles each way."""
    tokens, extent = sees.shape
    # Others than Hopper lack the shared memory for the longer tile.
    keys = 128 if torch.cuda.get_device_capability(sees.device)[0] == 9 else 64
    # Each block of tokens visits only the tiles that it sees, and so never another image's.
    needed = sees.view(tokens // _TOKENS, _TOKENS, extent // keys, keys).any(3).any(1)
    tiles = (~needed).byte().argsort(stable=True).int()
    counts = needed.sum(1, dtype=torch.int32)
    slots = slots.contiguous()
    seen = sees.view(torch.uint8)
    rows = max(_TOKENS * triton.next_power_of_2(group), 16)

    def attend(cache: Tensor, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        _, shared, head = k.shape
        wide = triton.next_power_of_2(head)
        out = q.new_empty(tokens, q[0].numel())
        strides = k.stride(0), v.stride(0), cache.stride(0)
        _store[tokens, shared](k, v, cache, slots, *strides, shared, head, wide, num_warps=1)
        arrays = (q, cache, seen, tiles, counts, out)
        sizes = (q.stride(0), cache.stride(0), extent)
        shape = shared, group, head, wide, _TOKENS, rows, keys
        _attend[len(counts), shared](*arrays, *sizes, *shape, num_stages=2)
        return out

    return attend
