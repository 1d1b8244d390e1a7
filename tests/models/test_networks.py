import subprocess
import sys

import pytest
import torch
import transformers
from PIL import Image
from skimage.data import coffee

from sceneparser_eval.speed import stock_networks as stock
from sceneparser_ros import ModelError
from sceneparser_ros.models.hub import fetch
from sceneparser_ros.models.networks import layers
from sceneparser_ros.models.networks.detr import Detr
from sceneparser_ros.models.networks.dino import Dino
from sceneparser_ros.models.networks.minilm import MINILM, MiniLm
from sceneparser_ros.models.networks.siglip import TextTower, VisionTower
from sceneparser_ros.models.preprocessing import normalised
from sceneparser_ros.models.pretrained import load_pretrained

CPU = torch.device("cpu")
TEXTS = ["a photo of a mug.", "Grasp the façade's handle, then pull the top drawer open"]


def photo(width, height):
    return normalised(Image.fromarray(coffee()).resize((width, height)), CPU, torch.float32)


def errors(ours, theirs):
    """Of each output, relative to its length."""
    if isinstance(ours, torch.Tensor):
        assert ours.shape == theirs.shape
        return [float((ours - theirs).norm() / theirs.norm())]
    return [error for pair in zip(ours, theirs, strict=True) for error in errors(*pair)]


@pytest.mark.parametrize(
    ("ours", "theirs", "given"),
    [
        (Detr, stock.detr, photo(331, 250)),
        (Dino, stock.dino, photo(224, 154)),
        (VisionTower, stock.vision_tower, torch.cat([photo(224, 224), -photo(224, 224)]) / 2.7),
        (TextTower, stock.text_tower, TEXTS),
    ],
    ids=["detr", "dino", "pictures", "texts"],
)
def test_each_network_computes_what_transformers_does(ours, theirs, given, monkeypatch):
    expected = theirs(CPU, torch.float32)(given)
    assert max(errors(ours(CPU, torch.float32)(given), expected)) < 1e-4
    halved = given if given is TEXTS else given.bfloat16()
    assert max(errors(ours(CPU, torch.bfloat16)(halved), expected)) < 0.1
    monkeypatch.setattr("platform.machine", lambda: "aarch64")  # the kernels of GPUs and Arm
    assert max(errors(ours(CPU, torch.float32)(given), expected)) < 1e-4


def test_minilm_computes_what_transformers_does():
    texts = [*TEXTS, "very " * 600]
    tokenizer = transformers.AutoTokenizer.from_pretrained(fetch(*MINILM))
    tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
    hidden = load_pretrained(transformers.BertModel, MINILM, CPU)(**tokens).last_hidden_state
    expected = (hidden.detach() * tokens["attention_mask"][..., None]).sum(1)
    assert max(errors(MiniLm()(texts), torch.nn.functional.normalize(expected))) < 1e-4


def test_a_damaged_download_is_named(tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").write_bytes(b"half")
    monkeypatch.setattr(layers, "fetch", lambda *_: tmp_path)
    with pytest.raises(ModelError, match=r"model\.safetensors is damaged"):
        MiniLm()


def test_parsing_and_planning_never_import_transformers():
    program = """
import sys, numpy, sceneparser_ros
scene = sceneparser_ros.load("builtin", verify="always").parse(numpy.zeros((64, 64, 3), "uint8"))
sceneparser_ros.load_planner().plan("pick up the mug", scene)
print("transformers" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
