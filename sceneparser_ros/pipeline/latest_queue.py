"""A worker that never falls behind, and serves its sources in turn."""

from collections.abc import Callable, Hashable
from threading import Condition, Thread
from typing import Generic, TypeVar

Item = TypeVar("Item")


class LatestQueue(Generic[Item]):
    """Each source has one place in the queue. A newer item takes over the older one's place."""

    def __init__(self, work: Callable[[Item], None]) -> None:
        self.current: Item | None = None
        self._work = work
        self._waiting: dict[Hashable, Item] = {}
        self._changed = Condition()
        self._stopping = False
        self._thread = Thread(target=self._run, name="parser", daemon=True)
        self._thread.start()

    def offer(self, source: Hashable, item: Item) -> bool:
        """Returns whether an older item was dropped."""
        with self._changed:
            dropped = source in self._waiting
            self._waiting[source] = item
            self._changed.notify_all()
        return dropped

    def finish(self) -> None:
        """Wait until nothing is left to do."""
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting and self.current is None)

    def unfinished(self) -> list[Item]:
        with self._changed:
            return [item for item in (self.current, *self._waiting.values()) if item is not None]

    def stop(self) -> list[Item]:
        """Take no further item. Returns those that are unfinished."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
            return self.unfinished()

    def join(self, timeout: float | None = None) -> None:
        self._thread.join(timeout)

    def _run(self) -> None:
        while True:
            with self._changed:
                self.current = None
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting or self._stopping)
                if self._stopping:
                    return
                self.current = item = self._waiting.pop(next(iter(self._waiting)))
            self._work(item)
