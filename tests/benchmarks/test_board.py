"""Both halves of bench_arm.board, with a folder for the board, and stand-ins for ssh and the programs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import eventually

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="needs util-linux")

REPO = Path(__file__).parents[2]
STAND_INS = {
    "ssh": """
        while [ "$1" != -- ]; do shift; done
        [ "$2" != unreachable ] || exit 255
        [ "$2" != barred ] || { echo This account is not available; exit 1; }
        exec sh -c "$3"
    """,
    "make": 'mkdir -p .venv/bin && cp "$STAND_INS/lobula" "$STAND_INS/python" .venv/bin',
    "lobula": """
        [ "$1" = bench ] || exit 0
        echo plot > "$3"
        echo verdict
        [ -z "$HANG" ] || { echo $$ > "$HANG"; exec sleep 600; }
        exit "${BENCH_STATUS:-0}"
    """,
    "python": 'echo "$@"; [ ! -d data ] || ls data',
}


class Board:
    def __init__(self, folder):
        self.out, self.remote = folder / "my reports", folder / "the board's $HOME" / "lobula-bench"
        for name, script in STAND_INS.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)
        path = f"{folder}{os.pathsep}{os.environ['PATH']}"
        self._environment = {"PATH": path, "STAND_INS": str(folder), "XDG_CACHE_HOME": str(self.remote.parent)}

    def start(self, *arguments, **environment):
        command = [sys.executable, "-m", "bench_arm.board", "--out", self.out, "--python", sys.executable]
        return subprocess.Popen(
            [*command, *arguments],
            cwd=REPO,
            env={**os.environ, **self._environment, **environment},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, **environment):
        with self.start(*arguments, **environment) as process:
            errors = process.stderr.read()
        return process.returncode, errors

    @property
    def reports(self):
        return [path.read_text() for path in self.out.glob("*/report.md")]


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path)


def test_the_report_and_plot_come_back_even_from_a_board_over_budget(board, tmp_path):
    (data := tmp_path / "it's data").mkdir()
    (data / "a flight").touch()

    status, _ = board.run("../pi@[::1] x", "pad", "--data", data, BENCH_STATUS="1")

    assert status == 1
    assert "verdict\n```\n\n-m bench_arm --data data pad\na flight\n" in board.reports[0]
    assert [path.read_text() for path in board.out.glob("pi-1-x-*/latency.png")] == ["plot\n"]


def test_a_second_run_keeps_the_first_report_and_the_kernels_but_no_stale_code(board):
    board.run("pi")
    stale, compiled = board.remote / "kernels/old.py", board.remote / "kernels/__pycache__/old.nbc"
    compiled.parent.mkdir()
    for path in stale, compiled:
        path.touch()

    status, _ = board.run("pi")

    assert (status, len(board.reports), stale.exists(), compiled.exists()) == (0, 2, False, True)


def test_a_run_shuts_out_another_and_ends_with_its_link(board, tmp_path):
    hung = tmp_path / "hung"
    with board.start("pi", HANG=str(hung)) as first:
        try:
            eventually(lambda: hung.exists() and "verdict" in board.reports[0])
            status, errors = board.run("pi")
        finally:
            first.kill()

    assert status == 2
    assert "another run" in errors
    assert board.run("pi")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["unreachable"], "ssh unreachable"),
        (["barred"], "ssh barred"),
        ([""], "host is empty"),
        (["pi", "--python", "python0"], "python0 is not"),
        (["pi", "pda"], "no benchmark pda"),
        (["pi", "--data", "nowhere"], "not a folder"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_leaves_no_report(board, arguments, cause):
    status, errors = board.run(*arguments)

    assert (status, board.reports) == (2, [])
    assert cause in errors.splitlines()[-1]
