"""Choosing the poses that are worth aligning."""

import math

import numpy as np

from lobula_kernels.arrays import F32
from lobula_kernels.jit import helper, kernel


@helper
def _listed(poses: F32, x: float, y: float, radius: float) -> bool:
    for pose in poses:
        other = math.sqrt(pose[2] * pose[5] - pose[3] * pose[4])
        if math.hypot(pose[0] - x, pose[1] - y) < 0.2 * radius and radius / 1.35 < other < radius * 1.35:
            return True
    return False


@kernel("i8(f4[:, ::1], f4[:, ::1], i8, f8, f4[:, ::1], i8, i8)")
def shortlist(poses: F32, verdicts: F32, count: int, lowest: float, chosen: F32, known: int, most: int) -> int:
    """After the first `known` poses of `chosen`, add up to `most` of the best that are new; return the total.

    A verdict is (log odds, log of the factor by which the radius should grow).
    """
    if count > min(len(poses), len(verdicts)) or known + most > len(chosen):
        raise ValueError("the buffers hold fewer poses than that")
    total, odds = known, verdicts[:count, 0].copy()
    for _ in range(count):
        best = np.argmax(odds)
        if total == known + most or not odds[best] > lowest:
            break
        odds[best] = lowest - 1
        growth = math.exp(min(max(verdicts[best, 1], -0.5), 0.5))
        if not _listed(chosen[:total], poses[best, 0], poses[best, 1], poses[best, 2] * growth):
            for term in range(chosen.shape[1]):
                chosen[total, term] = poses[best, term] * (growth if 2 <= term < 6 else 1.0)
            total += 1
    return total
