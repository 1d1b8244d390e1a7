import json
import shutil
import socket
from itertools import islice
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

from sceneparser_eval.matching import Rules
from sceneparser_eval.metrics import score
from sceneparser_eval.rows import Row, predicted_tree, true_tree
from sceneparser_eval.standin.tabletop import tabletops
from sceneparser_ros.protocol import prompts

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests/data"
STANDIN = DATA / "standin"
UNAIDED = {"device": "cpu", "verify": "never", "whole_scene": "prompt"}
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
PHOTOS = ROOT.parent / "shared/data"  # not ours to distribute
needs_photos = pytest.mark.skipif(not PHOTOS.is_dir(), reason=f"no real test data in {PHOTOS}")


def scenes(count, seed, **options):
    return list(islice(tabletops(seed, **options), count))


def scene_with(*names, seed=0, **options):
    """A tabletop that has exactly one of each name, among other things."""
    for scene in tabletops(seed, **options):
        if all([item.name for item in scene.items].count(name) == 1 for name in names):
            return scene
    raise AssertionError


def l3_f1(pairs):
    """Over (true labels, predicted objects) pairs."""
    rows = [Row(true_tree(labels), predicted_tree(objects)) for labels, objects in pairs]
    return score(rows, Rules())["L3"]["f1"]


def inside(point, box):
    return box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def altered_standin(folder, weights=None, **files):
    """A copy of the stand-in, with its tensors or named JSON files passed through functions."""
    shutil.copytree(STANDIN, folder)
    if weights:
        save_file(weights(load_file(STANDIN / "model.safetensors")), folder / "model.safetensors")
    for name, change in files.items():
        values = json.loads((folder / f"{name}.json").read_bytes())
        change(values)
        (folder / f"{name}.json").write_text(json.dumps(values))
    return folder


def script(parser, text, target=None):
    """Make the model want to write this text or these tokens; all else stays real.

    Past the text's end it wants the end token.
    """
    engine, vocabulary = parser.engine, parser.engine.vocabulary
    sampler = engine._sampler
    prompt = vocabulary.encode(prompts.chat(prompts.question(target), 0), special=True)
    tokens = vocabulary.encode(text, special=True) if isinstance(text, str) else text

    def scripted(logits, seen, states, drafts):
        logits.zero_()
        for row, written in enumerate((seen != vocabulary.image).sum(1) - len(prompt)):
            logits[row, tokens[written] if written < len(tokens) else vocabulary.end] = 30
        return sampler(logits, seen, states, drafts)

    engine._sampler = scripted
    return parser
