"""Flags that are given, but can have no effect."""

import argparse
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from sceneparser_ros.cli.common import flag_of
from sceneparser_ros.core.config import ModelConfig, PipelineConfig
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.parsers.loading import BUILTIN, is_url
from sceneparser_ros.sensors.inputs import is_bag, is_recording
from sceneparser_ros.sensors.selection import Selection

log = logging.getLogger(__name__)

_NEED_A_RECORDING = ("start", "end", "stride", "max_age")
_NEED_A_BAG = (
    *("image_topic", "depth_topic", "target_frame", "fixed_frame", "tf_namespace"),
    *("rectified", "max_depth_skew", "max_wait", "depth_scale"),
)


def _given(arguments: argparse.Namespace, defaults: Mapping[str, object]) -> list[str]:
    return [name for name, value in defaults.items() if getattr(arguments, name, value) != value]


def refuse_unused_flags(arguments: argparse.Namespace, files: Sequence[Path]) -> None:
    """With these, the user expects other frames or other 3D than the command would give."""
    if not all(file.exists() for file in files):
        return  # the missing file is the cause to name
    for name in _given(arguments, asdict(Selection()) | PipelineConfig().model_dump()):
        if name == "depth_topic" and arguments.depth_topic == "none":
            continue  # which is what images and videos get
        if name in _NEED_A_BAG and not any(map(is_bag, files)):
            raise InputError(f"{flag_of(name)} applies only to bags, and no input is one")
        if name in _NEED_A_RECORDING and not any(map(is_recording, files)):
            raise InputError(f"{flag_of(name)} applies only to videos and bags; no input is one")


def report_unused_settings(arguments: argparse.Namespace) -> None:
    """These leave the results right, and one command line may serve several models."""
    model = arguments.model
    unused = []
    if is_url(model):
        unused += ["quantize", "dtype"]
    elif model == BUILTIN:
        unused += ["quantize", "max_pixels", "coordinates"]
    else:
        unused += ["coordinates"]
    for name in _given(arguments, ModelConfig().model_dump(include=set(unused))):
        log.warning("%s has no effect on this kind of model", flag_of(name))
