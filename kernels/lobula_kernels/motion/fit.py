"""Fits over all the patches: the homography that most of the view agrees on, and the camera's rotation."""

import math

import numpy as np
from numba import types

from lobula_kernels.jit import F32, Array, helper, kernel
from lobula_kernels.lanes import WIDTH, Lanes, load, spread, store, total
from lobula_kernels.motion.patches import PARAMETERS, PATCHES, Patch

WORK_SHAPE = (PARAMETERS + 3, PARAMETERS)
"""Normal equations, then their right side, a solution and a spare row."""
_SIDE, _STEP, _SPARE = PARAMETERS, PARAMETERS + 1, PARAMETERS + 2

_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
# White noise that leaves a squared residual of 1 adds this much to a patch's squared slopes.
_NOISE_IN_SLOPES = np.float32(0.42)
# The spline makes about this many neighbouring residuals count as one.
_CORRELATED_PIXELS = 4.0
# No patch is believed to better than this, so that contrast cannot buy votes.
_FLOOR_PX = np.float32(0.02)
_FULL_VOTE_MATCH = np.float32(0.4)
_OUTLIER_VARIANCES = np.float32(6)
_USUAL_SLOPE = 0.5
# The mean square of what each parameter does to a pixel, for a usual field of view.
_REACH = np.array([1, 1, 0.15, 0.15, 0.15, 0.15, 0.02, 0.02], np.float32)

_MATRIX, _VECTOR = types.float32[:, ::1], types.float32[::1]


@helper
def _factor(work: F32) -> None:
    """Cholesky's factor, in the lower triangle, with the diagonal inverted."""
    for row in range(PARAMETERS):
        for col in range(row + 1):
            rest = work[row, col]
            for inner in range(col):
                rest -= work[row, inner] * work[col, inner]
            work[row, col] = rest * work[col, col] if col < row else _ONE / np.sqrt(max(rest, np.float32(1e-9)))


@helper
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


@helper
def _variance(work: F32, parameter: int) -> float:
    store(work, _SPARE * WIDTH, spread(0))
    work[_SPARE, parameter] = 1
    _solve(work, _SPARE, _SPARE)
    return float(work[_SPARE, parameter])


@helper
def _clear(work: F32) -> None:
    for row in range(_SIDE + 1):
        store(work, row * WIDTH, spread(0))


@helper
def _add(work: F32, basis: F32, xx: float, xy: float, yy: float, pull_x: float, pull_y: float) -> None:
    """One measurement of a shift, as its information matrix and that matrix times the shift."""
    along_x, along_y = load(basis, 0), load(basis, WIDTH)
    weighted_x, weighted_y = along_x * xx + along_y * xy, along_x * xy + along_y * yy
    for row in range(PARAMETERS):
        store(
            work, row * WIDTH, load(work, row * WIDTH) + weighted_x * basis[0, row] + weighted_y * basis[1, row]
        )
    store(work, _SIDE * WIDTH, load(work, _SIDE * WIDTH) + along_x * pull_x + along_y * pull_y)


@helper
def _explained(patch: Patch, pull_x: float, pull_y: float) -> float:
    """The squared residual that a shift of the patch's own would remove."""
    ridge = np.float32(0.002) * (patch.xx + patch.yy)
    xx, yy = patch.xx + ridge, patch.yy + ridge
    mixed = yy * pull_x * pull_x - _TWO * patch.xy * pull_x * pull_y + xx * pull_y * pull_y
    return float(mixed / (xx * yy - patch.xy * patch.xy))


@helper
def _weakest(xx: float, xy: float, yy: float) -> float:
    """The smaller eigenvalue."""
    return float((xx + yy - np.sqrt((xx - yy) * (xx - yy) + _TWO * _TWO * xy * xy)) / _TWO)


@helper
def _appraise(patch: Patch) -> None:
    """How well the patch would match at its own best shift, and what noise adds to its slopes."""
    explained = np.float32(_explained(patch, patch.pull_x, patch.pull_y))
    patch.unexplained = max(_TWO * patch.vv * (_ONE - patch.match) - explained, np.float32(1e-3) * patch.vv)
    best_match = _ONE - patch.unexplained / (_TWO * patch.vv)
    patch.trust = min(max(best_match / _FULL_VOTE_MATCH - np.float32(0.25), _ZERO), _ONE)
    weakest = np.float32(_weakest(patch.xx, patch.xy, patch.yy))
    patch.noise = min(_NOISE_IN_SLOPES * patch.unexplained, np.float32(0.6) * weakest)


