import shutil
import socket
from unittest.mock import Mock

import numpy as np
import pytest

from helpers import json_lines
from sceneparser_eval.datasets.masks import read_region
from sceneparser_training.cli import main
from stored.labellers import Boxes


@pytest.fixture
def label_again(released, monkeypatch):
    """Repeats the stored command with no network, and checks that the labels are the same."""
    monkeypatch.setattr(socket, "socket", Mock(side_effect=AssertionError("a reply was lost")))
    labels = released / "labels/labels.jsonl"
    stored = json_lines(labels.read_text())
    proposer, grounder, segmenter = stored[0]["models"]

    def run():
        images = "drawings/images/00000_0000.png", "drawings/images/00001_0000.png"
        models = "--proposer", proposer, "--grounder", grounder, "--segmenter", segmenter
        labels.unlink()
        assert main(["label", *images, "--out", "labels/labels.jsonl", *models]) == 0
        assert json_lines(labels.read_text()) == stored

    return run


def test_finished_images_are_not_labelled_again(label_again, monkeypatch):
    monkeypatch.setattr(Boxes, "ground", Mock(side_effect=AssertionError("an image was lost")))
    label_again()


def test_replies_are_not_paid_for_again(released, label_again):
    shutil.rmtree(released / "labels/labels.files/done")
    label_again()


def test_the_labels_and_their_masks_can_be_trained_on(released, capfd):
    command = "curriculum paper --model standin --annotations labels/labels.jsonl --check"
    assert main(command.split()) == 0
    assert "2 images are fit to train on" in capfd.readouterr().out
    expected = np.zeros((480, 640), bool)
    expected[50:90, 45:70] = True
    for line in json_lines((released / "labels/labels.jsonl").read_text()):
        [affordance] = line["objects"][0]["parts"][0]["affordances"]
        assert np.array_equal(read_region(released / "labels" / affordance["mask_path"]), expected)
