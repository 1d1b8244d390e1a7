"""From the command's flags to the engine's models."""

import argparse
import hashlib
from collections.abc import Callable
from copy import copy
from functools import cache
from pkgutil import resolve_name
from typing import Any

import torch

from sceneparser_eval.baselines.stitching import rex_omni_asker
from sceneparser_ros.core.arrays import Rgb
from sceneparser_ros.core.config import ModelConfig
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.models.grounding_dino import GroundingDino
from sceneparser_ros.models.hub import model_folder
from sceneparser_ros.models.rex_omni import REX_OMNI, RexOmni
from sceneparser_ros.models.sam3 import Sam3
from sceneparser_ros.parsers.builtin.manifest import SHIPPED
from sceneparser_ros.parsers.loading import is_url
from sceneparser_training.labelling import local
from sceneparser_training.labelling.chat import ChatProposer
from sceneparser_training.labelling.engine import Engine
from sceneparser_training.labelling.store import Store
from sceneparser_training.names import Names


def assemble(
    arguments: argparse.Namespace, names: Names, store: Store, device: torch.device
) -> tuple[Engine, list[str]]:
    """The engine, and what each of its models is."""

    @cache
    def shared(model: str) -> local.SharedModel:
        return local.SharedModel(model_folder(model) if model else SHIPPED, device)

    def rex(model: str) -> RexOmni:
        settings = ModelConfig.checked(device=str(device), timeout=arguments.timeout)
        model = model or REX_OMNI
        ask = rex_omni_asker(model, settings)

        def once(rgb: Rgb, question: str) -> str:
            seen = rgb.shape, hashlib.sha256(rgb.tobytes()).hexdigest(), question
            return store.once(model, seen, lambda: ask(rgb, question))

        return RexOmni(once)

    sam3 = cache(lambda model: Sam3(model, device))
    proposers = {"builtin": lambda model: local.ListProposer(shared(model), names)}
    grounders: dict[str, Callable[[str], Any]] = {
        "builtin": lambda model: local.BuiltinGrounder(shared(model)),
        "siglip": lambda model: local.SiglipGrounder(shared(model)),
        "grounding-dino": lambda model: GroundingDino(model, device),
        "sam3": lambda model: copy(sam3(model)),  # one model, with a threshold for each role
        "rex-omni": rex,
    }
    segmenters = {
        "builtin": lambda model: local.BuiltinSegmenter(shared(model)),
        "sam3": grounders["sam3"],
    }

    chosen = arguments.grounder or ["builtin", "siglip"]
    if is_url(arguments.proposer):
        proposer = ChatProposer(arguments.proposer, arguments.timeout, names, store)
    else:
        proposer = _make(arguments.proposer, proposers)
    engine = Engine(
        proposer,
        [_make(text, grounders) for text in chosen],
        _make(arguments.segmenter, segmenters),
    )
    return engine, [getattr(proposer, "name", arguments.proposer), *chosen, arguments.segmenter]


def _make(text: str, kinds: dict[str, Any]) -> Any:
    """KIND[@THRESHOLD][=MODEL]. A kind such as `package.module:Class` is the user's own."""
    head, _, model = text.partition("=")
    kind, _, threshold = head.partition("@")
    try:
        least = float(threshold) if threshold else None
        maker = kinds.get(kind) or (resolve_name(kind) if ":" in kind else None)
    except (ValueError, ImportError, AttributeError) as error:
        raise InputError(f"{head}: {error}") from None
    if maker is None:
        raise InputError(f"{kind}: expected {', '.join(kinds)} or module:Class")
    made = maker(model)
    if least is not None:
        made.threshold = least
    return made
