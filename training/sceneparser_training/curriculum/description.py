"""All of the trained checkpoint's files but its weights: configuration, tokenizer, image limits."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sceneparser_ros.core.files import read_json
from sceneparser_ros.parsers.vlm.config import read_config
from sceneparser_ros.parsers.vlm.layers import ALIGNMENT
from sceneparser_ros.parsers.vlm.vocabulary import load_tokenizer
from sceneparser_ros.protocol import prompts
from sceneparser_ros.protocol.coordinates import BINS, write_bins
from sceneparser_training.curriculum.recipe import Recipe

_UNCHANGED = ("generation_config.json", "chat_template.json", "chat_template.jinja")


def write_description(
    source: Path, recipe: Recipe, folder: Path, names: Iterable[str] = ()
) -> list[int]:
    """Returns the ids of the coordinate tokens that the source lacked, as plain Qwen2.5-VL does.

    `names` are the objects that this run teaches. They join those that the source was taught.
    """

    def write(name: str, values: dict[str, Any]) -> None:
        (folder / f"{name}.json").write_text(json.dumps(values, indent=1))

    shape = read_config(source)
    tokenizer = load_tokenizer(source)
    coordinates = [write_bins([n]) for n in range(BINS)]
    missing = [name for name in coordinates if tokenizer.token_to_id(name) is None]
    tokenizer.add_special_tokens(missing)
    added = [tokenizer.token_to_id(name) or 0 for name in missing]
    # With tokenizer.json beside them, stock loaders keep the added tokens on their ids.
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = read_json(source / "tokenizer_config.json", required=False)
    settings.pop("added_tokens_decoder", None)
    write("tokenizer_config", {"eos_token": prompts.END_TOKEN} | settings)

    config: dict[str, Any] = read_json(source / "config.json") | {
        "answers_scene_prompt": recipe.scene_share > 0,
        "answers_absent_targets": recipe.absent_share > 0,
        "answer_format": recipe.answer_format,
        "taught_names": sorted({*shape.taught_names, *names}),
    }
    rows = max(shape.text.vocab_size, -(-(max(added, default=0) + 1) // ALIGNMENT) * ALIGNMENT)
    for values in (config, config.get("text_config") or {}):
        if "vocab_size" in values:
            values["vocab_size"] = rows
    write("config", config)

    least = shape.image.min_pixels
    most = recipe.max_pixels or shape.image.max_pixels
    kinds = {
        "image_processor_type": "Qwen2VLImageProcessor",
        "processor_class": "Qwen2_5_VLProcessor",
    }
    sizes = {"max_pixels": most, "size": {"shortest_edge": least, "longest_edge": most}}
    earlier = read_json(source / "preprocessor_config.json", required=False)
    write("preprocessor_config", kinds | earlier | shape.image.model_dump() | sizes)
    for name in _UNCHANGED:
        if (source / name).exists():
            shutil.copyfile(source / name, folder / name)
    return added
