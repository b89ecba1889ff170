"""Putting a stream's own times on the monotonic clock."""

# Faster than any two crystals drift apart.
_DRIFT = 0.0005
# Further behind than this, the stream's clock has been reset or does not keep real time.
_MOST_BEHIND_NS = 1_000_000_000


class StreamClock:
    """Keeps the stream's intervals, which are free of delivery jitter, anchored on its quickest delivery."""

    def __init__(self) -> None:
        self._offset_ns: int | None = None
        self._previous_ns = 0

    def stamp(self, stream_ns: int | None, arrival_ns: int) -> int:
        if stream_ns is None:
            return arrival_ns
        offset_ns, step_ns = arrival_ns - stream_ns, stream_ns - self._previous_ns
        if self._offset_ns is not None and step_ns > 0 and offset_ns - self._offset_ns < _MOST_BEHIND_NS:
            offset_ns = min(offset_ns, self._offset_ns + round(step_ns * _DRIFT))
        self._offset_ns, self._previous_ns = offset_ns, stream_ns
        return stream_ns + offset_ns
