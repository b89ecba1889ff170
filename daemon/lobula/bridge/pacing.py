"""Doing something at a steady rate, on a clock that is passed in."""

SECOND_NS = 1_000_000_000


class Every:
    """Due at once, and then once a period. Periods that were missed are not made up for."""

    def __init__(self, period_s: float) -> None:
        self._period_ns = round(period_s * SECOND_NS)
        self._next_ns = -(2**63)

    def due(self, now_ns: int) -> bool:
        if now_ns < self._next_ns:
            return False
        on_time = now_ns - self._next_ns < self._period_ns // 2
        self._next_ns = (self._next_ns if on_time else now_ns) + self._period_ns
        return True
