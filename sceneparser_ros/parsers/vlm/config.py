"""A Qwen2.5-VL checkpoint's shape, from the files of transformers 4 or 5."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, PositiveInt, ValidationError, model_validator

from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.core.files import read_json
from sceneparser_ros.protocol.formats import Format
from sceneparser_ros.protocol.images import PixelLimits


class TextConfig(BaseModel):
    """The defaults are transformers' own."""

    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt
    rms_norm_eps: float = 1e-5
    rope_theta: float = 1e6
    mrope_section: tuple[int, int, int] = (16, 24, 24)
    tie_word_embeddings: bool = False

    @model_validator(mode="after")
    def _turns_each_pair(self) -> "TextConfig":
        if 2 * sum(self.mrope_section) * self.num_attention_heads != self.hidden_size:
            raise ValueError("mrope_section must add up to half of a head's width")
        return self

    @property
    def weights(self) -> int:
        """How many numbers one pass reads."""
        width = self.hidden_size
        narrow = width // self.num_attention_heads * self.num_key_value_heads
        layer = 3 * self.intermediate_size + 2 * width + 2 * narrow
        return width * (self.num_hidden_layers * layer + self.vocab_size)


class VisionConfig(BaseModel):
    """transformers 4 leaves out values that equal these defaults."""

    depth: PositiveInt = 32
    hidden_size: PositiveInt = 3584
    intermediate_size: PositiveInt = 3420
    num_heads: PositiveInt = 16
    out_hidden_size: PositiveInt = 3584
    fullatt_block_indexes: list[int] = [7, 15, 23, 31]
    patch_size: PositiveInt = 14
    temporal_patch_size: PositiveInt = 2
    spatial_merge_size: PositiveInt = 2
    window_size: PositiveInt = 112
    rope_theta: float = 1e4

    @property
    def cell(self) -> int:
        """The side, in pixels, of the square that becomes one token."""
        return self.patch_size * self.spatial_merge_size


class ImageConfig(PixelLimits):
    image_mean: tuple[float, float, float] = (0.48145466, 0.4578275, 0.40821073)
    image_std: tuple[float, float, float] = (0.26862954, 0.26130258, 0.27577711)


class Config(BaseModel):
    text: TextConfig
    vision: VisionConfig
    image: ImageConfig
    image_token_id: int = 151_655
    # Our own keys: what the checkpoint was trained to answer beyond present, named targets.
    answers_scene_prompt: bool = False
    answers_absent_targets: bool = False
    answer_format: Format = "hierarchy"
    taught_names: list[str] = []  # of objects, over all the training that made it

    @property
    def names_are_lost(self) -> bool:
        """Whether our training made it without the scene prompt, before it recorded names."""
        ours = "answers_scene_prompt" in self.model_fields_set
        return ours and not self.answers_scene_prompt and not self.taught_names


def read_config(folder: Path) -> Config:
    path = folder / "config.json"
    top = read_json(path)
    if top.get("model_type") != "qwen2_5_vl":
        raise ModelError(f"{path}: model_type is {top.get('model_type')!r}, not 'qwen2_5_vl'")

    def flatten(values: dict[str, Any]) -> dict[str, Any]:
        values = values | (values.get("rope_scaling") or values.get("rope_parameters") or {})
        rope = values.get("rope_type") or values.get("type") or "default"
        for unsupported, present in {
            f"rope_type {rope}": rope not in ("default", "mrope", "axial"),
            f"hidden_act {values.get('hidden_act')}": values.get("hidden_act", "silu") != "silu",
            "use_sliding_window": values.get("use_sliding_window"),
            "quantization_config": values.get("quantization_config"),
        }.items():
            if present:
                raise ModelError(f"{path}: {unsupported} is not supported")
        return values

    flatten(top)  # for what it refuses; beside a text_config, its sizes and rotation do not count
    text = flatten(top.get("text_config") or top)
    text["tie_word_embeddings"] = bool(
        text.get("tie_word_embeddings") or top.get("tie_word_embeddings")
    )
    vision = flatten(top.get("vision_config") or {})
    try:
        return Config.model_validate(
            top | {"text": text, "vision": vision, "image": _image_values(folder)}
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise ModelError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _image_values(folder: Path) -> dict[str, Any]:
    values = read_json(folder / "preprocessor_config.json", required=False)
    values |= read_json(folder / "processor_config.json", required=False).get("image_processor", {})
    size = values.get("size") or {}
    paper = ImageConfig()
    least = values.get("min_pixels") or size.get("shortest_edge") or paper.min_pixels
    most = values.get("max_pixels") or size.get("longest_edge") or paper.max_pixels
    # The paper's inference sets its limits whatever the checkpoint's files allow.
    return values | {
        "min_pixels": max(least, paper.min_pixels),
        "max_pixels": min(most, paper.max_pixels),
    }
