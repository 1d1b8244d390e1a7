"""What both nodes' action servers have in common."""

from collections.abc import Awaitable, Callable
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup

MAX_OPEN = 32  # requests that may wait


def action_server(node: Any, kind: Any, name: str, execute: Callable[[Any], Awaitable[Any]]) -> Any:
    return ActionServer(
        node,
        kind,
        name,
        execute,
        callback_group=ReentrantCallbackGroup(),  # so that a waiting goal blocks nothing
        cancel_callback=lambda _: CancelResponse.ACCEPT,
        result_timeout=60,  # the default differs by distribution
    )


def conclude(goal: Any, *, succeeded: bool) -> None:
    if goal.is_cancel_requested:
        goal.canceled()
    elif succeeded:
        goal.succeed()
    else:
        goal.abort()
