"""Growing the stand-in to the released model's size without changing what it computes.

Channels, neurons and heads are repeated, and the weights that read them are divided to match.
Added layers and neurons do full work, but write too little to survive rounding. So any engine
does full-size work on the result and gives right answers, and engines can be timed side by side.
"""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.files import finished, read_json
from sceneparser_ros.models.tensor_files import read_tensors
from sceneparser_ros.parsers.vlm.config import Config, read_config

_FAINT = 2.0**-40
_UNUSED_TOKEN = 2.0**-6  # of a real embedding, so that an added token never wins
_LAYER = re.compile(r"(layers|blocks)\.(\d+)\.")


@dataclass(frozen=True)
class Size:
    """The release's, by default. Language heads become twice as wide."""

    repeat: int = 8  # times the channels of each tower; an even number
    vocabulary: int = 151_936
    text_mlp: int = 11_008
    text_layers: int = 36
    vision_mlp: int = 3_420
    vision_layers: int = 32
    full_attention_every: int = 8


# The release's mix of work, for a machine that cannot train all of it. It lacks some of the
# stand-in's vision blocks, so its answers are wrong.
QUARTER = Size(vocabulary=37_984, text_layers=9, vision_layers=8)


def _extend(weight: Tensor, length: int, scale: float) -> Tensor:
    """Lengthen the first axis with scaled repeats of itself."""
    return torch.cat([weight, weight[torch.arange(length - len(weight)) % len(weight)] * scale])


class _Widener:
    def __init__(self, small: Config, size: Size) -> None:
        self._small = small
        self._size = size
        every = size.full_attention_every
        # Windowed and full attention alternate in the stand-in, and must go on doing so.
        self._places = {
            "layers": list(range(small.text.num_hidden_layers)),
            "blocks": [i // 2 * every + every - 2 + i % 2 for i in range(small.vision.depth)],
        }

    def tensors(self, name: str, weight: Tensor) -> dict[str, Tensor]:
        """The tensor at its new size and layer, and its idle twins in the added layers."""
        weight = self._widen(name, weight.float()).to(torch.bfloat16).contiguous()
        found = _LAYER.search(name)
        if not found:
            return {name: weight}
        kind = found[1]
        index = int(found[2])
        places = self._places[found[1]]
        depth = self._size.text_layers if kind == "layers" else self._size.vision_layers
        idle = [i for i in range(depth) if i not in places][index :: len(places)]
        scale = _FAINT if re.search(r"o_proj|down_proj|attn\.proj", name) else 1.0
        # A copy for each twin, since safetensors refuses tensors that share memory.
        layers = [(places[index], weight), *((i, weight * scale) for i in idle)]
        return {name.replace(found[0], f"{kind}.{i}."): w for i, w in layers if i < depth}

    def _writes(self, weight: Tensor) -> Tensor:
        return torch.cat([weight] * self._size.repeat)

    def _reads(self, weight: Tensor) -> Tensor:
        return weight if weight.ndim != 2 else self._writes(weight.T).T / self._size.repeat

    def _spread(self, weight: Tensor, copies: int) -> Tensor:
        """Repeat each head, on the even rotary frequencies of a head twice as wide."""
        head = self._small.text.hidden_size // self._small.text.num_attention_heads
        heads = weight.unflatten(0, (-1, head)).repeat_interleave(copies, 0)
        return torch.stack([heads, torch.zeros_like(heads)], 2).flatten(0, 2)

    def _widen(self, name: str, w: Tensor) -> Tensor:
        size = self._size
        reads = self._reads
        writes = self._writes
        mlp = size.vision_mlp if name.startswith("visual") else size.text_mlp
        copies = size.repeat // 2
        if "embed_tokens" in name:
            return _extend(writes(w.T).T, size.vocabulary, _UNUSED_TOKEN)
        if name == "model.norm.weight":
            return writes(w) / size.repeat
        if name.endswith("merger.mlp.0.weight"):  # reads four patches side by side
            return writes(reads(w.reshape(-1, self._small.vision.hidden_size)).reshape(len(w), -1))
        if "down_proj.weight" in name:
            return writes(_extend(w.T, mlp, _FAINT).T)
        if "o_proj" in name:
            return writes(self._spread(w.T, copies).T) / copies
        if "gate_proj" in name or "up_proj" in name:
            return _extend(reads(w), mlp, 1.0)
        if "q_proj" in name:
            return self._spread(reads(w), copies) * 2**0.5
        if "k_proj" in name or "v_proj" in name:
            return self._spread(reads(w), 1)
        if "qkv" in name:
            return torch.cat([writes(third) for third in reads(w).chunk(3)])
        return writes(reads(w))


def widen(source: Path, out: Path, size: Size | None = None) -> int:
    """Write the grown checkpoint, 7.5 GB at the default size. Returns its parameter count."""
    small = read_config(source)
    size = size or Size()
    if small.text.intermediate_size > size.text_mlp or small.text.vocab_size >= size.vocabulary:
        raise InputError(f"{source} is not the small stand-in")
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty")
    widener = _Widener(small, size)
    tensors: dict[str, Tensor] = {}
    for name, weight in read_tensors(source / "model.safetensors").items():
        tensors |= widener.tensors(name, weight)
    with finished(out / "model.safetensors") as path:
        save_file(tensors, path, metadata={"format": "pt"})
    for file in {*source.glob("*.json"), *source.glob("*.jinja")} - {source / "config.json"}:
        shutil.copyfile(file, out / file.name)

    config = read_json(source / "config.json")
    every = size.full_attention_every
    text = config["text_config"]
    vision = config["vision_config"]
    text["rope_parameters"]["mrope_section"] = [2 * n for n in small.text.mrope_section]
    text.update(
        vocab_size=size.vocabulary,
        hidden_size=small.text.hidden_size * size.repeat,
        intermediate_size=size.text_mlp,
        num_attention_heads=small.text.num_attention_heads * size.repeat // 2,
        num_hidden_layers=size.text_layers,
        layer_types=["full_attention"] * size.text_layers,
    )
    vision.update(
        depth=size.vision_layers,
        hidden_size=small.vision.hidden_size * size.repeat,
        intermediate_size=size.vision_mlp,
        num_heads=small.vision.num_heads * size.repeat,
        out_hidden_size=text["hidden_size"],
        fullatt_block_indexes=list(range(every - 1, size.vision_layers, every)),
    )
    with finished(out / "config.json") as path:  # last, since nothing loads without it
        path.write_text(json.dumps(config, indent=2))
    return sum(tensor.numel() for tensor in tensors.values())
