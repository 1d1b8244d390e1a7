import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sceneparser_training.cli import main

TRAIN = "curriculum recipe.yaml --out training --device cpu"
# Of the release's own, unbroken run.
LAST_LOSS = 0.544863
WEIGHTS_MOVED = 0.0127965


def test_a_checkpoint_resumes_and_ends_as_the_release_did(released):
    assert main(TRAIN.split()) == 0
    [loss] = EventAccumulator("training/logs").Reload().Scalars("train/loss")
    assert (loss.step, loss.value) == (3, pytest.approx(LAST_LOSS, rel=1e-3))
    start = load_file("standin/model.safetensors")
    end = load_file("training/final/model.safetensors")
    moved = torch.stack([(end[name] - start[name].float()).norm() for name in start]).norm()
    assert float(moved) == pytest.approx(WEIGHTS_MOVED, rel=1e-3)


def test_the_record_still_tells_another_run_from_its_own(released, capfd):
    assert main([*TRAIN.split(), "--set=seed=1"]) == 2
    assert "holds a run with seed=0, not 1" in capfd.readouterr().err
    assert (released / "training/checkpoint-2/state.pt").exists()
