"""The FFT filter bank beside `cv2.matchTemplate` doing the same correlations, in float32 on one thread.

A complex filter on a complex channel takes OpenCV two calls on a two-channel picture, one for each part of the
answer. OpenCV computes only the places where the template fits, and the last column is the largest difference
there, as a share of the largest answer.
"""

from pathlib import Path

import cv2
import numpy as np

from bench_arm.harness import Table, side_by_side_ms
from lobula_kernels.arrays import Array
from lobula_kernels.correlation import CorrelationBank
from lobula_models.symmetry.canvas import STILL_SHAPE
from lobula_models.symmetry.search import FULL, QUICK

REPEATS = 20


def _planes(array: Array) -> Array:
    return np.ascontiguousarray(np.dstack([array.real, array.imag]) if np.iscomplexobj(array) else array)


def _row(name: str, templates: Array, shape: tuple[int, int]) -> list[object]:
    bank, rng = CorrelationBank(templates, shape), np.random.default_rng(0)
    noise = bank.channels.view(np.float32)
    noise[:] = rng.standard_normal(noise.shape)
    pictures, parts = [_planes(channel) for channel in bank.channels], (1, 1j)[: 1 + np.iscomplexobj(templates)]
    pairs = [
        (pictures[channel], _planes(templates[output, channel] * part))
        for output, channel in np.argwhere(templates.any(axis=(2, 3)))
        for part in parts
    ]

    def theirs() -> list[Array]:
        return [cv2.matchTemplate(picture, template, cv2.TM_CCORR) for picture, template in pairs]

    jobs = {
        "ours": lambda: [bank.correlate() for _ in range(REPEATS)],
        "theirs": lambda: [len(theirs()) for _ in range(REPEATS)],
    }
    ours_ms, theirs_ms = (total / REPEATS for total in side_by_side_ms(jobs).values())
    wanted = np.tensordot(np.reshape(theirs(), (len(templates), len(parts), *theirs()[0].shape)), parts, (1, 0))
    top, left = templates.shape[2] // 2, templates.shape[3] // 2
    got = bank.responses[:, top : top + wanted.shape[1], left : left + wanted.shape[2]]
    difference = np.abs(got - wanted).max() / np.abs(wanted).max()
    return [name, f"{shape[1]}x{shape[0]}", ours_ms, theirs_ms, theirs_ms / ours_ms, difference]


def run(data: Path | None) -> list[Table]:
    plain = np.random.default_rng(1).standard_normal((8, 1, 32, 32), np.float32)
    rows = [
        _row("the full ring filters, in video", FULL.templates(), (64, 64)),
        _row("the quick ring filters, in video", QUICK.templates(), (128, 48)),
        _row("the full ring filters, in stills", FULL.templates(), STILL_SHAPE),
        _row("8 real templates of 32x32", plain, (240, 320)),
    ]
    header = ["filters", "picture", "Lobula, ms", "matchTemplate, ms", "ratio", "difference"]
    return [Table("CPU time for the whole bank.", header, rows)]
