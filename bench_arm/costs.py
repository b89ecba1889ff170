"""What a command costs, seen from outside.

A child's peak memory starts from its parent's, so this file runs as a small process between the two.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    """With that of its children."""
    peak_mib: float
    """Of the largest process."""
    first_result_s: float
    results_s: float
    """From the first line of output to the last, leaving out `health`."""
    last_line: str


def lobula_cost(*arguments: object, environment: Mapping[str, str] | None = None) -> Cost:
    command = [sys.executable, __file__, sys.executable, "-m", "lobula", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(environment or {})})
    if done.returncode:
        raise RuntimeError(f"lobula {arguments[0]} failed: {done.stderr}")
    return Cost(**json.loads(done.stdout))


def _watch(command: list[str]) -> int:
    start_s = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        results = [(time.perf_counter(), line) for line in process.stdout if '"health"' not in line[:30]]
        _, status, usage = os.wait4(process.pid, 0)
    end_s = time.perf_counter()
    (first_s, _), (last_s, line) = (results[0], results[-1]) if results else [(end_s, "")] * 2
    cpu_s = usage.ru_utime + usage.ru_stime
    cost = Cost(end_s - start_s, cpu_s, usage.ru_maxrss / 1024, first_s - start_s, last_s - first_s, line)
    print(json.dumps(asdict(cost)))
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(_watch(sys.argv[1:]))
