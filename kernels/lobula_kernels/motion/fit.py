"""The homography that most of the patches agree on."""

import math

import numpy as np

from lobula_kernels.arrays import F32, Array
from lobula_kernels.jit import inline
from lobula_kernels.lanes import WIDTH, Lanes, load, spread, total
from lobula_kernels.motion.least_squares import (
    FLOOR_PX,
    FULL_VOTE_MATCH,
    NOISE_IN_SLOPES,
    ONE,
    OUTLIER_VARIANCES,
    SIDE,
    STEP,
    TWO,
    ZERO,
    add,
    clear,
    inverse,
    solve,
    weakest,
)
from lobula_kernels.motion.patches import PARAMETERS, f32

# Usual sizes, as shares of the shift: of any departure from a similarity, and of the perspective of a tilt.
_BEND_PER_SHIFT, _TILT_PER_SHIFT = 0.03, 0.5
_GIVE = 0.2
# The mean square of what each parameter does to a pixel, for a usual field of view.
_REACH = np.array([1, 1, 0.15, 0.15, 0.15, 0.15, 0.02, 0.02], np.float32)


@inline
def _gather(patches: Array, step: Lanes, slack: float, work: F32) -> float:
    """Weigh each patch by its misfit after `step` and sum the equations. Gives the inliers' mean misfit.

    `slack` is a variance added to each patch's own, in every direction.
    """
    clear(work)
    misfits, votes, extra = ZERO, f32(1e-6), f32(slack)
    for patch in patches:
        patch.weight = 0
        if not patch.seen or patch.trust == 0:
            continue
        own_x, own_y = patch.shift_x, patch.shift_y
        xx, xy, yy = inverse(patch.doubt_xx + extra, patch.doubt_xy, patch.doubt_yy + extra)
        rest_x = own_x - total(load(patch.basis, 0) * step)
        rest_y = own_y - total(load(patch.basis, WIDTH) * step)
        misfit = xx * rest_x * rest_x + TWO * xy * rest_x * rest_y + yy * rest_y * rest_y
        vote = patch.trust / (ONE + misfit / OUTLIER_VARIANCES) ** 2
        misfits, votes = misfits + vote * misfit, votes + vote * (xx + yy)
        patch.weight = vote
        add(work, patch.basis, vote * xx, vote * xy, vote * yy, own_x, own_y)
    return float(misfits / votes)


@inline
def _restrain(work: F32, warp: F32, focal_px: float, give: float, tilt_px: float) -> None:
    """Draw stretch, shear and perspective towards zero, or the fit would bend to take a mover in.

    Perspective along the shift, which tilt causes, is left loose. The rest may grow by `give` times
    the square of what is already found.
    """
    bends = (warp[0, 0] - warp[1, 1]) / TWO, (warp[0, 1] + warp[1, 0]) / TWO, warp[2, 0], warp[2, 1]
    shift_x, shift_y = focal_px * warp[0, 2], focal_px * warp[1, 2]
    shift_px, found = math.hypot(shift_x, shift_y), 0.0
    for index in range(4):
        found += (bends[index] * focal_px + work[STEP, 4 + index]) ** 2
    allowed = (_BEND_PER_SHIFT * shift_px + 0.05) ** 2 + give * found
    xx, xy, yy = inverse(
        f32(allowed + tilt_px**2 + (_TILT_PER_SHIFT * shift_x) ** 2),
        f32(_TILT_PER_SHIFT**2 * shift_x * shift_y),
        f32(allowed + tilt_px**2 + (_TILT_PER_SHIFT * shift_y) ** 2),
    )
    for index, precision in enumerate((1 / allowed, 1 / allowed, np.float64(xx), np.float64(yy))):
        work[index, index] += 1e-3
        work[4 + index, 4 + index] += precision
        work[SIDE, 4 + index] -= precision * bends[index] * focal_px
    work[7, 6] += xy
    work[SIDE, 6] -= xy * bends[3] * focal_px
    work[SIDE, 7] -= xy * bends[2] * focal_px


@inline
def _compose(warp: F32, work: F32, focal_px: float) -> None:
    """Apply the step before `warp`. Its parameters are as in `generators`."""
    step, unit = work[STEP], f32(1 / focal_px)
    for row in range(3):
        a, b, c = warp[row, 0] * unit, warp[row, 1] * unit, warp[row, 2] * unit
        warp[row, 0] += a * (step[3] + step[4]) + b * (step[5] + step[2]) + c * step[6]
        warp[row, 1] += a * (step[5] - step[2]) + b * (step[3] - step[4]) + c * step[7]
        warp[row, 2] += a * step[0] + b * step[1]
    unit = ONE / warp[2, 2]
    for row in range(3):
        for col in range(3):
            warp[row, col] *= unit


def generators() -> F32:
    """What each parameter adds to a homography: two shifts, turn, scale, stretch, shear, two perspectives."""
    matrices = np.zeros((PARAMETERS, 3, 3), np.float32)
    matrices[0, 0, 2] = matrices[1, 1, 2] = matrices[6, 2, 0] = matrices[7, 2, 1] = 1
    matrices[2:6, :2, :2] = [[[0, -1], [1, 0]], [[1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]]]
    return matrices


@inline
def support(patches: Array, matches: F32) -> tuple[float, float]:
    """The share of the patches in view that match, and how far their weakest direction clears the noise."""
    votes = seen = flat = xx = xy = yy = noise = ZERO
    for index, patch in enumerate(patches):
        matches[index] = patch.match if patch.seen else np.nan
        if patch.seen:
            votes += min(max(patch.match / FULL_VOTE_MATCH, -ONE), ONE)
            seen, flat = seen + ONE, flat + f32(patch.flat)
            floor = NOISE_IN_SLOPES * patch.unexplained + f32(2e-3) * (patch.xx + patch.yy)
            weight = patch.weight / (floor + f32(0.03) * (patch.xx + patch.yy))
            xx, xy, yy = xx + weight * patch.xx, xy + weight * patch.xy, yy + weight * patch.yy
            noise += weight * floor
    in_view = max(seen - flat, 0.7 * seen, 0.3 * patches.size, 1)
    return votes / in_view, weakest(xx, xy, yy) / max(noise, 1e-9)


@inline
def improve(
    patches: Array,
    usual: float,
    warp: F32,
    focal_px: float,
    slack_px: float,
    tilt_px: float,
    rough: bool,
    work: F32,
) -> float:
    """One robust Gauss-Newton step on `warp` from appraised patches. Gives its size in the level's pixels.

    `slack_px` is how far off `warp` may be, and `tilt_px` how much tilt the shift may be hiding. A `rough` step
    is for while movers may not yet stand out: it keeps the model stiff, and lets no patch count for more than
    one of the `usual` variance. The step in `work` must be zero.
    """
    step, slack = spread(0), slack_px * slack_px / 2
    for round_ in range(3):
        least = 2 * usual if rough and round_ < 2 else 0.0
        slack = _gather(patches, step, max(slack, least, FLOOR_PX * FLOOR_PX), work)
        _restrain(work, warp, focal_px, 0.0 if rough else _GIVE, tilt_px)
        step = solve(work)
    _compose(warp, work, focal_px)
    return math.sqrt(total(step * step * load(_REACH, 0)))
