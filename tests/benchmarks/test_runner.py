import subprocess
import sys
from pathlib import Path

import pytest

from bench_arm import avx2
from bench_arm.catalogue import chosen_suites

REPO = Path(__file__).parents[2]


def bench(*arguments):
    command = [sys.executable, "-m", "bench_arm", *map(str, arguments)]
    return subprocess.run(command, cwd=REPO, capture_output=True, text=True)


def test_the_peers_group_has_accuracy_as_well_as_speed():
    names = chosen_suites(["peers", "pad"])

    assert {"daemon-speed", "objects-peers", "pad", "tracking", "tracking-speed"} <= {*names}
    assert "daemon-soak" not in names
    assert names.count("pad") == 1


def test_a_suite_that_fails_does_not_stop_the_next(tmp_path):
    (tmp_path / "symmetry/mirror").mkdir(parents=True)
    (tmp_path / "symmetry/mirror/broken.jpg").write_text("not a picture")

    done = bench("mirror-speed", "tracking", "--data", tmp_path)

    assert done.returncode == 1
    assert "skipped tracking" in done.stderr
    assert done.stderr.endswith("failed: mirror-speed\n")


def test_every_library_can_be_held_to_avx2(monkeypatch):
    if not any(avx2.beyond_avx2().values()):
        pytest.skip("this processor has nothing beyond AVX2")
    for name, value in avx2.environment().items():
        monkeypatch.setenv(name, value)
    code = (
        "from bench_arm.avx2 import beyond_avx2; from lobula_kernels.lanes import NATIVE; "
        "print(*sum(beyond_avx2().values(), []), NATIVE)"
    )

    done = subprocess.run([sys.executable, "-c", code], cwd=REPO, capture_output=True, text=True)

    assert (done.stdout, done.stderr) == ("8\n", "")
