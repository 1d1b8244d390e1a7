"""Model files from the Hugging Face hub."""

import logging
from contextlib import suppress
from pathlib import Path

from huggingface_hub import snapshot_download

from sceneparser_ros.errors import ModelError

log = logging.getLogger(__name__)

_DATA_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]  # never code or pickles
_SUBFOLDERS = ["*/*"]  # training checkpoints and other exports


def fetch(name: str, revision: str | None = None) -> Path:
    """The model's folder. A whole cached copy is used without touching the network."""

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
        return snapshot(cached=True)
    log.info("fetching %s", name)
    try:
        return snapshot(cached=False)
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        reason = " ".join(str(error).split())[:200]
        raise ModelError(f"{name}: no such folder, and the download failed: {reason}") from error
