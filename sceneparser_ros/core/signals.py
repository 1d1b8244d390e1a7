"""Ending on Ctrl-C, SIGTERM or a closed terminal without damage to what is being written."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_DEFAULT_HANDLERS = (signal.SIG_DFL, signal.default_int_handler)
_REPEAT_SECONDS = 1.0


class Stopped(KeyboardInterrupt):
    """A signal asked the program to end."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.exit_status = 128 + number


@contextmanager
def stoppable() -> Iterator[None]:
    """Stop signals raise `Stopped`, so that files get closed. A program's own handlers stay."""
    last = -math.inf

    def stop(number: int, _: object) -> None:
        nonlocal last
        # `timeout` and launchers signal twice, and the second must not break the cleanup.
        if time.monotonic() - last > _REPEAT_SECONDS:
            last = time.monotonic()
            raise Stopped(number)

    with _handling(stop, [n for n in _STOP_SIGNALS if signal.getsignal(n) in _DEFAULT_HANDLERS]):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A stop signal that comes during the block takes effect at its end."""
    pending: list[int] = []
    numbers = [n for n in _STOP_SIGNALS if signal.getsignal(n) not in (signal.SIG_IGN, None)]
    try:
        with _handling(lambda number, _: pending.append(number), numbers):
            yield
    finally:
        if pending:
            signal.raise_signal(pending[0])


@contextmanager
def _handling(
    handler: Callable[[int, object], None], numbers: list[signal.Signals]
) -> Iterator[None]:
    with ExitStack() as stack:
        # Python runs handlers in the main thread only, so no other thread is ever interrupted.
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
