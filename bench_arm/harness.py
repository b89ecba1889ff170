"""Side-by-side timing and result tables."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return f"{self.caption}\n\n" + "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)


class MissingDataError(Exception):
    """The benchmark needs a data set that is not there."""


def dataset(data: Path | None, name: str) -> Path:
    if data is None or not (data / name).exists():
        raise MissingDataError(f"it needs {name} in the folder given by --data")
    return data / name


def side_by_side_ms(jobs: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Each job's median CPU time over `rounds`, after one run to warm up.

    The jobs take turns, so that a change of clock speed or load falls on all alike.
    """
    times_ms: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            start_ns = time.process_time_ns()
            job()
            times_ms[name].append((time.process_time_ns() - start_ns) / 1e6)
    return {name: float(np.median(times[1:])) for name, times in times_ms.items()}
