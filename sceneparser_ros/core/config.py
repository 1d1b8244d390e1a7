"""The settings of models and of the pipeline. The command line's flags and the node's
parameters come from here."""

import difflib
import reprlib
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sceneparser_ros.core.errors import InputError

Group = TypeVar("Group", bound="BaseConfig")
# A flag gives text, and Python or a parameter a number.
Rotate = Annotated[Literal["auto", "0", "90", "180", "270"], BeforeValidator(str)]


class BaseConfig(BaseModel):
    """A group of settings, whose errors name the setting."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls: type[Group], /, **values: object) -> Group:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # A misspelt key also leaves a required one missing, which is not the cause.
            first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            schema = cls.model_json_schema()
            inner = schema.get("$defs", {}).values() if len(first["loc"]) > 1 else [schema]
            keys = {name for group in inner for name in group["properties"]}
            [nearest] = difflib.get_close_matches(str(first["loc"][-1]), keys, 1, cutoff=0)
            raise InputError(f"{key:.80}: no such setting; did you mean {nearest}?")
        if first["type"] == "missing" or not key:
            raise InputError(f"{key}: {first['msg']}".removeprefix(": Value error, "))
        raise InputError(f"{key}={reprlib.repr(first['input'])}: {first['msg']}")


class ModelConfig(BaseConfig):
    """How a model is run."""

    device: str = Field(default="auto", description="auto, cpu, cuda or cuda:N")
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = Field(
        default="auto", description="number format: auto, float32, bfloat16 or float16"
    )
    quantize: Literal["none", "int8", "nf4"] = Field(
        default="none", description="store a checkpoint's decoder in fewer bits: none, int8 or nf4"
    )
    max_pixels: int = Field(
        default=0, ge=0, description="shrink larger images to this area; 0 keeps the checkpoint's"
    )
    max_tokens: int = Field(
        default=2048, ge=1, le=32768, description="longest answer for one target or scene"
    )
    batch_size: int = Field(
        default=0, ge=0, le=64, description="images parsed together; 0 chooses for the device"
    )
    verify: Literal["auto", "always", "never"] = Field(
        default="auto",
        description="check detections with SigLIP: auto, if the model may invent; always or never",
    )
    whole_scene: Literal["auto", "names", "prompt"] = Field(
        default="auto",
        description="without targets, ask for the names that builtin sees, or use the scene prompt",
    )
    timeout: float = Field(
        default=120.0,
        gt=0,
        le=86400,
        description="seconds that a server may take over one question",
    )
    coordinates: Literal[
        "auto", "pixels", "thousandths", "thousandths_yx", "fractions", "tokens"
    ] = Field(
        default="auto", description="how a server's model writes places; auto goes by its name"
    )
    rotate: Rotate = Field(
        default="auto",
        description="degrees clockwise that make images upright: 0, 90, 180, 270, or auto, by tf",
    )

    @property
    def degrees(self) -> int | None:
        return None if self.rotate == "auto" else int(self.rotate)


class PipelineConfig(BaseConfig):
    """How frames become scenes."""

    target_frame: str = Field(default="", description="tf frame of 3D results; empty: the camera's")
    fixed_frame: str = Field(
        default="", description="tf frame in which objects stay put; empty: odom, or tf's root"
    )
    tf_namespace: str = Field(
        default="", description="where this robot's tf topics are; empty: nearest to the camera's"
    )
    rectified: Literal["auto", "always", "never"] = Field(
        default="auto", description="are images undistorted: always, never, or auto: if _rect"
    )
    depth_scale: float = Field(
        default=0.0, ge=0, description="metres in a unit of depth; 0: 0.001 for 16UC1, 1 for 32FC1"
    )
    max_depth_skew: float = Field(
        default=0.04, ge=0, description="seconds by which depth may differ from its image"
    )
    max_wait: float = Field(
        default=0.2, ge=0, le=5, description="seconds that an image waits for its depth and tf"
    )
    max_age: float = Field(
        default=5.0, gt=0, description="seconds for which a result is followed through later frames"
    )
    min_score: float = Field(default=0.0, ge=0, le=1, description="drop nodes that score lower")
    ignore_mask: str = Field(
        default="", description="an image that is white where the camera sees the robot itself"
    )
