"""How a camera's parsing has been going lately."""

import re
import time
from collections import deque
from statistics import median
from threading import Lock

from sceneparser_ros.core.hierarchy import Scene

WINDOW = 10.0  # seconds over which rates are taken, and for which a fault is not repeated


class Health:
    def __init__(self) -> None:
        self.received = self.dropped = self.failed = 0
        self.last_error = ""
        self.failing = False
        self.no_3d: str | None = None  # of the last scene
        self.heard = self._began = time.monotonic()  # when the last image came
        self._parses: deque[tuple[float, float]] = deque(maxlen=1000)  # when, and latency
        self._said: dict[str, float] = {}
        self._lock = Lock()

    def saw_image(self) -> None:
        self.received = self.received + 1
        self.heard = time.monotonic()

    def saw_scene(self, scene: Scene) -> None:
        self.failing = scene.status == "failed"
        self.failed += self.failing
        self.no_3d = scene.no_3d
        self.last_error = scene.error or self.last_error
        if not self.failing:
            self._parses.append((time.monotonic(), scene.stats.latency_ms))

    def is_news(self, fault: str) -> bool:
        """Whether this kind of fault has not been reported lately. Its numbers may differ."""
        kind = re.sub(r"\d+", "", fault)
        now = time.monotonic()
        with self._lock:
            self._said = {other: when for other, when in self._said.items() if now - when < WINDOW}
            news = kind not in self._said
            self._said.setdefault(kind, now)
        return news

    def figures(self) -> dict[str, object]:
        now = time.monotonic()
        recent = [latency for when, latency in list(self._parses) if now - when < WINDOW]
        return {
            "rate_hz": round(len(recent) / min(WINDOW, now - self._began), 2),
            "latency_ms": round(median(recent), 1) if recent else "",
            "received": self.received,
            "dropped": self.dropped,
            "failed": self.failed,
            "last_error": self.last_error,
        }
