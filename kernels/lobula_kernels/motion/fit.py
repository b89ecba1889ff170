"""Fits over all the patches: the homography that most of the view agrees on, and the camera's rotation."""

import math

import numpy as np
from numba import types

from lobula_kernels.jit import F32, Array, kernel
from lobula_kernels.lanes import WIDTH, Lanes, inline, load, spread, store, total
from lobula_kernels.motion.patches import PARAMETERS, PATCHES, Patch

WORK_SHAPE = (PARAMETERS + 3, PARAMETERS)
"""Normal equations, then their right side, a solution and a spare row."""
_SIDE, _STEP, _SPARE = PARAMETERS, PARAMETERS + 1, PARAMETERS + 2

_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
# White noise that leaves a squared residual of 1 adds this much to a patch's squared slopes.
_NOISE_IN_SLOPES = np.float32(0.42)
# The spline makes about this many neighbouring residuals count as one.
_CORRELATED_PIXELS = 4.0
_FLOOR_PX = np.float32(0.02)
_FULL_VOTE_MATCH = np.float32(0.4)
_OUTLIER_VARIANCES = np.float32(6)
_BEND_PER_SHIFT, _TILT_PER_SHIFT, _GIVE = 0.03, 0.5, 0.2
_USUAL_SLOPE = 0.5
# The mean square of what each parameter does to a pixel, for a usual field of view.
_REACH = np.array([1, 1, 0.15, 0.15, 0.15, 0.15, 0.02, 0.02], np.float32)

_MATRIX, _VECTOR, _REAL = types.float32[:, ::1], types.float32[::1], types.float64


@inline
def _factor(work: F32) -> None:
    """Cholesky's factor, in the lower triangle, with the diagonal inverted."""
    for row in range(PARAMETERS):
        for col in range(row + 1):
            rest = work[row, col]
            for inner in range(col):
                rest -= work[row, inner] * work[col, inner]
            work[row, col] = rest * work[col, col] if col < row else _ONE / np.sqrt(max(rest, np.float32(1e-9)))


@inline
def _solve(work: F32, side: int, out: int) -> None:
    for row in range(PARAMETERS):
        rest = work[side, row]
        for col in range(row):
            rest -= work[row, col] * work[out, col]
        work[out, row] = rest * work[row, row]
    for row in range(PARAMETERS - 1, -1, -1):
        rest = work[out, row]
        for col in range(row + 1, PARAMETERS):
            rest -= work[col, row] * work[out, col]
        work[out, row] = rest * work[row, row]


@inline
def _variance(work: F32, parameter: int) -> float:
    store(work, _SPARE * WIDTH, spread(0))
    work[_SPARE, parameter] = 1
    _solve(work, _SPARE, _SPARE)
    return float(work[_SPARE, parameter])


@inline
def _clear(work: F32) -> None:
    for row in range(_SIDE + 1):
        store(work, row * WIDTH, spread(0))


@inline
def _add(work: F32, basis: F32, xx: float, xy: float, yy: float, shift_x: float, shift_y: float) -> None:
    """One measurement of a shift, with the inverse of its covariance."""
    along_x, along_y = load(basis, 0), load(basis, WIDTH)
    weighted_x, weighted_y = along_x * xx + along_y * xy, along_x * xy + along_y * yy
    for row in range(PARAMETERS):
        store(
            work, row * WIDTH, load(work, row * WIDTH) + weighted_x * basis[0, row] + weighted_y * basis[1, row]
        )
    store(work, _SIDE * WIDTH, load(work, _SIDE * WIDTH) + weighted_x * shift_x + weighted_y * shift_y)


@inline
def _inverse(xx: float, xy: float, yy: float) -> tuple[float, float, float]:
    unit = _ONE / (xx * yy - xy * xy)
    return yy * unit, -xy * unit, xx * unit


@inline
def _weakest(xx: float, xy: float, yy: float) -> float:
    """The smaller eigenvalue."""
    return float((xx + yy - np.sqrt((xx - yy) * (xx - yy) + _TWO * _TWO * xy * xy)) / _TWO)


