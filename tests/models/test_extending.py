"""The examples of "Adding a detector", as the manual prints them."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from helpers import ROOT, json_lines
from sceneparser_training.cli import main

BLOB = (40, 60, 120, 140)


def examples(language):
    page = (ROOT / "docs/extending.md").read_text()
    section = page.split("\n## Adding a detector\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


@pytest.fixture
def photo(tmp_path, monkeypatch):
    """In a folder that also holds the first example's module."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("tomatoes.py").write_text(examples("python")[0])
    image = Image.new("RGB", (320, 240), "white")
    ImageDraw.Draw(image).ellipse((40, 60, 119, 139), "red")
    Path("photos").mkdir()
    image.save("photos/a.png")
    yield image
    sys.modules.pop("tomatoes", None)


def test_a_grounder_of_one_s_own_labels_a_photograph(photo):
    echo, label = map(shlex.split, examples("bash")[0].splitlines())
    Path(echo[-1]).write_text(echo[1])
    assert main(label[2:]) == 0
    [line] = json_lines(Path("labels.jsonl").read_text())
    assert [(o["phrase"], tuple(o["object_bbox"])) for o in line["objects"]] == [("tomato", BLOB)]


def test_a_detector_of_one_s_own_runs_in_the_built_in_parser(photo):
    defined = {}
    exec(examples("python")[1], defined)
    scene = defined["perception"].parse(photo)
    assert ("apple", BLOB) in [(item.name, item.bbox) for item in scene.objects]
