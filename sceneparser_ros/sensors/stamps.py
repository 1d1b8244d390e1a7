"""What a topic's stamps say about its clock: that it runs, has stopped, or has jumped."""

import math

REWIND_NS = 10**9  # a stamp this far back means that time has started again
LEAP_SECONDS = 5.0  # and one this much further on than time has passed, that it has leapt


def predates_jump(stamp_ns: int, before_ns: int, after_ns: int) -> bool:
    """Whether a stamp is from the clock as it ran before it jumped."""
    return abs(stamp_ns - before_ns) < abs(stamp_ns - after_ns)


class StampWatch:
    """One topic's last stamp. `now` is seconds on any clock that follows arrival."""

    def __init__(self) -> None:
        self.stamp_ns: int | None = None
        self.first_heard = math.inf  # when the topic's first message came
        self.last_heard = -math.inf
        self._stamp_heard = -math.inf  # when the last stamp first came

    def see(self, stamp_ns: int, now: float) -> None:
        if stamp_ns != self.stamp_ns:
            self.stamp_ns = stamp_ns
            self._stamp_heard = now
        self.first_heard = min(self.first_heard, now)
        self.last_heard = now

    @property
    def repeated(self) -> float:
        """Seconds for which messages have had the last stamp."""
        return 0.0 if self.stamp_ns is None else self.last_heard - self._stamp_heard

    def since_news(self, now: float) -> float:
        """Seconds since a message of a new moment. Every unstamped one is taken to be new."""
        return now - (self._stamp_heard if self.stamp_ns else self.last_heard)

    def jumps(self, stamp_ns: int, now: float) -> bool:
        """Whether this next stamp goes back, or leaps ahead."""
        if not self.stamp_ns:
            return False
        step = (stamp_ns - self.stamp_ns) / 1e9
        return step < 0 or step - (now - self._stamp_heard) > LEAP_SECONDS