@inline
def _appraise(patches: Array, rows: int) -> float:
    """Find each patch's own best shift, its covariance and how well it would match there.

    Gives the variance, in its weakest direction, of a usual patch.
    """
    roots, trusts = _ZERO, np.float32(1e-6)
    for patch in patches:
        if not patch.seen:
            continue
        ridge = np.float32(0.002) * (patch.xx + patch.yy)
        xx, xy, yy = _inverse(patch.xx + ridge, patch.xy, patch.yy + ridge)
        pull_x, pull_y = patch.pull_x, patch.pull_y
        explained = xx * pull_x * pull_x + _TWO * xy * pull_x * pull_y + yy * pull_y * pull_y
        patch.unexplained = max(_TWO * patch.vv * (_ONE - patch.match) - explained, np.float32(1e-3) * patch.vv)
        best_match = _ONE - patch.unexplained / (_TWO * patch.vv)
        patch.trust = min(max(best_match / _FULL_VOTE_MATCH - np.float32(0.25), _ZERO), _ONE)
        # Noise passes for slope, and would shorten every step.
        weakest = np.float32(_weakest(patch.xx, patch.xy, patch.yy))
        ridge -= min(_NOISE_IN_SLOPES * patch.unexplained, np.float32(0.6) * weakest)
        xx, xy, yy = _inverse(patch.xx + ridge, patch.xy, patch.yy + ridge)
        patch.shift_x, patch.shift_y = xx * pull_x + xy * pull_y, xy * pull_x + yy * pull_y
        noise = patch.unexplained * np.float32(_CORRELATED_PIXELS / (rows * WIDTH))
        patch.doubt_xx, patch.doubt_xy, patch.doubt_yy = noise * xx, noise * xy, noise * yy
        roots, trusts = roots + patch.trust * np.sqrt(np.sqrt(noise * (xx + yy))), trusts + patch.trust
    return float((roots / trusts) ** 4)


@inline
def _gather(patches: Array, step: Lanes, slack: float, work: F32) -> float:
    """Weigh each patch by its misfit after `step` and sum the equations. Gives the inliers' mean misfit.

    `slack` is a variance added to each patch's own, in every direction.
    """
    _clear(work)
    misfits, votes, extra = _ZERO, np.float32(1e-6), np.float32(slack)
    for patch in patches:
        patch.weight = 0
        if not patch.seen or patch.trust == 0:
            continue
        own_x, own_y = patch.shift_x, patch.shift_y
        xx, xy, yy = _inverse(patch.doubt_xx + extra, patch.doubt_xy, patch.doubt_yy + extra)
        rest_x = own_x - total(load(patch.basis, 0) * step)
        rest_y = own_y - total(load(patch.basis, WIDTH) * step)
        misfit = xx * rest_x * rest_x + _TWO * xy * rest_x * rest_y + yy * rest_y * rest_y
        vote = patch.trust / (_ONE + misfit / _OUTLIER_VARIANCES) ** 2
        misfits, votes = misfits + vote * misfit, votes + vote * (xx + yy)
        patch.weight = vote
        _add(work, patch.basis, vote * xx, vote * xy, vote * yy, own_x, own_y)
    return float(misfits / votes)


@inline
def _restrain(work: F32, warp: F32, focal_px: float, give: float) -> None:
    """Draw stretch, shear and perspective towards zero, or the fit would bend to take a mover in.

    Perspective along the shift, which tilt causes, is left loose. The rest may grow by `give` times
    the square of what is already found.
    """
    bends = (warp[0, 0] - warp[1, 1]) / _TWO, (warp[0, 1] + warp[1, 0]) / _TWO, warp[2, 0], warp[2, 1]
    shift_x, shift_y = focal_px * warp[0, 2], focal_px * warp[1, 2]
    shift_px, found = math.hypot(shift_x, shift_y), 0.0
    for index in range(4):
        found += (bends[index] * focal_px + work[_STEP, 4 + index]) ** 2
    variance = (_BEND_PER_SHIFT * shift_px + 0.05) ** 2 + give * found
    xx, xy, yy = _inverse(
        np.float32(variance + (_TILT_PER_SHIFT * shift_x) ** 2),
        np.float32(_TILT_PER_SHIFT**2 * shift_x * shift_y),
        np.float32(variance + (_TILT_PER_SHIFT * shift_y) ** 2),
    )
    for index, precision in enumerate((1 / variance, 1 / variance, np.float64(xx), np.float64(yy))):
        work[index, index] += 1e-3
        work[4 + index, 4 + index] += precision
        work[_SIDE, 4 + index] -= precision * bends[index] * focal_px
    work[7, 6] += xy
    work[_SIDE, 6] -= xy * bends[3] * focal_px
    work[_SIDE, 7] -= xy * bends[2] * focal_px


