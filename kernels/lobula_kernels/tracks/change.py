"""What differs between a picture and two earlier ones that were registered to it, and where it came from."""

import numpy as np

from lobula_kernels.jit import F32, U8, helper, kernel

UNSEEN = 0
"""Marks the pixels of a registered picture that were out of view."""

_PICTURE = "u1[:, ::1]"
_MAX_POINTS = 64


@kernel(f"void({_PICTURE}, {_PICTURE}, {_PICTURE}, f4, {_PICTURE})")
def changed(now: U8, near: U8, far: U8, slack_px: float, out: U8) -> None:
    """By how many grey levels `now` differs from both, beyond what a shift of `slack_px` would explain.

    The place that a mover has left differs from one of them only. The border of `out` is not written.
    """
    if not now.shape == near.shape == far.shape == out.shape or min(now.shape) < 3:
        raise ValueError("the pictures must have one size")
    short, slack = np.int16, np.int16(slack_px * 32)
    for row in range(1, now.shape[0] - 1):
        above, below, left, right = now[row - 1, 1:], now[row + 1, 1:], now[row], now[row, 2:]
        middle, first, second, line = now[row, 1:], near[row, 1:], far[row, 1:], out[row, 1:]
        for col in range(now.shape[1] - 2):
            value = short(middle[col])
            slope = abs(short(short(right[col]) - left[col])) + abs(short(short(below[col]) - above[col]))
            change = min(abs(short(value - first[col])), abs(short(value - second[col])))
            beyond = max(short(change - (short(slope * slack) >> 6)), short(0))
            line[col] = beyond if min(first[col], second[col]) != UNSEEN else 0


@helper
def _add_point(value: np.float32, earlier: U8, top: int, left: int, out: F32) -> None:
    for row in range(out.shape[0]):
        source, line = earlier[top + row, left:], out[row]
        for col in range(out.shape[1]):
            miss = value - np.float32(source[col])
            line[col] += miss * miss


@kernel(f"void({_PICTURE}, {_PICTURE}, {_PICTURE}, f4[:, ::1])")
def mismatches(now: U8, mask: U8, earlier: U8, out: F32) -> None:
    """The mean squared difference of `now`, under `mask`, from each window of the larger `earlier`.

    A large mask is thinned out.
    """
    rows, cols = now.shape
    if mask.shape != now.shape or earlier.shape != (rows + out.shape[0] - 1, cols + out.shape[1] - 1):
        raise ValueError("the windows do not fit the earlier picture")
    stride, met, used = 1 + np.count_nonzero(mask) // _MAX_POINTS, 0, 0
    out[:] = 0
    for row in range(rows):
        for col in range(cols):
            if mask[row, col]:
                met += 1
                if met % stride == 0:
                    used += 1
                    _add_point(np.float32(now[row, col]), earlier, row, col, out)
    out /= np.float32(max(used, 1))
