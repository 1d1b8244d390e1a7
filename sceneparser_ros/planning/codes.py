"""Why there is no plan, as a code for programs, and the errors that carry one."""

from typing import Literal

from sceneparser_ros.core.errors import (
    CancelledError,
    InputError,
    ModelError,
    NonsenseError,
    SceneParserError,
)

# docs/codes.md explains each. A released code keeps its meaning.
PlanCode = Literal[
    # The task is refused for its words,
    "not_understood",
    "nothing_to_do",
    "impossible",
    "ambiguous",
    "forbidden",
    "unsafe",
    # for what the scene holds,
    "object_not_found",
    "affordance_not_found",
    "scene_incomplete",
    "model_refused",
    # or because there is no current scene.
    "no_scene",
    "scene_too_old",
    "time_jumped",
    # Planning failed.
    "parse_failed",
    "no_image",
    "bad_request",
    "busy",
    "cancelled",
    "planner_unavailable",
    "bad_reply",
    "internal_error",
]

# For errors from the layers below. A subclass comes before its base.
_ERROR_CODES: dict[type[Exception], PlanCode] = {
    CancelledError: "cancelled",
    NonsenseError: "bad_reply",
    ModelError: "planner_unavailable",
    InputError: "bad_request",
}


class _CodedError(SceneParserError):
    def __init__(self, code: PlanCode, text: str) -> None:
        super().__init__(text)
        self.code = code


class RefusalError(_CodedError):
    """The task cannot be done in this scene."""


class RequestError(_CodedError, InputError):
    """A request that cannot be answered, with a more exact code than `bad_request`."""


def code_of(error: Exception) -> PlanCode:
    if isinstance(error, _CodedError):
        return error.code
    for error_type, code in _ERROR_CODES.items():
        if isinstance(error, error_type):
            return code
    return "internal_error"
