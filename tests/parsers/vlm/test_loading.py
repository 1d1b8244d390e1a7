import base64
import json
import shutil
from importlib.metadata import distribution
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoTokenizer

import sceneparser_ros
from helpers import STANDIN, UNAIDED, altered_standin, scene_with, script
from sceneparser_eval.standin.widen import Size, widen
from sceneparser_ros import InputError, ModelError
from sceneparser_ros.models import devices, hub
from sceneparser_ros.parsers import loading
from sceneparser_ros.parsers.builtin.manifest import SHIPPED
from sceneparser_ros.parsers.vlm.config import ImageConfig, read_config
from sceneparser_ros.parsers.vlm.vocabulary import BYTE_OF_CHARACTER, load_tokenizer
from sceneparser_ros.protocol.answers import write_nodes
from sceneparser_ros.protocol.grammar import Node
from sceneparser_ros.protocol.images import model_size
from sceneparser_training.curriculum.description import write_description
from sceneparser_training.curriculum.models import load_model
from sceneparser_training.curriculum.recipe import read_recipe

QWEN_SPECIALS = {"endoftext": 0, "im_start": 1, "im_end": 2, "vision_start": 9, "vision_end": 10}
QWEN_SPECIALS |= {"image_pad": 12} | {f"unused_{n}": n for n in (3, 4, 5, 6, 7, 8, 11)}


