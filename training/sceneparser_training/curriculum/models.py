"""From a checkpoint to a transformers model in training, and back."""

import shutil
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from sceneparser_ros.models.pretrained import load_pretrained
from sceneparser_ros.parsers.vlm.config import Config
from sceneparser_ros.parsers.vlm.layers import ALIGNMENT
from sceneparser_training.curriculum.recipe import Recipe

_ADAPTED = r".*\.(qkv|attn\.proj|[qkvo]_proj|(gate|up|down)_proj|merger\.mlp\.[02])"


def load_model(
    source: Path,
    recipe: Recipe,
    config: Config,
    added: list[int],
    device: torch.device,
    dtype: torch.dtype,
) -> Any:
    kind = transformers.Qwen2_5_VLForConditionalGeneration
    model = load_pretrained(kind, source, torch.device("cpu"), dtype=dtype)
    torch.manual_seed(recipe.seed)  # every process draws the same new weights
    tables = {model.get_input_embeddings().weight, model.get_output_embeddings().weight}
    with torch.no_grad():
        for table in sorted(tables, key=lambda t: t is model.lm_head.weight) if added else ():
            known = table[: min(added)].float()
            table.data = F.pad(table.data, (0, 0, 0, config.text.vocab_size - len(table)))
            table[added] = torch.normal(known.mean(0).expand(len(added), -1), known.std(0) / 4).to(
                dtype
            )
        # Added neurons read and write nothing, so their gradients are zero and they stay so.
        spare = -config.vision.intermediate_size % ALIGNMENT
        for mlp in (block.mlp for block in model.model.visual.blocks):
            for layer in (mlp.gate_proj, mlp.up_proj):
                layer.weight.data = F.pad(layer.weight.data, (0, 0, 0, spare))
                layer.bias.data = F.pad(layer.bias.data, (0, spare))
                layer.out_features += spare
            mlp.down_proj.weight.data = F.pad(mlp.down_proj.weight.data, (0, spare))
            mlp.down_proj.in_features += spare
    if recipe.lora:
        import peft

        adapters = peft.LoraConfig(
            r=recipe.lora.rank, lora_alpha=recipe.lora.alpha, target_modules=_ADAPTED
        )
        peft.inject_adapter_in_model(adapters, model)
        for table in tables:
            table.requires_grad_(bool(added))
    return model.to(device, dtype)


def unpadded(name: str, tensor: Tensor, config: Config) -> Tensor:
    """A tensor of the model's, or its gradient, at the checkpoint's shape."""
    if ".blocks." in name and ".mlp." in name and not name.endswith("down_proj.bias"):
        return tensor.narrow(int("down_proj" in name), 0, config.vision.intermediate_size)
    return tensor


@torch.no_grad()
def save_model(model: Any, config: Config, description: Path, folder: Path) -> None:
    """As an ordinary checkpoint, with any adapters merged in. The model is left as it is."""
    modules: dict[str, nn.Module] = dict(model.named_modules())
    tensors = {}
    for name, tensor in model.named_parameters():
        if ".lora_" in name:
            continue
        if name.endswith(".base_layer.weight"):
            adapted: Any = modules[name.removesuffix(".base_layer.weight")]
            tensor = tensor + adapted.get_delta_weight("default")
        name = name.replace(".base_layer", "")
        tensors[name] = unpadded(name, tensor, config).to("cpu", copy=True).contiguous()
    model.save_pretrained(folder, state_dict=tensors, max_shard_size="5GB")
    shutil.copytree(description, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    folder.chmod(folder.parent.stat().st_mode)  # copytree brought the scratch folder's
