"""One stage on a thread of its own."""

import logging
import os
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lobula.messages import Fields
from lobula.runner.stats import StageStats
from lobula.script import USUAL, Script, Step
from lobula.sources.base import TimeSource
from lobula.stages import Inbox, StageSpec
from lobula.typed import plain

if TYPE_CHECKING:
    from lobula_models.frame import Frame

log = logging.getLogger(__name__)

_BACKGROUND_NICENESS = 15


@dataclass(slots=True)
class Job:
    frame: "Frame"
    time_source: TimeSource
    capture_ns: int
    arrival_ns: int
    shared_ns: int
    """Work already done on this frame that the stage uses."""
    script: Script


@dataclass(slots=True)
class Outcome:
    job: Job
    step: Step
    compute_ns: int
    result: Any = None
    """None if the stage raised."""
    fields: Fields | None = None
    """The result as it is to be published, if it is."""


class Worker:
    """Takes the newest frame offered. A stage that raises is built again for the next frame."""

    def __init__(self, spec: StageSpec, finished: Callable[["Worker", Outcome], None]) -> None:
        self.spec = spec
        self.inbox = Inbox(spec)
        self.stats = StageStats()
        self.busy_with: Job | None = None
        self._finished = finished
        self._create: Callable[[], Any] = lambda: None
        self._stage: Any = None
        self._mailbox: deque[Job] = deque(maxlen=1)
        self._bell: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._in_use = threading.Lock()
        self._thread = threading.Thread(target=self._work, name=spec.name, daemon=True)
        self._thread.start()

    def prepare(self, create: Callable[[], Any]) -> None:
        """Replace the stage, as for frames of another size. A frame still waiting is dropped."""
        with self._in_use:
            self._mailbox.clear()
            self._create, self._stage = create, create()

    def offer(self, job: Job) -> None:
        self._mailbox.append(job)
        if self._bell.empty():
            self._bell.put(True)

    @property
    def idle(self) -> bool:
        return not self._mailbox and not self._in_use.locked()

    @property
    def has_work(self) -> bool:
        return bool(self._mailbox) or self.busy_with is not None

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def stop(self, timeout_s: float) -> None:
        self._mailbox.clear()
        self._bell.put(False)
        self._thread.join(timeout_s)

    def _work(self) -> None:
        if self.spec.background and sys.platform == "linux":
            # On Linux this applies to the one thread.
            os.nice(max(0, _BACKGROUND_NICENESS - os.nice(0)))
        while self._bell.get():
            with self._in_use:
                if self._mailbox:
                    self._finished(self, self._step(self._mailbox.pop()))

    def _step(self, job: Job) -> Outcome:
        self.busy_with = job
        step = job.script.get(self.spec.name) or USUAL
        start_ns = time.monotonic_ns()
        try:
            if self._stage is None:
                self._stage = self._create()
            if self.spec.published and hasattr(self._stage, "flow_only"):
                self._stage.flow_only = step.flow_only
            result, step = self.inbox.step(self._stage, job.frame, step)
            compute_ns = time.monotonic_ns() - start_ns + job.shared_ns
            return Outcome(job, step, compute_ns, result, plain(result) if self.spec.published else None)
        except Exception as error:
            self._stage = None
            if self.stats.failed(f"{type(error).__name__}: {error}"):
                log.exception(
                    "the %s stage failed on frame %d and is restarted", self.spec.name, job.frame.index
                )
            return Outcome(job, step, job.shared_ns)
        finally:
            self.busy_with = None
