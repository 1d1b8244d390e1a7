import json

import pytest

from helpers import STANDIN
from sceneparser_eval.standin.tabletop import write_tabletops
from sceneparser_training.cli import main


@pytest.fixture(scope="session")
def annotations(tmp_path_factory):
    """Small images of two shapes, so that packs are quick and not uniform."""
    folder = tmp_path_factory.mktemp("tabletops")
    lines = []
    for name, size in (("wide", (196, 140)), ("square", (168, 168))):
        file = write_tabletops(folder / name, 5, seed=len(name), size=size)
        lines += file.read_text().replace("images/", f"{name}/images/").splitlines()
    (folder / "train.jsonl").write_text("\n".join(lines))
    return folder / "train.jsonl"


@pytest.fixture
def train(annotations, tmp_path, capfd):
    """Runs `sceneparser-train` on the stand-in, and returns what it printed."""

    def run(*arguments, status=0, command="curriculum", **values):
        flags = ["--model", STANDIN, "--annotations", annotations, "--out", tmp_path / "run"]
        flags += [f"--set={key}={json.dumps(value)}" for key, value in values.items()]
        assert main([command, *map(str, ["--device", "cpu", *flags, *arguments])]) == status
        return capfd.readouterr()

    return run
