"""Model files from the Hugging Face hub, and which of a folder's files may be read."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.core.files import read_json

log = logging.getLogger(__name__)

# What a folder that `teach` wrote holds, in place of config.json and model.safetensors.
TAUGHT_MANIFEST = "heads.json"
TAUGHT_WEIGHTS = "heads.safetensors"

_DATA_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]  # never code or pickles
_SUBFOLDERS = ["*/*"]  # training checkpoints and other exports


def model_folder(name: str) -> Path:
    """A local folder, or else a hub model's."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    if folder.exists() or name.count("/") != 1 or name[0] in "./~":
        raise ModelError(f"{name}: not `builtin`, a folder or a hub name such as owner/model")
    return fetch(name)


def fetch(name: str, revision: str | None = None) -> Path:
    """The model's folder. A whole cached copy is used without touching the network."""
    from huggingface_hub import snapshot_download  # a local folder need not wait for it

    def snapshot(cached: bool) -> Path:
        folder = snapshot_download(
            name,
            revision=revision,
            allow_patterns=_DATA_FILES,
            ignore_patterns=_SUBFOLDERS,
            local_files_only=cached,
        )
        return Path(folder)

    with suppress(OSError, ValueError):
        # The hub's client cannot tell that what another program cached, such as the
        # configuration alone, is not all.
        folder = snapshot(cached=True)
        taught = (folder / TAUGHT_MANIFEST).exists()
        needed = [TAUGHT_WEIGHTS] if taught else weight_files(folder)
        if all((folder / file).exists() for file in needed):
            return folder
    log.info("fetching %s", name)
    try:
        return snapshot(cached=False)
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        reason = " ".join(str(error).split())[:200]
        raise ModelError(f"{name}: no such folder, and the download failed: {reason}") from error


def weight_files(folder: Path) -> list[str]:
    """As in transformers, one whole file comes before an index, which may be left from earlier."""
    whole = "model.safetensors"
    if (folder / whole).exists():
        return [whole]
    index = read_json(folder / f"{whole}.index.json", required=False)
    return sorted(set(index.get("weight_map", {}).values())) or [whole]


def data_only(folder: Path) -> Path:
    """The folder, unless transformers would unpickle or run something for it.

    `use_safetensors=True` does not stop a model's own files from asking for that.
    """
    config = read_json(folder / "config.json")
    for file in [*weight_files(folder), config.get("transformers_weights") or ".safetensors"]:
        if not file.endswith(".safetensors"):
            raise ModelError(f"{folder}: its weights are in {file}; only safetensors load")
    if (folder / "adapter_config.json").exists():
        raise ModelError(f"{folder} holds an adapter; merge it into the weights first")
    if kernel := _hub_kernel(config):
        raise ModelError(f"{folder}: config.json asks for code from the hub, {kernel}; remove that")
    return folder


def _hub_kernel(config: dict[str, Any]) -> Any:
    for key, value in config.items():
        if "_implementation" in key and "/" in str(value):
            return value
        if isinstance(value, dict) and (kernel := _hub_kernel(value)):
            return kernel
    return None
