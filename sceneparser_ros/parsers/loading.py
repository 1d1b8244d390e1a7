"""From a model's name to a parser."""

import logging
from os import PathLike
from pathlib import Path

from sceneparser_ros.errors import ModelError
from sceneparser_ros.parsers.base import Parser
from sceneparser_ros.parsers.settings import Settings

log = logging.getLogger(__name__)

BUILTIN = "builtin"
RELEASE = "SceneParser/SceneParser-model"
RELEASE_BYTES = {"none": 10e9, "int8": 6.5e9, "nf4": 5e9}  # free GPU memory, by quantisation


def load(model: str | PathLike[str] | None = None, **settings: object) -> Parser:
    """Load `builtin`, a folder, a hub name or a server's URL. `Settings` lists the keywords.

    Without a model: the released checkpoint where a CUDA GPU can hold it, else `builtin`.
    """
    chosen = Settings.checked(**settings)
    if is_url(model):
        from sceneparser_ros.parsers.remote.parser import RemoteParser

        return RemoteParser(str(model), chosen)
    # Imported here so that scoring and --help never pay for torch.
    from sceneparser_ros.parsers.builtin.heads import MANIFEST, SHIPPED
    from sceneparser_ros.parsers.devices import free_gpu_bytes, pick_device

    device = pick_device(chosen.device)
    name = str(model or "")
    if not name:
        name = RELEASE if free_gpu_bytes(device) >= RELEASE_BYTES[chosen.quantize] else BUILTIN
    log.info("model %s on %s%s", name, device, "" if model else " (the default here)")
    folder = SHIPPED if name == BUILTIN else model_folder(name)
    if (folder / MANIFEST).exists():
        from sceneparser_ros.parsers.builtin.parser import BuiltinParser

        return BuiltinParser(name, folder, device, chosen)

    from sceneparser_ros.parsers.vlm.parser import VlmParser

    parser = VlmParser(name, folder, device, chosen)
    if not parser.engine.config.answers_absent_targets:
        log.warning("%s was not trained on absent targets, and may invent them", name)
    if not parser.engine.config.answers_scene_prompt:
        log.warning("%s was not trained on whole scenes, so name targets for it", name)
    return parser


def is_url(model: object) -> bool:
    return str(model).lower().startswith(("http://", "https://"))


def model_folder(name: str) -> Path:
    """A local folder, or else a hub model's."""
    from sceneparser_ros.parsers.hub import fetch

    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    if folder.exists() or name.count("/") != 1 or name[0] in "./~":
        raise ModelError(f"{name}: not `builtin`, a folder or a hub name such as owner/model")
    return fetch(name)
