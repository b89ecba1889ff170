"""A first guess at a pad's pose in a square patch: the shape of its rings, then its size and turn.

Places count samples from the patch's middle. A *shape* (a, b) stands for the ellipses on which
(1 + a) x^2 + 2 b x y + (1 - a) y^2 is constant.
"""

import math

import numpy as np

from lobula_kernels.jit import F32, helper, kernel

f32 = np.float32

SIDE = 40
RINGS = 20
SPOKES = 48
HARMONICS = 12
RING_STEP = 0.1
"""Each ring's radius is exp(-RING_STEP) times that of the one before."""
OUTER_RADIUS = 17.5
MAX_SHAPE = 0.62
"""That of a circle seen 61 degrees off its normal."""

_COUNT = SIDE * SIDE
_ANGLES = np.arange(SPOKES) * 2 * np.pi / SPOKES
_TURNS = np.arange(HARMONICS)[:, None] * _ANGLES
WAVES = np.vstack([np.cos(_TURNS), np.sin(_TURNS)]).astype(f32)
"""Rows of cosines, then of sines, that take a ring's samples to its harmonics."""
_RADII = (OUTER_RADIUS * np.exp(-RING_STEP * np.arange(RINGS))).astype(f32)
# Inner rings hold fewer pixels and suffer more from a wrong centre.
_RING_WEIGHTS = (_RADII / _RADII.sum()).astype(f32)
_Y, _X = (np.indices((SIDE, SIDE)).reshape(2, -1) - (SIDE - 1) / 2).astype(f32)
_TAPER = np.clip((SIDE / 2 - 1 - np.hypot(_X, _Y)) / 5, 0, 1).astype(f32)
# The sine of the angle by which an edge may stray from the ellipses and still count, round by round.
_TOLERANCES = (0.6, 0.45, 0.35, 0.25, 0.2, 0.2)
SCRATCH_SHAPE = (4, _COUNT)


@helper
def _edges(patch: F32, valid: F32, scratch: F32) -> None:
    """Unit gradients in rows 0 and 1 of `scratch`, and in row 2 weights that level off at the mean strength."""
    count = _COUNT - 2 * SIDE
    west, east, north, south = patch[SIDE - 1 :], patch[SIDE + 1 :], patch, patch[2 * SIDE :]
    along_x, along_y, weight = scratch[0, SIDE:], scratch[1, SIDE:], scratch[2, SIDE:]
    taper, seen = _TAPER[SIDE:], valid[SIDE:]
    total = f32(0)
    for i in range(count):
        x, y = east[i] - west[i], south[i] - north[i]
        energy = x * x + y * y + f32(1e-6)
        scale = f32(1) / math.sqrt(energy)
        along_x[i], along_y[i], weight[i] = x * scale, y * scale, energy
        total += energy * scale
    knee = (total / f32(count)) ** 2 + f32(1)
    for i in range(count):
        weight[i] = taper[i] * seen[i] * weight[i] / (weight[i] + knee)


@helper
def _reweigh(scratch: F32, a: float, b: float, pull_x: float, pull_y: float, tolerance: float) -> None:
    along_x, along_y, strength, weight = scratch[0], scratch[1], scratch[2], scratch[3]
    xx, xy, yy, px, py = f32(1 + a), f32(b), f32(1 - a), f32(pull_x), f32(pull_y)
    slack = f32(tolerance * tolerance)
    for i in range(_COUNT):
        normal_x, normal_y = xx * _X[i] + xy * _Y[i] - px, xy * _X[i] + yy * _Y[i] - py
        stray = along_x[i] * normal_y - along_y[i] * normal_x
        length2 = normal_x * normal_x + normal_y * normal_y + f32(16)
        spread = slack * length2 + stray * stray
        weight[i] = strength[i] * slack * slack * length2 / (spread * spread)