@inline
def _compose(warp: F32, work: F32, focal_px: float) -> None:
    """Apply the step before `warp`. Its parameters are as in `generators`."""
    step, unit = work[_STEP], np.float32(1 / focal_px)
    for row in range(3):
        a, b, c = warp[row, 0] * unit, warp[row, 1] * unit, warp[row, 2] * unit
        warp[row, 0] += a * (step[3] + step[4]) + b * (step[5] + step[2]) + c * step[6]
        warp[row, 1] += a * (step[5] - step[2]) + b * (step[3] - step[4]) + c * step[7]
        warp[row, 2] += a * step[0] + b * step[1]
    unit = _ONE / warp[2, 2]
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
def _support(patches: Array, matches: F32) -> tuple[float, float]:
    """The share of the patches in view that match, and how far their weakest direction clears the noise."""
    votes = seen = flat = xx = xy = yy = noise = _ZERO
    for index, patch in enumerate(patches):
        matches[index] = patch.match if patch.seen else np.nan
        if patch.seen:
            votes += min(max(patch.match / _FULL_VOTE_MATCH, -_ONE), _ONE)
            seen, flat = seen + _ONE, flat + np.float32(patch.flat)
            floor = _NOISE_IN_SLOPES * patch.unexplained + np.float32(2e-3) * (patch.xx + patch.yy)
            weight = patch.weight / (floor + np.float32(0.03) * (patch.xx + patch.yy))
            xx, xy, yy = xx + weight * patch.xx, xy + weight * patch.xy, yy + weight * patch.yy
            noise += weight * floor
    in_view = max(seen - flat, 0.7 * seen, 0.3 * patches.size, 1)
    return votes / in_view, _weakest(xx, xy, yy) / max(noise, 1e-9)


@kernel(types.UniTuple(_REAL, 4)(PATCHES, types.int64, _MATRIX, _REAL, _REAL, types.boolean, _MATRIX, _VECTOR))
def improve(
    patches: Array, rows: int, warp: F32, focal_px: float, slack_px: float, rough: bool, work: F32, matches: F32
) -> tuple[float, float, float, float]:
    """One robust Gauss-Newton step on `warp` from compared patches; `matches` gets each one's correlation.

    `slack_px` is how far off `warp` may be. A `rough` step is for while movers may not yet stand out: it keeps
    the model stiff, and lets no patch count for more than a usual one. Gives the support and the aperture
    before the step, then the step's size and the standard error of the shift, in the level's pixels.
    """
    if work.shape != WORK_SHAPE or warp.shape != (3, 3) or matches.size < patches.size:
        raise ValueError("the buffers do not fit the patches")
    usual = _appraise(patches, rows)
    step, slack = spread(0), slack_px * slack_px / 2
    store(work, _STEP * WIDTH, step)
    for round_ in range(3):
        least = 2 * usual if rough and round_ < 2 else 0.0
        slack = _gather(patches, step, max(slack, least, _FLOOR_PX * _FLOOR_PX), work)
        _restrain(work, warp, focal_px, 0.0 if rough else _GIVE)
        _factor(work)
        _solve(work, _SIDE, _STEP)
        step = load(work, _STEP * WIDTH)
    _compose(warp, work, focal_px)
    support, aperture = _support(patches, matches)
    moved = math.sqrt(total(step * step * load(_REACH, 0)))
    return support, aperture, moved, math.sqrt(_variance(work, 0) + _variance(work, 1))


@inline
def _velocity(warp: F32, focal_px: float, work: F32) -> Lanes:
    """The parameters of the steady flow that adds up to `warp`: its logarithm, by six terms of the series."""
    for row in range(3):
        a, b, c = _ZERO, _ZERO, _ZERO
        for term in range(6, 0, -1):
            part = np.float32((1 if term % 2 else -1) / term)
            a, b, c = a + part * (row == 0), b + part * (row == 1), c + part * (row == 2)
            a, b, c = (
                a * warp[0, 0] + b * warp[1, 0] + c * warp[2, 0] - a,
                a * warp[0, 1] + b * warp[1, 1] + c * warp[2, 1] - b,
                a * warp[0, 2] + b * warp[1, 2] + c * warp[2, 2] - c,
            )
        work[row, 0], work[row, 1], work[row, 2] = a, b, c
    xx, xy, yx, yy = work[0, 0] - work[2, 2], work[0, 1], work[1, 0], work[1, 1] - work[2, 2]
    turn, scale, stretch, shear = (yx - xy) / _TWO, (xx + yy) / _TWO, (xx - yy) / _TWO, (xy + yx) / _TWO
    for index, value in enumerate(
        (work[0, 2], work[1, 2], turn, scale, stretch, shear, work[2, 0], work[2, 1])
    ):
        work[_SPARE, index] = value * focal_px
    return load(work, _SPARE * WIDTH)


