"""Loading a network through transformers, from data files only."""

from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.models.hub import data_only, fetch
from sceneparser_ros.models.kernels import Dense, attend, keep_freed_memory
from sceneparser_ros.models.networks.layers import Source


def load_pretrained(kind: Any, source: Source | Path, device: torch.device, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = data_only(source if isinstance(source, Path) else fetch(*source))
    model, report = kind.from_pretrained(
        folder, output_loading_info=True, use_safetensors=True, **options
    )
    if report["missing_keys"]:  # transformers would fill it with random numbers
        raise ModelError(f"{folder}: tensor {min(report['missing_keys'])} is missing")
    return model.to(device)


def load_tokenizer(folder: Path) -> Any:
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def tuned(model: Any, dtype: torch.dtype) -> Any:
    """The model with our kernels, for inference only. Its inputs must be of `dtype` too."""
    keep_freed_memory(model.to(dtype).device)
    for module in model.modules():
        if isinstance(module, nn.Linear):
            module.forward = Dense(module.weight.data, module.bias)  # type: ignore[assignment]
    transformers.AttentionInterface.register("tuned", _attention)
    model.set_attn_implementation("tuned")
    return model


def _attention(
    module: nn.Module,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attention_mask: Tensor | None,
    scaling: float,
    **_: Any,
) -> tuple[Tensor, None]:
    return attend(q * scaling, k, v, attention_mask).contiguous(), None
