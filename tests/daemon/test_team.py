import queue
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from lobula.runner.team import Team
from lobula.runner.worker import Job, Worker
from tests.daemon.rig import stand_in
from tests.support import PATIENCE_S


class Pair:
    """Two stages. `ran` gets (stage, frame, thread) as each finishes."""

    def __init__(self, brief_ms, first=lambda frame: None, second=lambda frame: None):
        self.ran = queue.SimpleQueue()
        self.workers = [Worker(spec, self._finished) for spec in (stand_in("a", first), stand_in("b", second))]
        for worker in self.workers:
            worker.prepare(worker.spec.build)
        self.team = Team(self.workers, brief_ms)

    def _finished(self, worker, outcome):
        assert outcome.result is not None
        self.ran.put((worker.spec.name, outcome.job.frame.index, threading.get_ident()))

    def offer(self, index):
        frame = SimpleNamespace(index=index, gray=np.zeros((1, 1)))
        for worker in self.workers:
            worker.offer(Job(frame, "file", 0, 0, 0, {}))
        self.team.wake()

    def next(self):
        return self.ran.get(timeout=PATIENCE_S)


@pytest.fixture
def pair():
    made = []
    yield lambda *args, **stages: made.append(Pair(*args, **stages)) or made[-1]
    made[0].team.stop(1)


def test_brief_stages_share_a_thread(pair):
    stages = pair(brief_ms=1e6)
    for index in range(20):
        stages.offer(index)
        first, second = stages.next(), stages.next()
        assert (first[:2], second[:2], first[2]) == (("a", index), ("b", index), second[2])


def test_longer_stages_run_side_by_side(pair):
    meeting = threading.Barrier(2, timeout=PATIENCE_S)
    stages = pair(0, lambda _: meeting.wait(), lambda _: meeting.wait())
    for index in range(20):
        stages.offer(index)
        assert stages.next()[2] != stages.next()[2]


@pytest.mark.parametrize(("stuck", "other"), [("first", "b"), ("second", "a")])
def test_a_brief_stage_that_sticks_holds_the_other_up_for_one_frame_at_most(pair, stuck, other):
    entered, freed = threading.Event(), threading.Event()
    stages = pair(1e6, **{stuck: lambda _: (entered.set(), freed.wait())})
    stages.offer(0)
    assert entered.wait(PATIENCE_S)
    assert other == "b" or stages.next()[:2] == ("a", 0)

    for index in range(1, 10):
        stages.offer(index)
        assert stages.next()[:2] == (other, index)
    freed.set()
