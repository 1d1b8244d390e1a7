"""What the built-in parser has been taught, and its folder format."""

from dataclasses import dataclass, field
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save
from torch import Tensor

from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.core.files import finished
from sceneparser_ros.models.hub import TAUGHT_WEIGHTS
from sceneparser_ros.models.siglip import ZeroShotClassifier
from sceneparser_ros.models.tensor_files import read_tensors
from sceneparser_ros.parsers.builtin.boxnet import BoxNet
from sceneparser_ros.parsers.builtin.heads import FEATURES, Heads
from sceneparser_ros.parsers.builtin.manifest import MANIFEST, Manifest, PartHead, read_manifest

WEIGHTS = TAUGHT_WEIGHTS
_HEADS = {"parts": "", "spots": "spots.", "looks": "looks."}  # attribute -> prefix in the file
_UNIT_VECTORS = ("texts", "other_patches", "other_wholes")


@dataclass
class TaughtModel:
    manifest: Manifest = field(default_factory=Manifest)
    parts: Heads = field(default_factory=Heads)  # for each of the manifest's parts
    spots: Heads = field(default_factory=Heads)  # for each shown object: where it may be
    looks: Heads = field(default_factory=Heads)  # and whether a crop is of it
    nets: list[BoxNet] = field(default_factory=list)
    texts: Tensor = field(default_factory=lambda: torch.zeros(0, 768))  # SigLIP's, of each name
    # Features of all sorts of things: the negatives against which new objects are taught.
    other_patches: Tensor = field(default_factory=lambda: torch.zeros(0, FEATURES))
    other_wholes: Tensor = field(default_factory=lambda: torch.zeros(0, FEATURES))

    @property
    def classifier(self) -> ZeroShotClassifier:
        return ZeroShotClassifier(self.manifest.names, self.texts)

    def part_heads(self, wanted: list[PartHead]) -> Heads:
        rows = {(head.object, head.part): row for row, head in enumerate(self.manifest.parts)}
        return self.parts.only([rows[head.object, head.part] for head in wanted])

    def save(self, folder: Path) -> None:
        tensors = {name: tensor.contiguous() for name, tensor in self._tensors().items()}
        # Neither is renamed until both are written.
        with finished(folder / MANIFEST) as manifest, finished(folder / WEIGHTS) as weights:
            weights.write_bytes(save(tensors))
            manifest.write_text(self.manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "TaughtModel":
        manifest = read_manifest(folder)
        tensors = read_tensors(folder / WEIGHTS)
        model = cls(manifest)
        try:
            model._restore(tensors)
        except KeyError as error:
            raise ModelError(f"{folder / WEIGHTS}: tensor {error.args[0]} is missing") from None
        except RuntimeError as error:
            raise ModelError(f"{folder / WEIGHTS}: {error}") from None
        counts = len(model.parts.weights), len(model.spots.weights), len(model.texts)
        if counts != (len(manifest.parts), len(manifest.shown), len(manifest.names)):
            raise ModelError(f"{folder}: {MANIFEST} and {WEIGHTS} do not belong together")
        return model

    def _tensors(self) -> dict[str, Tensor]:
        tensors = {name: _quantised(getattr(self, name)) for name in _UNIT_VECTORS}
        for name, prefix in _HEADS.items():
            heads = getattr(self, name)
            tensors[f"{prefix}weights"] = heads.weights
            tensors[f"{prefix}prototypes"] = _quantised(heads.prototypes)
        for index, net in enumerate(self.nets):
            for key, tensor in net.state_dict().items():
                tensors[f"net{index}.{key}"] = tensor.half()
        return tensors

    def _restore(self, tensors: dict[str, Tensor]) -> None:
        for name in _UNIT_VECTORS:
            setattr(self, name, _dequantised(tensors[name]))
        for name, prefix in _HEADS.items():
            prototypes = _dequantised(tensors[f"{prefix}prototypes"])
            setattr(self, name, Heads(tensors[f"{prefix}weights"], prototypes))
        for index, described in enumerate(self.manifest.nets):
            net = BoxNet(len(described.objects), len(described.parts)).eval()
            net.load_state_dict({key: tensors[f"net{index}.{key}"] for key in net.state_dict()})
            self.nets.append(net)


def _quantised(vectors: Tensor) -> Tensor:
    """Only their direction matters, which eight bits keep."""
    return (F.normalize(vectors, torch.inf, dim=-1) * 127).round().to(torch.int8)


def _dequantised(vectors: Tensor) -> Tensor:
    return F.normalize(vectors.float(), dim=-1)
