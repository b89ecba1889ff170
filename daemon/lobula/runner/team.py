"""The threads that run the stages: one for each, but woken only when it pays."""

import os
import queue
import sys
import threading
from collections.abc import Sequence

from lobula.runner.worker import Worker

_BACKGROUND_NICENESS = 15


class Team:
    """Any thread runs any of the `workers` that has a frame waiting.

    Threads that run side by side hand the GIL, and the interpreter's memory, back and forth between cores. So
    while the stages together take under `brief_ms`, one thread runs them in turn, which takes less CPU and
    is hardly later. The others join in as soon as a frame finds it still at work.

    `yielding` threads run at low priority.
    """

    def __init__(self, workers: Sequence[Worker], brief_ms: float = 0.0, yielding: bool = False) -> None:
        self.workers = workers
        self._brief_ns, self._yielding = brief_ms * 1e6, yielding
        self._bells: list[queue.SimpleQueue[bool]] = [queue.SimpleQueue() for _ in workers]
        self._threads = [
            threading.Thread(target=self._work, args=[number], name=f"stages-{number}", daemon=True)
            for number in range(len(workers))
        ]
        for thread in self._threads:
            thread.start()

    @property
    def alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def wake(self) -> None:
        """Call after offering a frame to any of the workers."""
        usual_ns, busy = 0.0, False
        for worker in self.workers:
            usual_ns += worker.usual_ns
            busy |= worker.busy_with is not None
        for bell in self._bells if busy or usual_ns >= self._brief_ns else self._bells[:1]:
            if bell.empty():
                bell.put(True)

    def stop(self, timeout_s: float) -> None:
        for worker in self.workers:
            worker.drop_waiting()
        for bell in self._bells:
            bell.put(False)
        for thread in self._threads:
            thread.join(timeout_s)

    def _work(self, number: int) -> None:
        if self._yielding and sys.platform == "linux":
            # On Linux this applies to the one thread.
            os.nice(max(0, _BACKGROUND_NICENESS - os.nice(0)))
        # Each starts with its own stage, whose memory is then likely to be in its core's cache.
        order = [*self.workers[number:], *self.workers[:number]]
        while self._bells[number].get():
            while sum([worker.serve() for worker in order]):
                pass