@helper
def _solve_shape(scratch: F32) -> tuple[float, float, float, float]:
    """Weighted least squares for a, b and the centre times the shape's matrix, in which the error is linear."""
    along_x, along_y, weight = scratch[0], scratch[1], scratch[3]
    aa = ab = ap = aq = ae = bb = bp = bq = be = pp = pq = pe = qq = qe = f32(0)
    for i in range(_COUNT):
        p, q, w = along_y[i], -along_x[i], weight[i]
        a, b, e = q * _Y[i] - p * _X[i], -q * _X[i] - p * _Y[i], q * _Y[i] + p * _X[i]
        wa, wb, wp, wq = w * a, w * b, w * p, w * q
        aa, ab, ap, aq, ae = aa + wa * a, ab + wa * b, ap + wa * p, aq + wa * q, ae + wa * e
        bb, bp, bq, be = bb + wb * b, bp + wb * p, bq + wb * q, be + wb * e
        pp, pq, pe, qq, qe = pp + wp * p, pq + wp * q, pe + wp * e, qq + wq * q, qe + wq * e
    # Eliminate the centre. The ridges keep a few straight edges from passing for a thin ellipse.
    ridge, slight = 0.02 * (aa + bb) + 1e-6, 0.002 * (pp + qq) + 1e-9
    scale = 1 / ((pp + slight) * (qq + slight) - pq * pq)
    ip, im, iq = (qq + slight) * scale, -pq * scale, (pp + slight) * scale
    pa, qa, pb, qb = ip * ap + im * aq, im * ap + iq * aq, ip * bp + im * bq, im * bp + iq * bq
    m_aa, m_ab, m_bb = aa + ridge - pa * ap - qa * aq, ab - pa * bp - qa * bq, bb + ridge - pb * bp - qb * bq
    r_a, r_b = ae - pa * pe - qa * qe, be - pb * pe - qb * qe
    scale = 1 / (m_aa * m_bb - m_ab * m_ab)
    fit_a, fit_b = (m_bb * r_a - m_ab * r_b) * scale, (m_aa * r_b - m_ab * r_a) * scale
    shrink = MAX_SHAPE / max(math.hypot(fit_a, fit_b), MAX_SHAPE)
    fit_a, fit_b = fit_a * shrink, fit_b * shrink
    pull_x, pull_y = ip * pe + im * qe - pa * fit_a - pb * fit_b, im * pe + iq * qe - qa * fit_a - qb * fit_b
    return fit_a, fit_b, pull_x, pull_y


@kernel("UniTuple(f8, 4)(f4[::1], f4[::1], f4[:, ::1])")
def fit_rings(patch: F32, valid: F32, scratch: F32) -> tuple[float, float, float, float]:
    """The centre (x, y) and shape (a, b) of the concentric ellipses that most edges follow."""
    if patch.size != _COUNT or valid.size != _COUNT or scratch.shape != SCRATCH_SHAPE:
        raise ValueError("the buffers do not fit the patch")
    _edges(patch, valid, scratch)
    a = b = pull_x = pull_y = 0.0
    for tolerance in _TOLERANCES:
        _reweigh(scratch, a, b, pull_x, pull_y, tolerance)
        a, b, pull_x, pull_y = _solve_shape(scratch)
    scale = 1 / (1 - a * a - b * b)
    return ((1 - a) * pull_x - b * pull_y) * scale, ((1 + a) * pull_y - b * pull_x) * scale, a, b


@helper
def _unwrap(patch: F32, valid: F32, x: float, y: float, axes: tuple[float, ...], polar: F32) -> None:
    """Sample the rings, less their mean and clipped so that glare counts for no more than paint."""
    total = squares = weights = f32(1e-6)
    middle, last = (SIDE - 1) / 2, f32(SIDE - 1.001)
    for spoke in range(SPOKES):
        cos, sin = WAVES[1, spoke], WAVES[HARMONICS + 1, spoke]
        out_x, out_y = f32(axes[0] * cos + axes[1] * sin), f32(axes[1] * cos + axes[2] * sin)
        for ring in range(RINGS):
            col, row = f32(x + middle) + _RADII[ring] * out_x, f32(y + middle) + _RADII[ring] * out_y
            value = f32(-1)
            if 0 <= col <= last and 0 <= row <= last:
                left, top = np.int32(col), np.int32(row)
                i, j = np.uint32(top * SIDE + left), np.uint32(top * SIDE + left + SIDE)
                upper = patch[i] + (col - f32(left)) * (patch[i + np.uint32(1)] - patch[i])
                lower = patch[j] + (col - f32(left)) * (patch[j + np.uint32(1)] - patch[j])
                if valid[i]:
                    value, weight = upper + (row - f32(top)) * (lower - upper), _RING_WEIGHTS[ring]
                    total, squares = total + weight * value, squares + weight * value * value
                    weights += weight
            polar[ring * SPOKES + spoke] = value
    mean = total / weights
    limit = math.sqrt(max(squares / weights - mean * mean, f32(0)))
    for i in range(RINGS * SPOKES):
        polar[i] = f32(0) if polar[i] < 0 else min(max(polar[i] - mean, -limit), limit)


