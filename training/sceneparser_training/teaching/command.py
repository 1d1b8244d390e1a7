"""`sceneparser-train teach`."""

import argparse
import logging
from pathlib import Path

import torch

from sceneparser_eval.output import show
from sceneparser_ros.cli.input_files import input_files
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import refuse_clashes, refuse_overwriting
from sceneparser_ros.core.signals import uninterrupted
from sceneparser_ros.models.devices import pick_device
from sceneparser_ros.models.hub import model_folder
from sceneparser_ros.parsers.builtin.manifest import MANIFEST, SHIPPED
from sceneparser_ros.parsers.builtin.networks import Networks
from sceneparser_ros.parsers.builtin.taught_model import WEIGHTS, TaughtModel
from sceneparser_ros.parsers.loading import BUILTIN
from sceneparser_training.examples import check_examples
from sceneparser_training.names import read_names
from sceneparser_training.teaching.photos import PhotoLoader
from sceneparser_training.teaching.sources import read_labelled
from sceneparser_training.teaching.trainer import Trainer

log = logging.getLogger(__name__)


def _base_folder(base: str) -> Path | None:
    if base == "none":
        return None
    return SHIPPED if base == BUILTIN else model_folder(base)


@torch.no_grad()
def teach(arguments: argparse.Namespace) -> None:
    out = arguments.out
    names = read_names(arguments.names)
    base_folder = _base_folder(arguments.base)
    written = [out / MANIFEST, out / WEIGHTS]
    inputs = input_files([*arguments.annotations, arguments.names], base_folder)
    refuse_overwriting(written, inputs)
    refuse_clashes(written)
    if any(file.exists() for file in written) and not arguments.overwrite:
        raise InputError(f"{out} already holds a model; pass --overwrite to replace it")
    if (out / "config.json").exists():
        raise InputError(f"{out} holds a checkpoint; change --out")
    labelled = [
        entry for path in arguments.annotations for entry in read_labelled(path, arguments.root)
    ]
    examples = check_examples(labelled, bool(arguments.skip_bad_lines))
    if not any(example.annotation.objects for example in examples):
        raise InputError("the annotations hold no object")
    refuse_overwriting(written, (example.image for example in examples))
    known = TaughtModel.load(base_folder) if base_folder else TaughtModel()
    out.mkdir(parents=True, exist_ok=True)  # now, so that an unwritable place costs no work
    networks = Networks.load(pick_device(arguments.device))
    trainer = Trainer(known, examples, PhotoLoader(networks), arguments.folds)
    trainer.teach(names)
    known.manifest.credit = "; ".join(filter(None, [known.manifest.credit, arguments.credit]))
    with uninterrupted():  # its two files must be of one lesson
        known.save(out)
    show(dict(sorted(trainer.scores.items())), arguments.json)
    log.info("the model is in %s", out)
