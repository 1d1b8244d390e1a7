"""The nodes' own parameters, and declaring and reading any."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult

from sceneparser_ros.core.config import BaseConfig
from sceneparser_ros.core.errors import InputError
from sceneparser_ros.parsers.base import clean_targets

Group = TypeVar("Group", bound=BaseConfig)


def _split(value: Any) -> Any:
    """A launch argument can only be one string, so commas separate names too."""
    return (
        [name.strip() for name in value.split(",") if name.strip()]
        if isinstance(value, str)
        else value or []
    )


def _topic_names(names: list[str]) -> list[str]:
    if len(set(names)) < len(names) or not all(
        re.fullmatch(r"[A-Za-z]\w*", n, re.A) for n in names
    ):
        raise ValueError("names must differ, and be letters, digits and underscores")
    return names


Names = Annotated[list[str], BeforeValidator(_split)]


class NodeConfig(BaseConfig):
    model: str = Field(default="", description="builtin, a folder, a hub name or a URL")
    cameras: Annotated[Names, AfterValidator(_topic_names)] = Field(
        default=[], description="names, if there are several cameras; each gets its own topics"
    )
    detections: bool = Field(default=False, description="also publish vision_msgs on ~/detections")
    autostart: bool = Field(default=True, description="configure and activate at start")


class DynamicParams(BaseConfig):
    """These can change at any time."""

    targets: Annotated[Names, AfterValidator(clean_targets)] = Field(
        default=[], description="kinds of object to look for; empty means the whole scene"
    )
    on_demand: bool = Field(default=False, description="parse only when asked, and else stay idle")
    raw_answers: bool = Field(default=False, description="add the model's raw answers to ~/scene")


class ProbeConfig(BaseConfig):
    max_age: float = Field(default=5.0, gt=0, description="seconds for which a scene is trusted")
    planner: str = Field(default="local", description="local, or an OpenAI-compatible server's URL")
    hierarchy: bool = Field(default=True, description="give a server the scene, not just the image")
    planner_timeout: float = Field(
        default=120.0, gt=0, le=86400, description="seconds for a server"
    )


def declare(node: Any, name: str, default: Any, description: str) -> None:
    # Loosely typed, so that `5` serves for 5.0 and a name for a list. Reading checks the value.
    descriptor = ParameterDescriptor(description=description, dynamic_typing=True)
    node.declare_parameter(name, "" if default == [] else default, descriptor)


def declare_all(node: Any, *groups: type[BaseConfig]) -> None:
    for group in groups:
        for name, field in group.model_fields.items():
            declare(node, name, field.default, str(field.description))


def read(node: Any, group: type[Group], changes: Iterable[Any] = ()) -> Group:
    """The group's values, as they would be after `changes`."""
    values = {name: node.get_parameter(name).value for name in group.model_fields}
    return group.checked(**values | {c.name: c.value for c in changes if c.name in values})


def vet_changes(node: Any, check: Callable[[list[Any]], object]) -> None:
    """Refuse the changes for which `check` raises `InputError`."""

    def verdict(changes: list[Any]) -> Any:
        try:
            for change in changes:
                if change.value is None:  # rclpy would undeclare it, and every later read fail
                    raise InputError(f"{change.name} needs a value")
            check(changes)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(verdict)
