import json

import pytest
import torch
from hypothesis import settings

import sceneparser_ros
from chat_server import Server
from helpers import STANDIN, json_lines
from sceneparser_eval.cli import main as eval_main
from sceneparser_eval.speed.peers import Transformers
from sceneparser_ros.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def load_standin():
    return lambda **options: sceneparser_ros.load(STANDIN, **({"device": "cpu"} | options))


@pytest.fixture
def standin(load_standin):
    return load_standin()


@pytest.fixture(scope="session")
def stock():
    """The stand-in under transformers' own `generate`."""
    return Transformers(STANDIN, torch.device("cpu"), torch.float32)


@pytest.fixture(scope="session")
def builtin():
    return sceneparser_ros.load("builtin")


@pytest.fixture
def evaluate(capfd, tmp_path, monkeypatch):
    """Runs sceneparser-eval with the stand-in, in a scratch folder, and returns its JSON."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, model=STANDIN, status=0):
        assert eval_main([*map(str, arguments), "--model", str(model), "--json"]) == status
        out, run.errors = capfd.readouterr()
        return json.loads(out) if out else None

    return run


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def parse(capfd):
    """Runs `sceneparser parse` with the stand-in: its status, JSON lines and error lines."""

    def run(*arguments):
        status = main(["parse", "--model", str(STANDIN), *map(str, arguments)])
        out, errors = capfd.readouterr()
        errors = [line for line in errors.splitlines() if not line.startswith("model ")]
        return status, json_lines(out), errors

    return run
