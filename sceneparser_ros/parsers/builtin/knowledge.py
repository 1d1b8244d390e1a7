"""What the built-in parser has been taught, and its folder format."""

from dataclasses import dataclass, field
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.core.files import finished
from sceneparser_ros.parsers.builtin.boxnet import BoxNet
from sceneparser_ros.parsers.builtin.heads import FEATURES, Heads
from sceneparser_ros.parsers.builtin.manifest import MANIFEST, Manifest, PartHead, read_manifest

WEIGHTS = "heads.safetensors"
_HEADS = {"parts": "", "spots": "spots.", "looks": "looks."}  # attribute -> prefix in the file
_DIRECTIONS = ("texts", "other_patches", "other_wholes")


@dataclass
class Knowledge:
    manifest: Manifest = field(default_factory=Manifest)
    parts: Heads = field(default_factory=Heads)  # for each of the manifest's parts
    spots: Heads = field(default_factory=Heads)  # for each shown object: where it may be
    looks: Heads = field(default_factory=Heads)  # and whether a crop is of it
    nets: list[BoxNet] = field(default_factory=list)
    texts: Tensor = field(default_factory=lambda: torch.zeros(0, 768))  # SigLIP's, of each name
    # Features of all sorts of things, against which new objects are taught.
    other_patches: Tensor = field(default_factory=lambda: torch.zeros(0, FEATURES))
    other_wholes: Tensor = field(default_factory=lambda: torch.zeros(0, FEATURES))

    def part_heads(self, wanted: list[PartHead]) -> Heads:
        rows = {(head.object, head.part): row for row, head in enumerate(self.manifest.parts)}
        return self.parts.only([rows[head.object, head.part] for head in wanted])

    def save(self, folder: Path) -> None:
        tensors = {name: _small(getattr(self, name)) for name in _DIRECTIONS}
        for name, prefix in _HEADS.items():
            weights, prototypes = getattr(self, name)
            tensors |= {f"{prefix}weights": weights, f"{prefix}prototypes": _small(prototypes)}
        for index, net in enumerate(self.nets):
            tensors |= {f"net{index}.{k}": v.half() for k, v in net.state_dict().items()}
        # Neither is renamed until both are written.
        with finished(folder / MANIFEST) as manifest, finished(folder / WEIGHTS) as weights_file:
            weights_file.write_bytes(save({k: v.contiguous() for k, v in tensors.items()}))
            text = self.manifest.model_copy(update={"format": 2}).model_dump_json(indent=1)
            manifest.write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Knowledge":
        """Format 1 is the same, with part heads only."""
        known = cls(manifest := read_manifest(folder))
        try:
            tensors = load_file(folder / WEIGHTS)
            for name in _DIRECTIONS if manifest.format > 1 else ():
                setattr(known, name, _unit(tensors[name]))
            for name, prefix in _HEADS.items():
                if manifest.format > 1 or not prefix:
                    prototypes = _unit(tensors[f"{prefix}prototypes"])
                    setattr(known, name, Heads(tensors[f"{prefix}weights"], prototypes))
            for index, described in enumerate(manifest.nets):
                known.nets.append(
                    net := BoxNet(len(described.objects), len(described.parts)).eval()
                )
                net.load_state_dict({k: tensors[f"net{index}.{k}"] for k in net.state_dict()})
        except (OSError, SafetensorError, KeyError, RuntimeError) as error:
            raise ModelError(f"{folder / WEIGHTS}: {error}") from None
        counts = len(known.parts.weights), len(known.spots.weights), len(known.texts)
        if counts != (len(manifest.parts), len(manifest.shown), len(manifest.names)):
            raise ModelError(f"{folder}: {MANIFEST} and {WEIGHTS} do not belong together")
        return known


def _small(directions: Tensor) -> Tensor:
    """Only their direction matters, which eight bits keep."""
    return (F.normalize(directions, torch.inf, dim=-1) * 127).round().to(torch.int8)


def _unit(small: Tensor) -> Tensor:
    return F.normalize(small.float(), dim=-1)