def qwen_byte_pairs():
    """vocab.json and merges.txt, rebuilt from the ranks in the qwen-agent wheel."""
    file = distribution("qwen-agent").locate_file("qwen_agent/utils/qwen.tiktoken")
    ranks = {base64.b64decode(w): int(r) for w, r in map(str.split, file.read_text().splitlines())}
    characters = {byte: character for character, byte in BYTE_OF_CHARACTER.items()}

    def spelt(word):
        return word.decode("latin-1").translate(characters)

    merges = []
    for word in (word for word in ranks if len(word) > 1):
        pieces = [bytes([byte]) for byte in word]
        while len(pieces) > 2:
            i = min(range(len(pieces) - 1), key=lambda i: ranks.get(pieces[i] + pieces[i + 1], 1e9))
            pieces[i : i + 2] = [pieces[i] + pieces[i + 1]]
        merges.append(" ".join(map(spelt, pieces)))
    return {spelt(word): rank for word, rank in ranks.items()}, merges


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The release's files, ids and transformers 4 configuration, around the stand-in's layers."""
    folder = tmp_path_factory.mktemp("release")
    words, merges = qwen_byte_pairs()
    assert (len(words), len(merges)) == (151_643, 151_387)
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *merges, ""]), "utf-8")
    added = {f"<{n}>": 150_643 + n for n in range(1000)}
    added |= {f"<|{name}|>": 151_643 + n for name, n in QWEN_SPECIALS.items()}
    small = json.loads((STANDIN / "config.json").read_bytes())
    config = {k: v for k, v in small["text_config"].items() if k != "rope_parameters"} | {
        "model_type": "qwen2_5_vl",
        "vocab_size": 151_936,
        "image_token_id": 151_655,
        "rope_theta": 1e6,
        "rope_scaling": {"mrope_section": [8, 12, 12], "rope_type": "default", "type": "default"},
        "vision_config": {k: v for k, v in small["vision_config"].items() if "rope" not in k},
    }
    tensors = load_file(STANDIN / "model.safetensors")
    tensors["model.embed_tokens.weight"] = torch.zeros(151_936, 256, dtype=torch.bfloat16)
    shards = {name: f"model-0000{1 + i % 2}-of-00002.safetensors" for i, name in enumerate(tensors)}
    for shard in set(shards.values()):
        save_file({k: v for k, v in tensors.items() if shards[k] == shard}, folder / shard)
    for name, content in {
        "vocab": words,
        "added_tokens": added,
        "tokenizer_config": {
            "tokenizer_class": "Qwen2Tokenizer",
            "added_tokens_decoder": {i: {"content": t, "special": True} for t, i in added.items()},
        },
        "config": config,
        "preprocessor_config": {"min_pixels": 3136, "max_pixels": 12_845_056},
        "model.safetensors.index": {"weight_map": shards},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def test_the_release_s_tokenizer_is_repaired(release):
    ours, stock = load_tokenizer(release), AutoTokenizer.from_pretrained(release)
    assert stock.convert_tokens_to_ids("<|im_end|>") == 152_645  # the trap
    assert ours.encode("<0><999><|im_end|>").ids == [150_643, 151_642, 151_645]
    assert len(json.loads(ours.to_str())["model"]["merges"]) == 150_387
    text = 'Parse the "desk lamp", s\'il vous plaît: 台灯 123\n'
    assert ours.encode(text).ids == stock.encode(text)


def test_what_is_trained_from_the_release_has_no_trap_for_stock_loaders(release, tmp_path):
    assert write_description(release, read_recipe(Path("paper")), tmp_path) == []
    stock = AutoTokenizer.from_pretrained(tmp_path)
    assert stock.encode("<0><999><|im_end|>") == [150_643, 151_642, 151_645]


def test_the_release_s_layout_loads_and_decodes(release):
    parser = sceneparser_ros.load(release, **UNAIDED)
    assert parser.engine.config.image == ImageConfig()  # the paper's limits
    nodes = [Node(0, "espresso machine", (1, 2, 500, 999)), Node(1, "按钮 🔘", (5, 6, 70, 80))]
    nodes.append(Node(2, "press", (10, 20)))
    scene = script(parser, write_nodes(nodes), "x").parse(
        np.full((99, 99, 3), 128, np.uint8), ["x"]
    )
    [(item, part, affordance)] = scene.chains()
    assert [item.name, part.part_name, affordance.action] == [node.label for node in nodes]


def test_a_tokenizer_that_was_saved_shifted_is_refused(release, tmp_path):
    AutoTokenizer.from_pretrained(release).save_pretrained(tmp_path)
    (tmp_path / "config.json").write_bytes((release / "config.json").read_bytes())
    with pytest.raises(ModelError, match="152645"):
        sceneparser_ros.load(tmp_path)


def test_both_weight_layouts_give_the_same_answer(standin, tmp_path):
    def rename(tensors):
        moved = {k.replace("model.", "model.language_model."): v for k, v in tensors.items()}
        moved = {k.replace("visual.", "model.visual."): v for k, v in moved.items()}
        return moved | {"lm_head.weight": tensors["model.embed_tokens.weight"].clone()}

    other = sceneparser_ros.load(altered_standin(tmp_path / "m", rename), device="cpu")
    rgb = scene_with("mug").draw()
    assert other.parse(rgb).texts == standin.parse(rgb).texts


def test_a_widened_stand_in_gives_the_same_trees(standin, tmp_path):
    widen(STANDIN, tmp_path, Size(2, 3000, 700, 14, 420, 12, 4))
    rgb = scene_with("mug").draw()
    small, wide = standin.parse(rgb), sceneparser_ros.load(tmp_path).parse(rgb)
    assert len(list(small.chains())) >= 4
    for a, b in zip(small.chains(), wide.chains(), strict=True):
        assert (a[2].action, a[2].point) == (b[2].action, pytest.approx(b[2].point, abs=3))


def flat(config):
    """As transformers 4.49 wrote it, without what equals a default."""
    text = config.pop("text_config")
    for key in ("model_type", "rope_parameters", "rms_norm_eps"):
        del text[key]
    config.update(
        text, rope_theta=5e4, rope_scaling={"type": "mrope", "mrope_section": [8, 12, 12]}
    )


def doubled(config):
    """From 4.52 the top level repeats the text's values, and may be stale."""
    config.update(rms_norm_eps=0.5, rope_scaling={"type": "mrope", "mrope_section": [2, 15, 15]})
    del config["text_config"]["rms_norm_eps"]


@pytest.mark.parametrize(
    "layout", [flat, doubled, lambda config: flat(config) or config.update(text_config=None), len]
)
def test_each_layout_of_the_configuration_means_what_it_does_to_transformers(tmp_path, layout):
    folder = altered_standin(tmp_path / "m", config=layout)
    ours, stock = read_config(folder).text, AutoConfig.from_pretrained(folder).text_config
    assert ours.rms_norm_eps == stock.rms_norm_eps
    assert ours.rope_theta == stock.rope_parameters["rope_theta"]
    assert list(ours.mrope_section) == stock.rope_parameters["mrope_section"]


def test_an_index_left_beside_whole_weights_is_ignored(tmp_path):
    folder = altered_standin(tmp_path / "m")
    (folder / "model.safetensors.index.json").write_text(
        '{"weight_map": {"a": "gone.safetensors"}}'
    )
    assert sceneparser_ros.load(folder, device="cpu").parse(scene_with("mug").draw()).objects


