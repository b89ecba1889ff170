"""aarch64 instructions a frame, counted under QEMU, beside OpenCV's Lucas-Kanade with RANSAC and its ArUco.

These are counts and not times: QEMU has no model of caches, memory or pipelines, and no board was used. The
frames are those of daemon-speed, a lap over the pad at 640x480, and the first 12 are not counted. Lobula's rows
include their Python and the encoding of both messages, but not the daemon's threads and socket. The peers get
every twelfth frame. NEON is the share of instructions that are vector arithmetic or shuffles; loads, stores
and loop control are most of the rest.

It needs `bench_arm/arm/root.sh` to have been run. `ARM_CPUS` chooses the processors; each compiles the kernels
once, which takes minutes.
"""

import itertools
import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from bench_arm.harness import MissingDataError, Table
from lobula.bench.flight import footage

REPO = Path(__file__).parents[2]
TOOLS = REPO / "bench_arm" / "arm"
SMALLEST_SHARE = 0.01


def _count(work: Path, cpu: str) -> dict[str, Any]:
    environment = {**os.environ, "ARM_CPU": cpu, "PYTHONPATH": str(REPO), "PYTHONHASHSEED": "0"}
    python, frames = work / "bin" / "python", work / "frames.npy"
    # Compiling is quicker without the plugin.
    subprocess.run([python, "-m", "lobula", "doctor", "--only", "cache"], env=environment, check=True, stdout=2)
    environment["QEMU_PLUGIN"] = str(work / "count.so")
    done = subprocess.run(
        [python, TOOLS / "count.py", frames], env=environment, check=True, stdout=subprocess.PIPE
    )
    return dict(json.loads(done.stdout))


def _parts_table(cpu: str, counted: dict[str, Any]) -> Table:
    ours, peers = ({name: np.array(each) for name, each in counted[who].items()} for who in ("ours", "peers"))
    parts = {**ours, "**Lobula**": sum(ours.values()), **peers, "**Both peers**": sum(peers.values())}
    theirs = parts["**Both peers**"][:, 0].mean()
    rows = [
        (name, all_.mean() / 1e6, all_.max() / 1e6, 100 * neon.sum() / all_.sum(), 100 * all_.mean() / theirs)
        for name, (all_, neon) in ((name, counts.T) for name, counts in parts.items())
    ]
    caption = f"{cpu}. The pad was the target on {counted['on_target']:.0%} of frames."
    return Table(caption, ("part", "mean, millions", "worst frame", "NEON, %", "% of both peers"), rows)


def _kernels_table(cpu: str, counted: dict[str, Any]) -> Table:
    whole = np.sum([np.mean(each, axis=0) for each in counted["ours"].values()], axis=0)
    kernels = {name: each for name, each in counted["kernels"].items() if each[0] >= SMALLEST_SHARE * whole[0]}
    ordered = sorted(kernels.items(), key=lambda item: -item[1][0])
    ordered.append(
        ("the rest: Python, FFTW, OpenCV, small kernels", whole - np.sum([*kernels.values()], axis=0))
    )
    rows = [(name, all_ / 1e6, 100 * neon / all_) for name, (all_, neon) in ordered]
    return Table(f"Where Lobula's go, on {cpu}.", ("kernel", "millions a frame", "NEON, %"), rows)


def run(data: Path | None) -> list[Table]:
    work = Path(os.environ.get("ARM_WORK", REPO / "build" / "arm")).absolute()
    if not (work / "bin" / "python").exists():
        raise MissingDataError("it needs the emulated system that bench_arm/arm/root.sh builds")
    subprocess.run([TOOLS / "root.sh"], check=True)
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", TOOLS / "count.c", "-o", work / "count.so"], check=True)
    np.save(work / "frames.npy", footage((640, 480)))
    cpus = os.environ.get("ARM_CPUS", "cortex-a53 cortex-a72 cortex-a76").split()
    counted = {cpu: _count(work, cpu) for cpu in cpus}
    return [*itertools.starmap(_parts_table, counted.items()), _kernels_table(cpus[0], counted[cpus[0]])]