@helper
def _gather(patches: Array, rows: int, step: Lanes, slack: float, work: F32) -> float:
    """Weigh each patch by its misfit after `step` and sum the equations. Gives the inliers' mean misfit."""
    _clear(work)
    per_pixel = np.float32(_CORRELATED_PIXELS / (rows * WIDTH))
    misfits, votes = _ZERO, np.float32(1e-6)
    for patch in patches:
        patch.weight = 0
        if not patch.seen or patch.trust == 0:
            continue
        xx, xy, yy = patch.xx - patch.noise, patch.xy, patch.yy - patch.noise
        shift_x, shift_y = total(load(patch.basis, 0) * step), total(load(patch.basis, WIDTH) * step)
        rest_x, rest_y = patch.pull_x - xx * shift_x - xy * shift_y, patch.pull_y - xy * shift_x - yy * shift_y
        misfit = np.float32(_explained(patch, rest_x, rest_y))
        variance = patch.unexplained * per_pixel + (xx + yy) * np.float32(slack)
        vote = patch.trust / (_ONE + misfit / (_OUTLIER_VARIANCES * variance)) ** 2
        misfits, votes = misfits + vote * misfit / (xx + yy), votes + vote
        weight = patch.weight = vote / variance
        _add(
            work,
            patch.basis,
            weight * xx,
            weight * xy,
            weight * yy,
            weight * patch.pull_x,
            weight * patch.pull_y,
        )
    return float(misfits / votes)


@helper
def _restrain(work: F32, warp: F32, freedom: float, focal_px: float) -> None:
    """Draw stretch, shear and perspective towards zero, the more the smaller the shift: tilt causes both."""
    bends = (warp[0, 0] - warp[1, 1]) / _TWO, (warp[0, 1] + warp[1, 0]) / _TWO, warp[2, 0], warp[2, 1]
    shift_px = focal_px * math.hypot(warp[0, 2], warp[1, 2])
    precision = 1 / (freedom * (shift_px + 0.2)) ** 2
    for index in range(4):
        work[4 + index, 4 + index] += precision
        work[_SIDE, 4 + index] -= precision * bends[index] * focal_px
        work[index, index] += 1e-3


@helper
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


@helper
def _support(patches: Array, matches: F32) -> tuple[float, float]:
    """The share of the patches in view that match, and how far their weakest direction clears the noise."""
    votes = seen = xx = xy = yy = noise = _ZERO
    for index, patch in enumerate(patches):
        matches[index] = patch.match if patch.seen else np.nan
        if patch.seen:
            votes += min(max(patch.match / _FULL_VOTE_MATCH, -_ONE), _ONE)
            seen += _ONE
            xx, xy, yy = (
                xx + patch.weight * patch.xx,
                xy + patch.weight * patch.xy,
                yy + patch.weight * patch.yy,
            )
            noise += patch.weight * (
                _NOISE_IN_SLOPES * patch.unexplained + np.float32(2e-3) * (patch.xx + patch.yy)
            )
    return votes / max(seen, 0.3 * patches.size, 1), _weakest(xx, xy, yy) / max(noise, 1e-9)


@kernel(types.UniTuple(types.float64, 4)(PATCHES, types.int64, _MATRIX, *[types.float64] * 3, _MATRIX, _VECTOR))
def improve(
    patches: Array,
    rows: int,
    warp: F32,
    focal_px: float,
    slack_px: float,
    freedom: float,
    work: F32,
    matches: F32,
) -> tuple[float, float, float, float]:
    """One robust Gauss-Newton step on `warp` from compared patches; `matches` gets each one's correlation.

    `slack_px` is how far off `warp` may be, and `freedom` how far from a similarity. Gives the support and the
    aperture before the step, then the step's size and the standard error of the shift, in the level's pixels.
    """
    if work.shape != WORK_SHAPE or warp.shape != (3, 3) or matches.size < patches.size:
        raise ValueError("the buffers do not fit the patches")
    for patch in patches:
        if patch.seen:
            _appraise(patch)
    step, slack = spread(0), slack_px * slack_px / 2
    for _ in range(3):
        slack = max(_gather(patches, rows, step, slack, work) / 2, _FLOOR_PX * _FLOOR_PX)
        _restrain(work, warp, freedom, focal_px)
        _factor(work)
        _solve(work, _SIDE, _STEP)
        step = load(work, _STEP * WIDTH)
    _compose(warp, work, focal_px)
    support, aperture = _support(patches, matches)
    moved = math.sqrt(total(step * step * load(_REACH, 0)))
    return support, aperture, moved, math.sqrt(_variance(work, 0) + _variance(work, 1))


