"""A training configuration, and reading it from YAML."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from sceneparser_ros.core.config import BaseConfig
from sceneparser_ros.core.errors import InputError, naming
from sceneparser_ros.protocol.formats import Format
from sceneparser_training.yaml_files import parse_yaml, read_yaml

Share = Annotated[float, Field(ge=0, le=1)]
_MAX_EXTENDS = 8


class Stage(BaseConfig):
    epochs: PositiveInt
    pseudo_share: Share
    learning_rate: PositiveFloat  # of the language model and the vision merger
    vision_learning_rate: NonNegativeFloat


class Lora(BaseConfig):
    rank: PositiveInt = 32
    alpha: PositiveInt = 64


class Recipe(BaseConfig):
    """docs/training.md explains each key."""

    model: str
    annotations: Path
    validation: Path | None = None
    root: Path | None = None
    out: Path

    stages: list[Stage] = Field(min_length=1)
    pseudo_share: Share | None = None  # in every stage, in place of its own
    max_steps: PositiveInt | None = None
    batch_size: PositiveInt = 256
    warmup_ratio: Share = 0.03
    weight_decay: NonNegativeFloat = 0.01
    max_grad_norm: PositiveFloat = 1.0
    bf16: bool = True
    bf16_on_cpu: bool = False
    lora: Lora | None = None
    seed: int = 0

    answer_format: Format = "hierarchy"
    prompts: Literal["authors", "evaluation"] = "evaluation"
    scene_share: Share = 0
    absent_share: Share = 0
    synonyms_by_meaning: bool = True
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] | None = None
    max_length: PositiveInt = 4096
    max_pixels: PositiveInt | None = None
    skip_bad_lines: bool = False

    gradient_checkpointing: Literal["auto", "always", "never"] = "auto"
    pass_tokens: PositiveInt = 8192
    compile: bool = True
    checkpoint_steps: PositiveInt = 200
    validation_steps: PositiveInt = 1000
    validation_images: PositiveInt = 200

    @model_validator(mode="after")
    def _leaves_room_for_targets(self) -> "Recipe":
        if self.scene_share + self.absent_share >= 1:
            raise ValueError("scene_share and absent_share must add up to less than 1")
        return self

    def identity(self) -> dict[str, Any]:
        """All that decides the weights, beside the annotations' content."""
        places = {"annotations", "validation", "root", "out"}
        pace = {"gradient_checkpointing", "pass_tokens", "compile", "checkpoint_steps"}
        return self.model_dump(mode="json", exclude=places | pace | {"validation_steps"})


def shipped(name: str) -> Path:
    return Path(str(files("sceneparser_training.configs") / name))


def read_recipe(path: Path, assignments: Sequence[str] = (), **given: object) -> Recipe:
    """The file's values, then each `key=value`, then the keywords that are not None."""
    values = _read(path, Path(), _MAX_EXTENDS)
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        with naming(f"--set {assignment}"):
            if not equals:
                raise InputError("expected KEY=VALUE")
            values[key.strip()] = parse_yaml(text)
    with naming(path):
        return Recipe.checked(**values | {k: v for k, v in given.items() if v is not None})


def _read(name: Path, beside: Path, depth: int) -> dict[str, Any]:
    """A file, or else a shipped configuration of that name, over the one that it extends."""
    places = beside / name, shipped(f"{name.parent / name.stem}.yaml")
    path = next((place for place in places if place.is_file()), None)
    with naming(path or beside / name):
        if path is None:
            raise InputError("no such file; the shipped ones are paper, recommended and lora")
        values = read_yaml(path)
        if not depth:
            raise InputError("`extends` goes round in a circle")
    base = values.pop("extends", None)
    earlier = _read(Path(str(base)), path.parent, depth - 1) if base else {}
    return earlier | values
