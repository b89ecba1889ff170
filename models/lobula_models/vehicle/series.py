"""The recent past of something that the autopilot reports."""

import math
from bisect import bisect_right

Values = tuple[float, ...]

_KEPT_NS = 2_000_000_000


class Series:
    """Values at any recent time: between samples, or up to `reach_s` past the nearest one."""

    def __init__(self, reach_s: float, angles: bool = False, kept_ns: float = _KEPT_NS) -> None:
        self._reach_ns, self._angles, self._kept_ns = reach_s * 1e9, angles, kept_ns
        self._times_ns: list[int] = []
        self._samples: list[tuple[Values, Values]] = []

    def add(self, t_ns: int, values: Values, rates: Values | None = None) -> None:
        """`rates`, per second, carry the values past the last sample. What is not finite is left out."""
        rates = rates or (0.0,) * len(values)
        if not math.isfinite(sum(values) + sum(rates)):
            return
        # A better estimate of the clocks can stamp a sample earlier than the one before.
        later = bisect_right(self._times_ns, t_ns - 1)
        self._times_ns[later:], self._samples[later:] = [t_ns], [(values, rates)]
        old = bisect_right(self._times_ns, t_ns - self._kept_ns)
        del self._times_ns[:old], self._samples[:old]

    def clear(self) -> None:
        self._times_ns.clear()
        self._samples.clear()

    def at(self, t_ns: int) -> Values | None:
        times_ns, after = self._times_ns, bisect_right(self._times_ns, t_ns)
        if 0 < after < len(times_ns) and times_ns[after] - times_ns[after - 1] <= 2 * self._reach_ns:
            share = (t_ns - times_ns[after - 1]) / (times_ns[after] - times_ns[after - 1])
            pairs = zip(self._samples[after - 1][0], self._samples[after][0], strict=True)
            if self._angles:
                return tuple([a + share * math.remainder(b - a, math.tau) for a, b in pairs])
            return tuple([a + share * (b - a) for a, b in pairs])
        for index in (after - 1, after):
            if 0 <= index < len(times_ns) and abs(t_ns - times_ns[index]) <= self._reach_ns:
                ahead_s = (t_ns - times_ns[index]) / 1e9
                return tuple([a + rate * ahead_s for a, rate in zip(*self._samples[index], strict=True)])
        return None
