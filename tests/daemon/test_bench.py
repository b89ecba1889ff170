import json

import cv2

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
