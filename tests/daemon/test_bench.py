import json
from types import SimpleNamespace

import cv2
import pytest

from lobula.bench import verdict
from lobula.bench.flight import Spread, StageTiming, Timing
from tests.support import lobula

QUICK = ("bench", "--size", "160x120", "--fps", 30, "--seconds", 1)


def test_bench_fails_a_budget_that_nothing_can_meet(tmp_path):
    done = lobula(*QUICK, "--budget-ms", 0.001, "--json", "--plot", tmp_path / "p.png")
    report = json.loads(done.stdout)
    motion = report["stages"]["motion"]

    assert (done.returncode, report["ok"]) == (1, False)
    assert motion["late"] == report["frames"] - motion["dropped"]
    assert 0 < motion["compute"]["p50_ms"] < motion["to_publish"]["p50_ms"] < motion["to_subscriber"]["p50_ms"]
    assert "misses the budget" in report["advice"][0]
    assert cv2.imread(str(tmp_path / "p.png")).std() > 5


@pytest.mark.parametrize(
    ("dropped", "frames", "error", "words"),
    [
        (0, 600, None, "meets the budget"),
        (300, 300, None, "cannot keep up with 60 fps; try --fps 18"),
        (0, 0, "ValueError: no", "fails in the motion stage"),
        (0, 0, None, "no answer from the motion stage"),
    ],
)
def test_the_advice_agrees_with_the_verdict(dropped, frames, error, words):
    quick = Spread(1, 2, 3)
    stages = {"motion": StageTiming(quick, quick, quick, dropped, 0, [])} if frames else {}
    health = SimpleNamespace(budget_ms=10, stages={"motion": SimpleNamespace(frames=frames, error=error)})
    timing = Timing((640, 480), 60, 600, 1, 2, stages, health)

    assert words in verdict.advice(timing, 60)
    assert verdict.holds(timing, 60) == (words == "meets the budget")