@helper
def _cross_spectra(polar: F32, pad: F32, moments: F32, cross: F32, sums: F32) -> None:
    """For each shift, the cross spectrum over all rings, and the sums that normalise it."""
    cross[:], sums[:] = 0, 0
    for ring in range(RINGS):
        samples, weight = polar[ring * SPOKES : (ring + 1) * SPOKES], _RING_WEIGHTS[ring]
        mean = square = f32(0)
        for harmonic in range(HARMONICS):
            cos = sin = f32(0)
            for spoke in range(SPOKES):
                cos += samples[spoke] * WAVES[harmonic, spoke]
                sin += samples[spoke] * WAVES[HARMONICS + harmonic, spoke]
            cos, sin, both_signs = cos / f32(SPOKES), sin / f32(SPOKES), f32(2 if harmonic else 1)
            mean = mean if harmonic else cos
            square += both_signs * (cos * cos + sin * sin)
            cos, sin = cos * weight * both_signs, sin * weight * both_signs
            pad_cos, pad_sin = pad[harmonic, ring:], pad[HARMONICS + harmonic, ring:]
            even, odd = cross[harmonic], cross[HARMONICS + harmonic]
            for shift in range(even.size):
                even[shift] += cos * pad_cos[shift] + sin * pad_sin[shift]
                odd[shift] += sin * pad_cos[shift] - cos * pad_sin[shift]
        for shift in range(sums.shape[1]):
            share = weight * moments[0, ring + shift]
            sums[0, shift] += share
            sums[1, shift] += share * mean
            sums[2, shift] += share * square
            sums[3, shift] += weight * moments[1, ring + shift]
            sums[4, shift] += weight * moments[2, ring + shift]


@helper
def _vertex(before: float, at: float, after: float) -> float:
    return 0.5 * (before - after) / min(before - 2 * at + after, -1e-9)


@helper
def _peak(cross: F32, sums: F32, by_turn: F32, by_shift: F32) -> tuple[float, float, float]:
    best = 0
    for shift in range(cross.shape[1]):
        by_turn[:] = 0
        for wave in range(2 * HARMONICS):
            amount = cross[wave, shift]
            for spoke in range(SPOKES):
                by_turn[spoke] += amount * WAVES[wave, spoke]
        top = 0
        for spoke in range(SPOKES):
            top = spoke if by_turn[spoke] > by_turn[top] else top
        share, seen, drawn = sums[0, shift] + 1e-6, sums[1, shift], sums[3, shift]
        spread = (sums[2, shift] - seen * seen / share + 1) * (sums[4, shift] - drawn * drawn / share + 1e-3)
        # A match over few rings is worth less than one over all.
        by_shift[0, shift] = (by_turn[top] - seen * drawn / share) / math.sqrt(max(spread, 1e-9)) * share**0.3
        by_shift[1, shift] = top + _vertex(by_turn[top - 1], by_turn[top], by_turn[(top + 1) % SPOKES])
        best = shift if by_shift[0, shift] > by_shift[0, best] else best
    scores, inside = by_shift[0], 0 < best < cross.shape[1] - 1
    between = _vertex(scores[best - 1], scores[best], scores[best + 1]) if inside else 0.0
    return scores[best], best + between, by_shift[1, best] * 2 * math.pi / SPOKES


@kernel("UniTuple(f8, 3)(f4[::1], f4[::1], f8, f8, UniTuple(f8, 3), f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def match_rings(
    patch: F32, valid: F32, x: float, y: float, axes: tuple[float, ...], pad: F32, moments: F32, scratch: F32
) -> tuple[float, float, float]:
    """The best normalised correlation with the pad over all sizes and turns, with its shift and turn.

    `axes` (xx, xy, yy) takes circles to the ellipses about (x, y). Column k of `pad` holds the harmonics of
    the pad's ring k, and of `moments` its share on the sheet, mean and mean square. At a shift of s, the
    patch's first ring lies on ring s. A positive turn takes the pad from +x towards +y.
    """
    shifts = pad.shape[1] - RINGS + 1
    if not (patch.size == valid.size == _COUNT and scratch.shape == SCRATCH_SHAPE):
        raise ValueError("the buffers do not fit the patch")
    if pad.shape[0] != 2 * HARMONICS or moments.shape != (3, pad.shape[1]) or not 3 <= shifts <= 64:
        raise ValueError("the pad's rings have the wrong shape")
    polar, cross = scratch[0], scratch[1, : 2 * HARMONICS * shifts].reshape(2 * HARMONICS, shifts)
    sums = scratch[3, : 5 * shifts].reshape(5, shifts)
    _unwrap(patch, valid, x, y, axes, polar)
    _cross_spectra(polar, pad, moments, cross, sums)
    return _peak(cross, sums, scratch[0, :SPOKES], scratch[0, SPOKES : SPOKES + 2 * shifts].reshape(2, shifts))
