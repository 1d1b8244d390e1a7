import json
from unittest.mock import Mock

import pytest
import torch
from PIL import Image

from helpers import STANDIN
from sceneparser_eval.cli import main
from sceneparser_eval.speed import builtin, stock_networks
from sceneparser_eval.speed.timing import OURS, load_engine
from sceneparser_ros.core.config import ModelConfig
from sceneparser_ros.models.networks import detr

CPU = torch.device("cpu")


def test_one_run_compares_us_with_generate_and_the_floor(tmp_path, capfd):
    options = "--no-widen --dtype float32 --scenes 2 --warm-up 1 --soak 10 --peers generate"
    files = ["--out", str(tmp_path / "r.json"), "--chart", str(tmp_path / "c.png")]
    assert main(["speed", *options.split(), "--cases", "following", "offline", *files]) == 0
    assert "Following frame" in capfd.readouterr().out
    report = json.loads((tmp_path / "r.json").read_text())
    ours, generate, floor, offline = report["results"]
    assert (generate["same_answers"], generate["tokens_per_pass"]) == (1, 1)
    assert ours["passes"] < generate["passes"] / 10
    assert ours["l3_f1"] == generate["l3_f1"] == offline["l3_f1"] == 1
    assert floor["engine"] == "one-token floor"
    assert len(report["engines"]["sceneparser"]["soak_gb"]) == 10
    assert Image.open(tmp_path / "c.png").width > 500


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_the_built_in_parser_is_compared_at_equal_precision(dtype, tmp_path, monkeypatch):
    load = stock_networks.load_pretrained
    stock_models = []

    def load_and_keep(*arguments, **options):
        stock_models.append(load(*arguments, **options))
        return stock_models[-1]

    monkeypatch.setattr(stock_networks, "load_pretrained", load_and_keep)
    monkeypatch.setattr(detr, "Checkpoint", our_detr := Mock(wraps=detr.Checkpoint))
    monkeypatch.setattr("sceneparser_ros.models.detr.SHORT_SIDE", 160)  # quick without bfloat16
    options = f"--model builtin --device cpu --dtype {dtype} --scenes 1 --cases cup"
    assert main(["speed", *options.split(), "--out", str(tmp_path / "r.json")]) == 0

    expected = getattr(torch, dtype)
    our_detr.assert_called_once_with(detr.DETR, CPU, expected)
    assert [{p.dtype for p in model.parameters()} for model in stock_models] == [{expected}] * 3
    report = json.loads((tmp_path / "r.json").read_text())
    ours, stock = report["results"]
    assert f"torch.{report['dtype']}" == str(expected)
    assert (stock["engine"], stock["failed"], ours["failed"]) == ("transformers", 0, 0)
    assert stock["times_ours"] == pytest.approx(stock["p50_ms"] / ours["p50_ms"])


def test_the_built_in_engines_alternate_and_take_turns_to_go_first():
    both = Mock()
    both.ours.parse.return_value.objects = []
    both.stock.parse.return_value.objects = []
    builtin.compare({OURS: both.ours, builtin.STOCK: both.stock}, ["a", "b"], "scene")
    timed = [(name, arguments[0]) for name, arguments, _ in both.mock_calls[2:]]
    assert timed == [
        ("ours.parse", "a"),
        ("stock.parse", "a"),
        ("stock.parse", "b"),
        ("ours.parse", "b"),
    ]


def test_a_peer_gets_our_number_format_and_as_many_pixels():
    settings = ModelConfig(dtype="bfloat16", max_pixels=224 * 224)
    peer = load_engine("generate", STANDIN, CPU, settings)
    patches = peer.inputs(Image.new("RGB", (448, 448)), ["?"])["image_grid_thw"]
    assert peer.model.dtype == torch.bfloat16
    assert patches.tolist() == [[1, 16, 16]]


def test_quantised_weights_get_no_ratio_against_whole_ones(tmp_path):
    options = "--no-widen --quantize int8 --scenes 1 --warm-up 1 --peers generate --cases new"
    assert main(["speed", *options.split(), "--out", str(tmp_path / "r.json")]) == 0
    report = json.loads((tmp_path / "r.json").read_text())
    assert [row["engine"] for row in report["results"]] == [OURS]
    assert "int8" in report["not_run"]["generate"]
