"""Looking at one place on a polar grid, where turning is a shift.

A pose is (x, y, a, b, c, d, p, q). It takes the point (u, v) of the unit disc to the source pixel
(x, y) + (a u + b v, c u + d v) / (1 + p u + q v), so it holds a flat thing's size and slant.

A look has `RINGS` rings of `ANGLES` samples on each of its planes; ring i lies at a radius of i * `RING_STEP`.
Gradients are in the grid's own outward and turning directions, and softly normalised to a length of 1.
"""

import math

import numpy as np

from lobula_kernels.arrays import F32, I64, U8, Array
from lobula_kernels.jit import helper, leaf

ANGLES = 64
RINGS = 18
RING_STEP = 0.08
RIM = 13
"""The last ring that belongs to the thing. The first and last of all have no gradient."""
GREY, OUTWARD, TURNING, LENGTH, FINE = range(5)
"""`LENGTH` is what the gradient was divided by. `FINE` is the gradient two levels finer, where texture
shows: outward on each odd ring, and turning on the next."""
PLANES = 5
MAX_ORDER = 8
"""The highest order tried here. Most higher ones have a factor below it, and all look like spokes."""
SOFTNESS, INSIDE = range(2)
"""Notes kept in ring 0 of `OUTWARD`: the gradient below which directions fade, and the share in view."""

_TURN = np.arange(ANGLES) * (2 * np.pi / ANGLES)
COS, SIN = np.cos(_TURN).astype(np.float32), np.sin(_TURN).astype(np.float32)
COS2, SIN2 = np.cos(2 * _TURN).astype(np.float32), np.sin(2 * _TURN).astype(np.float32)
RADII = (np.arange(RINGS) * RING_STEP).astype(np.float32)
_TURNING_GAIN = np.repeat(ANGLES / (2 * np.pi * np.arange(1, RINGS - 1)), ANGLES).astype(np.float32)
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
_RADIUS_PX = 9.0  # A look uses the level on which its radius is between this and twice this.


@helper
def _level_for(pose: F32, table: I64) -> int:
    radius_px = math.sqrt(abs(pose[2] * pose[5] - pose[3] * pose[4]))
    return int(min(math.log2(max(radius_px / _RADIUS_PX, 1.0)), table.shape[0] - 1))


@leaf
def _places(pose: F32, radius: float, level: int, table: I64, at: Array, parts: F32) -> None:
    """For one ring: each sample's upper left pixel in `at`; its fractions, and 1 if in view, in `parts`."""
    scale, r = np.float32(0.5**level), np.float32(radius)
    x0, y0 = (pose[0] + _HALF) * scale - _HALF, (pose[1] + _HALF) * scale - _HALF
    a, b, c, d = pose[2] * r * scale, pose[3] * r * scale, pose[4] * r * scale, pose[5] * r * scale
    p, q, width = pose[6] * r, pose[7] * r, np.int32(table[level, 2])
    right, bottom = np.float32(width - 1.01), np.float32(table[level, 1] - 1.01)
    for j in range(at.size):
        near = _ONE / (_ONE + p * COS[j] + q * SIN[j])
        x, y = x0 + (a * COS[j] + b * SIN[j]) * near, y0 + (c * COS[j] + d * SIN[j]) * near
        # Written so that NaN, too, lands inside the picture.
        held_x, held_y = x if x > _ZERO else _ZERO, y if y > _ZERO else _ZERO
        held_x, held_y = held_x if held_x < right else right, held_y if held_y < bottom else bottom
        col, row = np.int32(held_x), np.int32(held_y)
        at[j] = row * width + col
        parts[0, j], parts[1, j] = held_x - np.float32(col), held_y - np.float32(row)
        parts[2, j] = _ONE if abs(x - held_x) + abs(y - held_y) < _HALF else _ZERO


@leaf
def _corners(source: Array, width: int, at: Array, corners: F32) -> None:
    right, below, across = source[1:], source[width:], source[width + 1 :]
    for j in range(at.size):
        k = at[j]
        corners[0, j], corners[1, j], corners[2, j], corners[3, j] = source[k], right[k], below[k], across[k]