@pytest.mark.parametrize(("model", "first"), [(STANDIN, "config.json"), (SHIPPED, "heads.json")])
def test_a_cache_without_the_weights_is_completed(tmp_path, monkeypatch, model, first):
    cached = tmp_path / "models--a--b/snapshots" / (revision := "0" * 40)
    cached.mkdir(parents=True)
    shutil.copy(model / first, cached)  # as AutoConfig leaves it
    real, downloads = huggingface_hub.snapshot_download, []

    def from_a_stand_in_hub(name, local_files_only, **options):
        if not local_files_only:
            downloads.append(shutil.copytree(model, cached, dirs_exist_ok=True))
        return real(name, cache_dir=tmp_path, local_files_only=True, **options)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", from_a_stand_in_hub)
    assert [hub.fetch("a/b", revision) for _ in range(2)] == [cached, cached]
    assert len(downloads) == 1


@pytest.mark.parametrize("way", ["index", "config", "adapter", "kernel"])
def test_a_model_cannot_make_training_unpickle_or_fetch_code(tmp_path, monkeypatch, way):
    asks = {
        "config": {"transformers_weights": "adapter_model.bin"},
        "kernel": {"attn_implementation": "someone/kernel"},
    }
    folder = altered_standin(tmp_path / "m", config=lambda c: c.update(asks.get(way, {})))
    torch.save(tensors := load_file(STANDIN / "model.safetensors"), folder / "adapter_model.bin")
    if way == "index":
        (folder / "model.safetensors").unlink()
        index = {"metadata": {}, "weight_map": dict.fromkeys(tensors, "adapter_model.bin")}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    if way == "adapter":
        (folder / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("a pickle was opened"))
    recipe, cpu = read_recipe(Path("paper")), torch.device("cpu")
    with pytest.raises(ModelError, match=r"only safetensors|an adapter|someone/kernel"):
        load_model(folder, recipe, read_config(folder), [], cpu, torch.float32)


NORM = "model.layers.3.input_layernorm.weight"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"weights": lambda t: {k: v for k, v in t.items() if k != NORM}}, f"{NORM} is missing"),
        ({"weights": lambda t: t | {NORM: torch.ones(3)}}, f"{NORM} has shape"),
        ({"weights": lambda t: t | {"extra.weight": torch.ones(3)}}, "extra.weight"),
        ({"tokenizer": lambda t: t["added_tokens"].pop()}, "no token <999>"),
        ({"config": lambda c: c.update(image_token_id=5)}, "image_pad"),
        ({"config": lambda c: c.update(model_type="llama")}, "llama"),
        ({"config": lambda c: c["text_config"].pop("hidden_size")}, "hidden_size"),
        ({"config": lambda c: c["text_config"].pop("rope_parameters")}, "mrope_section"),
        ({"config": lambda c: c["text_config"].update(use_sliding_window=True)}, "sliding"),
    ],
)
def test_a_broken_checkpoint_is_refused_by_name(tmp_path, change, named):
    with pytest.raises(ModelError, match=named):
        sceneparser_ros.load(altered_standin(tmp_path / "m", **change))


@pytest.mark.parametrize("file", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_cut_off_file_is_named(tmp_path, file):
    path = altered_standin(tmp_path / "m") / file
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ModelError, match=file):
        sceneparser_ros.load(path.parent)


def test_with_room_on_a_gpu_the_release_is_chosen_and_never_swapped(monkeypatch):
    def unreachable(name):
        raise ModelError(name)

    monkeypatch.setattr(devices, "free_gpu_bytes", lambda device: 20e9)
    monkeypatch.setattr(loading, "model_folder", unreachable)
    with pytest.raises(ModelError, match="SceneParser/SceneParser-model"):
        sceneparser_ros.load()


@pytest.mark.parametrize("options", [{"dtype": "half"}, {"device": "cuda:99"}, {"colour": 1}])
def test_a_bad_setting_is_named(load_standin, options):
    with pytest.raises(InputError, match=next(iter(options))):
        load_standin(**options)


@pytest.mark.parametrize(("size", "cells"), [((640, 480), 391), ((1920, 1080), 2479), ((9, 9), 16)])
def test_images_are_resized_as_in_the_paper(size, cells):
    width, height = model_size(size, ImageConfig(), 28)
    assert width * height == cells * 28 * 28
