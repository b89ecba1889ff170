"""Instruction counts as tables, with a column for each processor."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from bench_arm.arm.emulator import Counts
from bench_arm.harness import Table
from lobula_kernels.arrays import F64

Counted = Mapping[str, Mapping[str, Counts]]
"""By processor, then by job."""

_REST = "Python, libraries and small kernels"


def cpu_columns(counted: Counted) -> list[str]:
    return [cpu.removeprefix("cortex-").upper() for cpu in counted]


def shares(rows: Iterable[F64]) -> list[int]:
    """NEON on the processor with least, and scalar floating point on the one with most, in per cent."""
    every, neon, scalar = np.array(list(rows)).T
    return [round(100 * min(neon / every)), round(100 * max(scalar / every))]


def _kernel_rows(
    stage: str, each: list[Counts], listed: set[str], smallest_share: float
) -> Iterator[list[object]]:
    rest = np.array([counts.mean for counts in each])
    least = smallest_share * rest[0, 0]
    for name in sorted(each[0].kernels, key=lambda name: -each[0].kernels[name][0]):
        rows = np.array([counts.kernels.get(name, np.array([1, 0, 0])) for counts in each])
        if rows[0, 0] >= least or name in listed:
            rest -= rows
        if rows[0, 0] >= least and name not in listed:
            listed.add(name)
            yield [stage, f"`{name}`", *rows[:, 0] / 1e6, *shares(rows)]
    yield [stage, _REST, *rest[:, 0] / 1e6, *shares(rest)]


def kernels_table(counted: Counted, stages: Iterable[str], smallest_share: float) -> Table:
    listed: set[str] = set()
    rows = [
        row
        for stage in stages
        for row in _kernel_rows(stage, [jobs[stage] for jobs in counted.values()], listed, smallest_share)
    ]
    caption = (
        f"Millions a frame in each kernel over {smallest_share:.0%} of a stage, under its first stage only."
    )
    return Table(caption, ["stage", "kernel", *cpu_columns(counted), "NEON, %", "scalar float, %"], rows)
