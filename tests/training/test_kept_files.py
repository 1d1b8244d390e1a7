"""No output of `sceneparser-train` replaces anybody's file, or good results with a failure."""

import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from helpers import scene_with
from kept_files import contents
from sceneparser_eval.distributed import ALONE
from sceneparser_ros import InputError
from sceneparser_ros.parsers.builtin.manifest import SHIPPED
from sceneparser_training.cli import main
from sceneparser_training.curriculum.folder import RunFolder


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name in "ab":
        Image.fromarray(scene_with("mug", seed=ord(name)).draw()).save(f"in/{name}.jpg")


def put(name, content="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("label --overwrite --out in/a.jpg in/b.jpg", "other than annotations"),
        ("label bag --overwrite --out bag/metadata.yaml", "is an input"),
        ("label in --out sheets.jsonl", "not a picture that this command drew"),
        ("label in --out report.jsonl", "other than a labelling report"),
        ("teach a.jsonl --base base --out linked --overwrite", "is an input"),
        ("teach a.jsonl --out linked", "already holds a model"),
    ],
)
def test_a_refusal_comes_first_and_loses_nothing(monkeypatch, capfd, command, cause):
    monkeypatch.delattr("sceneparser_training.labelling.command.assemble")
    monkeypatch.delattr("sceneparser_training.teaching.command.Networks")
    for name in ("bag/bag.mcap", "bag/metadata.yaml", "base/heads.safetensors"):
        put(name)
    put("report.files/report.json", '{"mine": 1}')
    for folder in ("sheets.files", "linked"):
        Path(folder).mkdir()
    shutil.copyfile("in/a.jpg", "sheets.files/sheet-01.jpg")
    shutil.copy(SHIPPED / "heads.json", "base")
    os.symlink("../base/heads.safetensors", "linked/heads.safetensors")
    before = contents()
    assert main(command.split()) == 2
    assert cause in capfd.readouterr().err
    assert contents() == before


def test_labels_are_not_replaced_by_a_run_that_lost_images(monkeypatch):
    def assemble(*_):
        return lambda image: ([], Counter()), ["nothing"]

    monkeypatch.setattr("sceneparser_training.labelling.command.assemble", assemble)
    put("l.files/sheet-music.jpg")
    command = ["label", "in", "--out", "l.jsonl", "--overwrite"]
    assert [main(command), main(command)] == [0, 0]
    put("in/a.jpg", "damaged")
    before = contents()
    assert main(command) == 1
    assert before.items() <= contents().items()
    assert "l.files/sheet-music.jpg" in before
    assert Path("l.jsonl.partial").read_text().count("\n") == 1


def begin(*, overwrite, **inputs):
    folder = RunFolder(Path("run"), {"seed": 0}, ALONE)
    folder.begin(inputs, overwrite=overwrite)
    return folder


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["final/a.jpg", "stage-1/plan.txt", "final.partial", "run.json"])
def test_training_deletes_nothing_that_only_shares_a_name(name, overwrite):
    put(f"run/{name}", '{"mine": 1}')
    before = contents()
    with pytest.raises(InputError, match=r"did not write|other than"):
        begin(overwrite=overwrite)
    assert contents() == before


def test_an_overwritten_model_stays_until_the_next_is_whole():
    begin(overwrite=False)
    for name in ("final/model.safetensors", "logs/robot.log", "logs/events.out.tfevents.1"):
        put(f"run/{name}")
    Path("linked").mkdir()
    os.symlink("../run/final/model.safetensors", "linked/model.safetensors")
    with pytest.raises(InputError, match="holds the_model"):
        begin(overwrite=True, the_model=Path("linked"))
    begin(overwrite=True)  # and that run fails
    folder = begin(overwrite=True)
    assert Path("run/final.replaced/model.safetensors").read_text() == "mine"
    with folder.writing("final") as partial:
        (partial / "model.safetensors").write_text("new")
    assert sorted(os.listdir("run")) == ["final", "logs", "run.json"]
    assert os.listdir("run/logs") == ["robot.log"]
