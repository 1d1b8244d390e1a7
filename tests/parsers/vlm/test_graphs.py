"""The GPU path's logic. On a CPU, tracing stands in for CUDA graph capture.

Like capture, it freezes Python values and tensor addresses, and refuses to read a tensor's value.
"""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.fx.experimental.proxy_tensor import make_fx

import sceneparser_ros
from helpers import STANDIN, l3_f1, scenes
from sceneparser_ros import Request
from sceneparser_ros.parsers.vlm import engine, kernels
from sceneparser_ros.parsers.vlm.config import read_config
from sceneparser_ros.parsers.vlm.graphs import Graphs
from sceneparser_ros.parsers.vlm.resizing import resize_tensor
from sceneparser_ros.parsers.vlm.widths import Widths
from sceneparser_ros.protocol.images import resize

CPU = torch.device("cpu")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")


def requests():
    targets = [[], ["mug", "knife", "ball"]]
    return [Request(scene.draw(), targets[i % 2]) for i, scene in enumerate(scenes(4, seed=21))]


def test_padded_replayed_passes_give_the_eager_answers(load_standin, monkeypatch):
    expected = [scene.texts for scene in load_standin().parse_batch(requests())]
    monkeypatch.setattr(engine, "_FIRST_SLOTS", 0)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    parser, recorded = load_standin(), []

    def record(call):
        call()
        recorded.append(make_fx(call)())
        return recorded[-1]

    parser.engine.graphs = Graphs(CPU, record)
    parser.decoder.widths = Widths(parser.engine.config.text, "cuda")
    results = parser.parse_batch(requests())
    assert [scene.texts for scene in results] == expected
    assert len(recorded) < sum(scene.stats.passes for scene in results) / 2
    parser.batch_size = 4  # outgrows the cache, which the graphs point into
    assert [scene.texts for scene in parser.parse_batch(requests())] == expected


@given(*[st.integers(2, 200)] * 4)
def test_the_gpu_s_resize_is_pillow_s_bit_for_bit(height, width, new_height, new_width):
    rgb = np.random.default_rng(0).choice(np.uint8([0, 1, 90, 254, 255]), (height, width, 3))
    size = new_width, new_height
    assert (resize_tensor(torch.from_numpy(rgb), size).numpy() == resize(rgb, size)).all()


def test_only_the_most_recently_used_graphs_are_kept():
    recorded = []
    graphs = Graphs(CPU, lambda call: recorded.append(call) or call, most=2)
    for size in (1, 2, 1, 3, 1, 2):
        assert graphs.run("f", torch.neg, [torch.full([size], size)]).tolist() == [-size] * size
    assert len(recorded) == 4


def test_few_buckets_cover_every_size_with_little_padding():
    buckets = {size: engine.bucket(size, 64) for size in range(1, 8193)}
    assert all(size <= padded <= max(1.5 * size, size + 63) for size, padded in buckets.items())
    assert len(set(buckets.values())) == 14


def test_on_a_cpu_drafts_narrow_when_they_stop_paying():
    widths = Widths(read_config(STANDIN).text, "cpu")
    for tokens, rooms in ((40, range(128, 256)), (1, range(1, 5))):
        for _ in range(60):
            widths.record(tokens)
        assert widths.room(1) in rooms


@needs_gpu
@pytest.mark.parametrize(("tokens", "shared", "group", "head"), [(64, 2, 8, 128), (40, 4, 7, 80)])
def test_the_triton_kernels_equal_torch_s(tokens, shared, group, head):
    torch.manual_seed(0)
    half = {"device": "cuda", "dtype": torch.bfloat16}
    fused = kernels.fastest_kernels(torch.device("cuda"), torch.bfloat16)
    assert fused != kernels.Kernels()
    qkv = torch.randn(tokens, (group + 2) * shared, head, **half)
    turn = kernels.rotation(torch.randn(tokens, head // 2, device="cuda"), torch.bfloat16)
    slots = torch.randperm(384, device="cuda")[:tokens]
    sees = torch.rand(tokens, 384, device="cuda") < 0.3
    sees[0, :200] = sees[8:16, 128:256] = False  # whole tiles that a row, or a block, cannot see
    cache = torch.randn(2 * shared, 512, head, **half)

    def results(using, qkv, cache):
        q, k, v = qkv.split([group * shared, shared, shared], dim=1)
        attended = using.cached_attention(slots, sees, group, qkv.dtype)(cache, q, k, v)
        return attended, cache, using.rotate(q, *turn), using.swiglu(*qkv.flatten(1).chunk(2, 1))

    exact = results(kernels.Kernels(), qkv.float(), cache.float())
    for ours, plain in zip(results(fused, qkv, cache), exact, strict=True):
        torch.testing.assert_close(ours.float(), plain, atol=0.02, rtol=0.02)


@needs_gpu
def test_cuda_graphs_give_the_cpu_s_answers(load_standin):
    on_gpu = load_standin(device="cuda", dtype="float32").parse_batch(requests())
    assert [s.texts for s in on_gpu] == [s.texts for s in load_standin().parse_batch(requests())]


@needs_gpu
@pytest.mark.parametrize("options", [{}, {"dtype": "float16"}, {"quantize": "nf4"}], ids=str)
def test_the_gpu_s_number_formats_give_right_trees(options):
    parser = sceneparser_ros.load(STANDIN, device="cuda", **options)
    pairs = [(s.annotation().objects, parser.parse(s.draw()).objects) for s in scenes(20, seed=22)]
    assert l3_f1(pairs) >= 0.97
