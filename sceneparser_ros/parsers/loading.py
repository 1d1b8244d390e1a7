"""From a model's name to a parser."""

import logging
from os import PathLike

from sceneparser_ros.core.config import ModelConfig
from sceneparser_ros.models.hub import model_folder
from sceneparser_ros.parsers.base import Parser

log = logging.getLogger(__name__)

BUILTIN = "builtin"
RELEASE = "SceneParser/SceneParser-model"
RELEASE_BYTES = {"none": 10e9, "int8": 7.5e9, "nf4": 6e9}  # free GPU memory, by quantisation


def load(model: str | PathLike[str] | None = None, **settings: object) -> Parser:
    """Load `builtin`, a folder, a hub name or a server's URL. `ModelConfig` lists the keywords.

    Without a model: the released checkpoint where a CUDA GPU can hold it, else `builtin`.
    """
    chosen = ModelConfig.checked(**settings)
    parser = _load(model, chosen)
    parser.rotate = chosen.degrees
    return parser


def _load(model: str | PathLike[str] | None, chosen: ModelConfig) -> Parser:
    if is_url(model):
        from sceneparser_ros.parsers.remote.parser import RemoteParser

        remote = RemoteParser(str(model), chosen)
        # A server does not say how its checkpoint was trained.
        return _aided(
            remote, chosen, invents=remote.is_checkpoint, needs_names=remote.is_checkpoint
        )
    # Imported here so that scoring and --help never pay for torch.
    from sceneparser_ros.models.devices import free_gpu_bytes, pick_device
    from sceneparser_ros.parsers.builtin.manifest import MANIFEST, SHIPPED

    device = pick_device(chosen.device)
    name = str(model or "")
    if not name:
        name = RELEASE if free_gpu_bytes(device) >= RELEASE_BYTES[chosen.quantize] else BUILTIN
    log.info("model %s on %s%s", name, device, "" if model else " (the default here)")
    folder = SHIPPED if name == BUILTIN else model_folder(name)
    if (folder / MANIFEST).exists():
        from sceneparser_ros.parsers.builtin.networks import Networks
        from sceneparser_ros.parsers.builtin.parser import BuiltinParser

        builtin = BuiltinParser(name, Networks.load(device, chosen.dtype), folder)
        return _aided(builtin, chosen, invents=False, needs_names=False)

    from sceneparser_ros.parsers.vlm.parser import VlmParser

    parser = VlmParser(name, folder, device, chosen)
    trained = parser.engine.config
    invents = not trained.answers_absent_targets
    needs_names = not trained.answers_scene_prompt
    return _aided(parser, chosen, invents=invents, needs_names=needs_names)


def _aided(parser: Parser, settings: ModelConfig, *, invents: bool, needs_names: bool) -> Parser:
    verify = invents if settings.verify == "auto" else settings.verify == "always"
    by_names = needs_names if settings.whole_scene == "auto" else settings.whole_scene == "names"
    if not (verify or by_names):
        return parser
    from sceneparser_ros.models.devices import pick_device
    from sceneparser_ros.parsers.verification import VerifiedParser

    if verify:
        log.info("SigLIP checks each detection; verify=never turns that off")
    if by_names:
        log.info("without targets, the model is asked for its taught names and what builtin sees")
    return VerifiedParser(parser, pick_device(settings.device), verify=verify, name_scenes=by_names)


def is_url(model: object) -> bool:
    return str(model).lower().startswith(("http://", "https://"))