@leaf
def _fetch(gray: U8, flat: F32, table: I64, level: int, at: Array, corners: F32) -> None:
    """The four pixels round each sample."""
    if level == 0:
        _corners(gray.reshape(-1), table[0, 2], at, corners)
    else:
        _corners(flat[table[level, 0] :], table[level, 2], at, corners)


@helper
def _sample(gray: U8, flat: F32, table: I64, pose: F32, out: F32, seen: F32) -> None:
    level, angles = _level_for(pose, table), out.shape[1]
    at, parts = np.empty(angles, np.uint32), np.empty((3, angles), np.float32)
    corners = np.empty((4, angles), np.float32)
    for ring in range(RINGS):
        _places(pose, RADII[ring], level, table, at, parts)
        _fetch(gray, flat, table, level, at, corners)
        for j in range(angles):
            upper = corners[0, j] + parts[0, j] * (corners[1, j] - corners[0, j])
            lower = corners[2, j] + parts[0, j] * (corners[3, j] - corners[2, j])
            out[ring, j], seen[ring, j] = upper + parts[1, j] * (lower - upper), parts[2, j]


@helper
def take_look(gray: U8, flat: F32, table: I64, pose: F32, look: F32) -> None:
    """Fill every plane but `FINE`. The rings are worked on as one long row, which vectorises best."""
    _sample(gray, flat, table, pose, look[GREY], look[LENGTH])
    grey, length = look[GREY].reshape(-1), look[LENGTH].reshape(-1)[ANGLES:-ANGLES]
    outward, turning = look[OUTWARD].reshape(-1)[ANGLES:], look[TURNING].reshape(-1)[ANGLES:]
    outer, before, after = grey[2 * ANGLES :], grey[ANGLES - 1 :], grey[ANGLES + 1 :]
    for k in range(length.size):
        turning[k] = after[k] - before[k]
    for ring in range(1, RINGS - 1):
        look[TURNING, ring, 0] = look[GREY, ring, 1] - look[GREY, ring, -1]
        look[TURNING, ring, -1] = look[GREY, ring, 0] - look[GREY, ring, -2]
    total, seen = _ZERO, _ZERO
    for k in range(length.size):
        outward[k] = (outer[k] - grey[k]) * length[k]
        turning[k] *= _TURNING_GAIN[k] * length[k]
        total += abs(outward[k]) + abs(turning[k])
        seen += length[k]
    softness = np.float32(2 + 0.7 * total / max(float(seen), 1.0))
    for k in range(length.size):
        length[k] = np.sqrt(outward[k] * outward[k] + turning[k] * turning[k] + softness * softness)
        gain = _ONE / length[k]
        outward[k] *= gain
        turning[k] *= gain
    look[OUTWARD, 0, SOFTNESS], look[OUTWARD, 0, INSIDE] = softness, seen / length.size


@helper
def look_closely(gray: U8, flat: F32, table: I64, pose: F32, look: F32) -> None:
    """Fill `FINE`."""
    level, out = max(_level_for(pose, table) - 2, 0), look[FINE]
    at, parts = np.empty(out.shape[1], np.uint32), np.empty((3, out.shape[1]), np.float32)
    corners = np.empty((4, out.shape[1]), np.float32)
    scale = _ONE / np.sqrt(abs(pose[2] * pose[5] - pose[3] * pose[4]))
    a, b, c, d = pose[2] * scale, pose[3] * scale, pose[4] * scale, pose[5] * scale
    for ring in range(1, RINGS - 1, 2):
        _places(pose, (ring + 0.5) * RING_STEP, level, table, at, parts)
        _fetch(gray, flat, table, level, at, corners)
        outward, turning = out[ring], out[ring + 1]
        for j in range(at.size):
            falling, rising = corners[3, j] - corners[0, j], corners[1, j] - corners[2, j]
            dx, dy = falling + rising, falling - rising
            du, dv = a * dx + c * dy, b * dx + d * dy
            gain = parts[2, j] / np.sqrt(du * du + dv * dv + np.float32(50))
            outward[j], turning[j] = (du * COS[j] + dv * SIN[j]) * gain, (dv * COS[j] - du * SIN[j]) * gain
