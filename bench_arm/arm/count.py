"""Runs on the emulated processor, under count.c: `count.py FRAMES.npy` prints instructions a frame as JSON."""

import gc
import json
import os
import struct
import sys
from collections import defaultdict
from collections.abc import Callable
from types import FrameType

import cv2
import numpy as np

from bench_arm.peers.aruco import ArucoPeer
from bench_arm.peers.lucas_kanade import LucasKanade
from lobula.bench.flight import FOV_DEG
from lobula.config import load_config
from lobula.messages import encode
from lobula.stages import chosen_specs
from lobula.typed import plain
from lobula_kernels.arrays import F64, U8
from lobula_models.frame import FrameMaker

FPS = 60
WARM_UP_FRAMES = 12
# The peers' work hardly varies, and emulating it is slow.
PEER_STEP = 12
_DESCRIPTOR, _TOTALS = 999, struct.Struct("QQ")

Counts = dict[str, list[tuple[int, int]]]


def totals() -> tuple[int, int]:
    return _TOTALS.unpack(os.pread(_DESCRIPTOR, _TOTALS.size, 0))


def counted(into: list[tuple[int, int]], work: Callable[..., object], *arguments: object) -> object:
    before = totals()
    result = work(*arguments)
    after = totals()
    into.append((after[0] - before[0], after[1] - before[1]))
    return result


def stages(images: U8, profile: Callable[..., None] | None = None) -> tuple[Counts, int]:
    """Each part's counts, and on how many frames the pad was the target."""
    size = images.shape[2], images.shape[1]
    config = load_config(settings={"camera.fov_deg": FOV_DEG, "camera.mount_deg": 0, "pad.size_m": 1})
    built = {
        spec.name: spec.create(config, size, config.camera.for_size(size)) for spec in chosen_specs(config)
    }
    maker, counts, on_target = FrameMaker(size, reserve=3), defaultdict(list), 0
    for number, image in enumerate(images):
        if number == WARM_UP_FRAMES:
            counts, on_target = defaultdict(list), 0
            sys.setprofile(profile)
        frame = counted(counts["pyramid"], maker.make, image, number * 10**9 // FPS)
        results = {name: counted(counts[name], stage.step, frame) for name, stage in built.items()}
        counted(counts["messages"], _encode_all, results)
        on_target += results["symmetry"].target is not None
    sys.setprofile(None)
    return counts, on_target


def _encode_all(results: dict[str, object]) -> list[bytes]:
    return [encode({"topic": name, **plain(result)}) for name, result in results.items()]


def kernels(images: U8) -> dict[str, F64]:
    """Each kernel's counts over all frames. Numba reports a call to a profiler as if it were to Python."""
    sums: dict[str, F64] = defaultdict(lambda: np.zeros(2))
    started = [(0, 0)]

    def profile(frame: FrameType, event: str, _: object) -> None:
        now, (_, _, module) = totals(), frame.f_code.co_filename.partition("lobula_kernels/")
        if module and event == "return" and started[0]:
            sums[f"{module.removesuffix('.py')}.{frame.f_code.co_name}"] += np.subtract(now, started[0])
        # Only a call with no other event inside it, which leaves out plain Python in those modules.
        started[0] = totals() if module and event == "call" else None

    stages(images, profile)
    return sums


def peers(images: U8) -> Counts:
    counts, aruco = defaultdict(list), ArucoPeer()
    for number in range(1, len(images), PEER_STEP):
        flow = LucasKanade((images.shape[2], images.shape[1]))
        flow.step(images[number - 1])
        counted(counts["Lucas-Kanade"], flow.step, images[number])
        counted(counts["ArUco"], aruco.detect, images[number])
    return {name: each[1:] for name, each in counts.items()}


def main() -> None:
    os.dup2(os.memfd_create("counts"), _DESCRIPTOR)
    cv2.setNumThreads(1)
    gc.disable()
    images = np.load(sys.argv[1])
    ours, on_target = stages(images)
    frames = len(images) - WARM_UP_FRAMES
    by_kernel = {name: (total / frames).tolist() for name, total in kernels(images).items()}
    json.dump(
        {"ours": ours, "peers": peers(images), "kernels": by_kernel, "on_target": on_target / frames},
        sys.stdout,
    )


if __name__ == "__main__":
    main()
