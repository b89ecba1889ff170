"""What the two fits over patches share: each patch as a measured shift, and equations in eight unknowns."""

import numpy as np
from numba import from_dtype, types

from lobula_kernels.arrays import F32, Array
from lobula_kernels.jit import inline
from lobula_kernels.lanes import WIDTH, Lanes, load, spread, store
from lobula_kernels.motion.patches import MAX_ROWS, PARAMETERS, f32

WORK_SHAPE = (PARAMETERS + 3, PARAMETERS)
"""Normal equations, then their right side, a solution and a spare row."""
SIDE, STEP, SPARE = PARAMETERS, PARAMETERS + 1, PARAMETERS + 2
VIEW = np.dtype(
    [
        ("lens", "f4", (5,)),  # As `projection` takes it.
        ("centre_rays", "f4", (3, 3)),
        ("work", "f4", WORK_SHAPE),
        ("field", "f4", (2, PARAMETERS)),
        ("pixels", "f4", (MAX_ROWS * WIDTH,)),
    ],
    align=True,
)
"""The camera and the fits' scratch in one record, since each argument of a kernel costs time."""
VIEWS = from_dtype(VIEW)[::1]
MATRIX, VECTOR, REAL = types.float32[:, ::1], types.float32[::1], types.float64

ZERO, ONE, TWO = f32(0), f32(1), f32(2)
NOISE_IN_SLOPES = f32(0.42)
"""White noise that leaves a squared residual of 1 adds this much to a patch's squared slopes."""
FLOOR_PX = f32(0.02)
"""No patch is believed to better than this."""
FULL_VOTE_MATCH = f32(0.4)
OUTLIER_VARIANCES = f32(6)

# The spline makes about this many neighbouring residuals count as one.
_CORRELATED_PIXELS = 4.0


@inline
def _factor(work: F32) -> None:
    """Cholesky's factor, in the lower triangle, with the diagonal inverted."""
    for row in range(PARAMETERS):
        for col in range(row + 1):
            rest = work[row, col]
            for inner in range(col):
                rest -= work[row, inner] * work[col, inner]
            work[row, col] = rest * work[col, col] if col < row else ONE / np.sqrt(max(rest, f32(1e-9)))


@inline
def solve(work: F32) -> Lanes:
    """Factor the equations, and leave their solution in `work` too."""
    _factor(work)
    for row in range(PARAMETERS):
        rest = work[SIDE, row]
        for col in range(row):
            rest -= work[row, col] * work[STEP, col]
        work[STEP, row] = rest * work[row, row]
    for row in range(PARAMETERS - 1, -1, -1):
        rest = work[STEP, row]
        for col in range(row + 1, PARAMETERS):
            rest -= work[col, row] * work[STEP, col]
        work[STEP, row] = rest * work[row, row]
    return load(work, STEP * WIDTH)


@inline
def variance(work: F32, unknown: int) -> float:
    """Once the equations are factored, it is the squared length of a column of the factor's inverse."""
    summed = ZERO
    for row in range(unknown, PARAMETERS):
        rest = f32(row == unknown)
        for col in range(unknown, row):
            rest -= work[row, col] * work[SPARE, col]
        work[SPARE, row] = rest * work[row, row]
        summed += work[SPARE, row] * work[SPARE, row]
    return float(summed)


@inline
def clear(work: F32) -> None:
    for row in range(SIDE + 1):
        store(work, row * WIDTH, spread(0))


@inline
def add(work: F32, basis: F32, xx: float, xy: float, yy: float, shift_x: float, shift_y: float) -> None:
    """One measurement of a shift, with the inverse of its covariance."""
    along_x, along_y = load(basis, 0), load(basis, WIDTH)
    weighted_x, weighted_y = along_x * xx + along_y * xy, along_x * xy + along_y * yy
    for row in range(PARAMETERS):
        store(
            work, row * WIDTH, load(work, row * WIDTH) + weighted_x * basis[0, row] + weighted_y * basis[1, row]
        )
    store(work, SIDE * WIDTH, load(work, SIDE * WIDTH) + weighted_x * shift_x + weighted_y * shift_y)


@inline
def inverse(xx: float, xy: float, yy: float) -> tuple[float, float, float]:
    unit = ONE / (xx * yy - xy * xy)
    return yy * unit, -xy * unit, xx * unit


@inline
def weakest(xx: float, xy: float, yy: float) -> float:
    """The smaller eigenvalue."""
    return float((xx + yy - np.sqrt((xx - yy) * (xx - yy) + TWO * TWO * xy * xy)) / TWO)


@inline
def appraise(patches: Array, rows: int) -> float:
    """Find each patch's own best shift, its covariance and how well it would match there.

    Gives the variance, in its weakest direction, of a usual patch.
    """
    roots, trusts = ZERO, f32(1e-6)
    for patch in patches:
        if not patch.seen:
            continue
        ridge = f32(0.002) * (patch.xx + patch.yy)
        xx, xy, yy = inverse(patch.xx + ridge, patch.xy, patch.yy + ridge)
        pull_x, pull_y = patch.pull_x, patch.pull_y
        explained = xx * pull_x * pull_x + TWO * xy * pull_x * pull_y + yy * pull_y * pull_y
        patch.unexplained = max(TWO * patch.vv * (ONE - patch.match) - explained, f32(1e-3) * patch.vv)
        best_match = ONE - patch.unexplained / (TWO * patch.vv)
        patch.trust = min(max(best_match / FULL_VOTE_MATCH - f32(0.25), ZERO), f32(not patch.ignored))
        # Noise passes for slope, and would shorten every step.
        least = f32(weakest(patch.xx, patch.xy, patch.yy))
        ridge -= min(NOISE_IN_SLOPES * patch.unexplained, f32(0.6) * least)
        xx, xy, yy = inverse(patch.xx + ridge, patch.xy, patch.yy + ridge)
        patch.shift_x, patch.shift_y = xx * pull_x + xy * pull_y, xy * pull_x + yy * pull_y
        noise = patch.unexplained * f32(_CORRELATED_PIXELS / (rows * WIDTH))
        patch.doubt_xx, patch.doubt_xy, patch.doubt_yy = noise * xx, noise * xy, noise * yy
        roots, trusts = roots + patch.trust * np.sqrt(np.sqrt(noise * (xx + yy))), trusts + patch.trust
    return float((roots / trusts) ** 4)