@helper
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


@helper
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


@helper
def _gather_flow(
    patches: Array, rows: int, velocity: Lanes, relief: float, first: bool, work: F32, field: F32
) -> float:
    """Sum the equations, each patch weighted by its noise and by what unknown depth adds along its travel.

    `relief` is the variance of nearness over its mean squared; gives a better figure for it.
    """
    _clear(work)
    along, travelled, estimate = 0.0, 1e-9, load(work, _STEP * WIDTH)
    for patch in patches:
        if not patch.seen or patch.trust < 0.5:
            continue
        travel_x, travel_y = _receptive_field(patch, work, field)
        ridge = 0.01 * (patch.xx + patch.yy)
        xx, xy, yy = patch.xx - patch.noise + ridge, patch.xy, patch.yy - patch.noise + ridge
        inverse = 1 / (xx * yy - xy * xy)
        flow_x = total(load(patch.basis, 0) * velocity) + (yy * patch.pull_x - xy * patch.pull_y) * inverse
        flow_y = total(load(patch.basis, WIDTH) * velocity) + (xx * patch.pull_y - xy * patch.pull_x) * inverse
        rest_x, rest_y = (
            flow_x - total(load(field, 0) * estimate),
            flow_y - total(load(field, WIDTH) * estimate),
        )
        noise = patch.unexplained * _CORRELATED_PIXELS / (rows * WIDTH) * inverse
        xx, yy = (
            noise * yy + relief * travel_x**2 + _FLOOR_PX**2,
            noise * xx + relief * travel_y**2 + _FLOOR_PX**2,
        )
        xy = relief * travel_x * travel_y - noise * xy
        inverse = 1 / (xx * yy - xy * xy)
        misfit = (yy * rest_x**2 - 2 * xy * rest_x * rest_y + xx * rest_y**2) * inverse
        vote = (
            min(patch.weight * patch.unexplained * 1e3, 1) if first else 1 / (1 + misfit / _OUTLIER_VARIANCES)
        )
        along += vote * (rest_x * travel_x + rest_y * travel_y) ** 2
        travelled += vote * (travel_x**2 + travel_y**2) ** 2
        xx, xy, yy = yy * inverse * vote, -xy * inverse * vote, xx * inverse * vote
        _add(work, field, xx, xy, yy, xx * flow_x + xy * flow_y, xy * flow_x + yy * flow_y)
    return relief if first else min(along / travelled, 0.25)


@kernel(types.UniTuple(types.float64, 6)(PATCHES, types.int64, _MATRIX, types.float64, _MATRIX, _MATRIX))
def rotation(patches: Array, rows: int, warp: F32, focal_px: float, work: F32, field: F32) -> tuple[float, ...]:
    """The camera's rotation about its x, y and z, then the three standard errors, all in radians.

    These are Franz and Krapp's wide-field filters (Elliott 2017, appendix B) on patches just compared under
    `warp`. On less than a full sphere the filters overlap, so they are solved together with those for travel.
    """
    if work.shape != WORK_SHAPE or warp.shape != (3, 3) or field.shape != (2, PARAMETERS):
        raise ValueError("the buffers do not fit the patches")
    for patch in patches:
        if patch.seen:
            _appraise(patch)
    velocity = _velocity(warp, focal_px, work)
    # Where the view cannot tell tilt from travel, either may be the whole of the flow.
    usual_px = 2 * math.sqrt(total(velocity * velocity)) + 0.1
    store(work, _STEP * WIDTH, spread(0))
    relief = 0.01
    for round_ in range(4):
        relief = _gather_flow(patches, rows, velocity, relief, round_ == 0, work, field)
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
