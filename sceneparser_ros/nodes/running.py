"""Starting and ending a node's process."""

import gc
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable
from threading import Event, Lock, Timer
from typing import Any, NoReturn

import rclpy
from rclpy.clock import Clock, ClockType, JumpThreshold
from rclpy.duration import Duration
from rclpy.logging import get_logger
from rclpy.signals import SignalHandlerOptions

from sceneparser_ros.core.errors import SceneParserError
from sceneparser_ros.sensors.stamps import LEAP_SECONDS

_PATIENCE = 1.0  # seconds that the main thread gets to end; loading a model cannot be interrupted
_ending = Event()


class _ToRos(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each calling line.
        if record.levelno >= logging.WARNING:
            get_logger("sceneparser").warning(record.getMessage())
        else:
            get_logger("sceneparser").info(record.getMessage())


def steady_timer(node: Any, seconds: float, callback: Callable[[], None]) -> Any:
    """It runs also when simulated time is paused, or was never published."""
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def on_clock_jump(node: Any, callback: Callable[[int, int], None]) -> Any:
    """Calls back with the nanoseconds before and after, when simulated time goes back or leaps."""
    clock = node.get_clock()
    threshold = JumpThreshold(
        min_forward=Duration(seconds=LEAP_SECONDS),
        min_backward=Duration(nanoseconds=-1),
        on_clock_change=False,
    )
    before_ns = 0

    def before() -> None:
        nonlocal before_ns
        before_ns = clock.now().nanoseconds

    def after(_: Any) -> None:
        if before_ns:  # simulated time is 0 until its first message
            callback(before_ns, clock.now().nanoseconds)

    return clock.create_jump_callback(threshold, pre_callback=before, post_callback=after)


def exempt_from_collection() -> None:
    """Call it after loading a model. Large scenes set off full garbage collections, and each would
    stall every thread while it went through all of torch's objects."""
    gc.collect()
    gc.freeze()


def halt_if_ending() -> None:
    """Call it after loading a model. If a signal came meanwhile, another thread is about to destroy
    the node, and would leave its shared memory behind if this one went on to use it."""
    if _ending.is_set():
        Event().wait()


def run_node(make: Callable[[], Any], start: Callable[[Any], None] | None = None) -> NoReturn:
    """Spin the node until SIGINT or SIGTERM."""
    logging.getLogger("sceneparser_ros").addHandler(_ToRos())
    logging.getLogger("sceneparser_ros").setLevel(logging.INFO)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = make()
    executor = rclpy.get_global_executor()
    executor.add_node(node)
    leaving = Lock()

    def leave(status: int) -> NoReturn:
        leaving.acquire()
        try:
            node.destroy_node()
            rclpy.try_shutdown()
            sys.stdout.flush()
        finally:
            # A pass cannot be interrupted, and torch aborts if Python ends while one is running.
            os._exit(status)

    def end(*_: object) -> None:
        _ending.set()
        Timer(_PATIENCE, leave, [0]).start()
        Timer(2 * _PATIENCE, os._exit, [0]).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, end)
    try:
        if start:
            start(node)
        while not _ending.is_set():
            executor.spin_once(timeout_sec=0.2)  # Python sees signals only between waits
    except Exception as error:
        if not _ending.is_set():
            known = isinstance(error, SceneParserError)
            get_logger("sceneparser").fatal(str(error) if known else traceback.format_exc())
            leave(1)
    leave(0)
