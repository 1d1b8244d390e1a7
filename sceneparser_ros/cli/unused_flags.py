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
    *("max_depth_skew", "max_wait"),
)
_NEED_DEPTH = ("rectified", "depth_scale")
_NEED_A_SCENE = ("model", "target", "depth", "tree", "raw", "min_score", "ignore_mask")


def _given(arguments: argparse.Namespace, defaults: Mapping[str, object]) -> list[str]:
    return [name for name, value in defaults.items() if getattr(arguments, name, value) != value]


def refuse_unpaired_depth_flags(arguments: argparse.Namespace, files: Sequence[Path]) -> None:
    if arguments.depth is None and arguments.intrinsics is None:
        return
    if recording := next(filter(is_recording, files), None):
        raise InputError(
            f"--depth and --intrinsics apply only to images, and {recording} is a recording; "
            "a bag's depth is chosen with --depth-topic"
        )
    if arguments.intrinsics is None:
        raise InputError("--depth needs --intrinsics: FX,FY,CX,CY or a calibration file")
    if arguments.depth is None:
        raise InputError("--intrinsics needs --depth: a depth image, or a folder of them")


def refuse_unused_flags(arguments: argparse.Namespace, files: Sequence[Path]) -> None:
    """With these, the user expects other frames or other 3D than the command would give."""
    if not all(file.exists() for file in files):
        return  # the missing file is the cause to name
    has_bag = any(map(is_bag, files))
    has_depth = has_bag or getattr(arguments, "depth", None)
    for name in _given(arguments, asdict(Selection()) | PipelineConfig().model_dump()):
        if name == "depth_topic" and arguments.depth_topic == "none":
            continue  # which is what images and videos get
        if name in _NEED_A_BAG and not has_bag:
            raise InputError(f"{flag_of(name)} applies only to bags, and no input is one")
        if name in _NEED_DEPTH and not has_depth:
            raise InputError(f"{flag_of(name)} applies only to bags, or with --depth")
        if name in _NEED_A_RECORDING and not any(map(is_recording, files)):
            raise InputError(f"{flag_of(name)} applies only to videos and bags; no input is one")


def report_unused_scene_flags(arguments: argparse.Namespace) -> None:
    for name in _NEED_A_SCENE:
        if getattr(arguments, name):
            log.warning("%s has no effect with --task-only, which parses no scene", flag_of(name))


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
