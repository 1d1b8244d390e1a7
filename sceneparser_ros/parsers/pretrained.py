"""Loading a network through transformers, from data files only."""

from pathlib import Path
from typing import Any

import torch
import transformers

from sceneparser_ros.errors import ModelError
from sceneparser_ros.parsers.hub import fetch

Source = tuple[str, str]  # a hub name and the revision that our figures were measured with


def load_pretrained(kind: Any, source: Source | Path, device: torch.device, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = source if isinstance(source, Path) else fetch(*source)
    model, report = kind.from_pretrained(
        folder, output_loading_info=True, use_safetensors=True, **options
    )
    if report["missing_keys"]:  # transformers would fill it with random numbers
        raise ModelError(f"{folder}: tensor {min(report['missing_keys'])} is missing")
    return model.to(device)