@inline
def _receptive_field(patch: Patch, work: F32, field: F32) -> tuple[float, float]:
    """The patch's flow for each of three rotations, three travels and two slopes of the ground.

    Gives its flow for the travel found so far.
    """
    depth = max(patch.rays[0, 2], np.float32(0.2))
    for axis in range(2):
        basis = patch.basis[axis]
        field[axis, 0], field[axis, 1], field[axis, 2] = basis[1] - basis[7], basis[6] - basis[0], -basis[2]
        field[axis, 3], field[axis, 4], field[axis, 5] = basis[0], basis[1], basis[3]
        travel = basis[0] * work[_STEP, 3] + basis[1] * work[_STEP, 4] + basis[3] * work[_STEP, 5]
        field[axis, 6], field[axis, 7] = travel * patch.rays[0, 0] / depth, travel * patch.rays[0, 1] / depth
        work[_SPARE, axis] = travel
    return work[_SPARE, 0], work[_SPARE, 1]


@inline
def _gather_flow(patches: Array, velocity: Lanes, relief: float, first: bool, work: F32, field: F32) -> float:
    """Sum the equations, each patch weighted by its noise and by what unknown depth adds along its travel.

    `relief` is the variance of nearness over its mean squared; gives a better figure for it.
    """
    _clear(work)
    along, travelled, estimate = 0.0, 1e-9, load(work, _STEP * WIDTH)
    for patch in patches:
        if not patch.seen or patch.trust < 0.5:
            continue
        travel_x, travel_y = _receptive_field(patch, work, field)
        flow_x = total(load(patch.basis, 0) * velocity) + patch.shift_x
        flow_y = total(load(patch.basis, WIDTH) * velocity) + patch.shift_y
        rest_x = flow_x - total(load(field, 0) * estimate)
        rest_y = flow_y - total(load(field, WIDTH) * estimate)
        # In the first round there is no estimate yet, and the homography says which patches to doubt.
        slack = _FLOOR_PX**2 + (patch.shift_x**2 + patch.shift_y**2 if first else _ZERO)
        xx, xy, yy = _inverse(
            np.float32(patch.doubt_xx + relief * travel_x**2 + slack),
            np.float32(patch.doubt_xy + relief * travel_x * travel_y),
            np.float32(patch.doubt_yy + relief * travel_y**2 + slack),
        )
        misfit = xx * rest_x**2 + _TWO * xy * rest_x * rest_y + yy * rest_y**2
        vote = _ONE if first else _ONE / (_ONE + misfit / _OUTLIER_VARIANCES)
        along += vote * (rest_x * travel_x + rest_y * travel_y) ** 2
        travelled += vote * (travel_x**2 + travel_y**2) ** 2
        _add(work, field, vote * xx, vote * xy, vote * yy, flow_x, flow_y)
    return relief if first else min(along / travelled, 0.25)


@kernel(types.UniTuple(types.float64, 6)(PATCHES, types.int64, _MATRIX, types.float64, _MATRIX, _MATRIX))
def rotation(patches: Array, rows: int, warp: F32, focal_px: float, work: F32, field: F32) -> tuple[float, ...]:
    """The camera's rotation about its x, y and z, then the three standard errors, all in radians.

    These are Franz and Krapp's wide-field filters (Elliott 2017, appendix B) on patches just compared under
    `warp`. On less than a full sphere the filters overlap, so they are solved together with those for travel.
    """
    if work.shape != WORK_SHAPE or warp.shape != (3, 3) or field.shape != (2, PARAMETERS):
        raise ValueError("the buffers do not fit the patches")
    _appraise(patches, rows)
    velocity = _velocity(warp, focal_px, work)
    # Where the view cannot tell tilt from travel, either may be the whole of the flow.
    usual_px = 2 * math.sqrt(total(velocity * velocity)) + 0.1
    store(work, _STEP * WIDTH, spread(0))
    relief = 0.01
    for round_ in range(4):
        relief = _gather_flow(patches, velocity, relief, round_ == 0, work, field)
        for index in range(PARAMETERS):
            work[index, index] += 1 / (usual_px if index < 6 else _USUAL_SLOPE) ** 2
        _factor(work)
        _solve(work, _SIDE, _STEP)
    x, y, z = work[_STEP, 0] / focal_px, work[_STEP, 1] / focal_px, work[_STEP, 2] / focal_px
    unit = 1 / focal_px**2
    return (
        x,
        y,
        z,
        math.sqrt(_variance(work, 0) * unit),
        math.sqrt(_variance(work, 1) * unit),
        math.sqrt(_variance(work, 2) * unit),
    )
