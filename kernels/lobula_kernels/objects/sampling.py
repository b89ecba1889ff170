"""Bilinear sampling from a frame's pyramid, straight into the lanes that `cell_spectra` takes.

Beyond the picture's edge, its last pixel repeats.
"""

import math

import numpy as np

from lobula_kernels.jit import F32, I64, U8, Array, helper, kernel

_PYRAMID = "u1[:, ::1], f4[::1], i8[:, ::1]"
# Samples are from 0.87 to 1.74 pixels apart on the level they come from: sharp, with little aliasing.
_LEVEL_BIAS = 0.2


@helper
def _level_for(step_px: float, table: I64) -> int:
    return min(max(int(math.log2(step_px) + _LEVEL_BIAS), 0), len(table) - 1)


@helper
def _coarse(flat: F32, table: I64, level: int) -> F32:
    offset, height, width = table[level, 0], table[level, 1], table[level, 2]
    return flat[offset : offset + height * width].reshape(height, width)


@helper
def _between(place: float, length: int) -> tuple[np.uint32, np.float32]:
    """The pixel before `place` and the share of the one after."""
    inside = min(max(np.float32(place), np.float32(0)), np.float32(length - 1))
    before = min(np.int32(inside), np.int32(length - 2))
    return np.uint32(before), inside - np.float32(before)


@helper
def _tile(picture: Array, left: float, top: float, step: float, cell_px: int, pixels: F32) -> None:
    rows, phases, lanes = pixels.shape
    # The phases past the first `cell_px` are the first ones of the next lane, and are copied from them.
    spare = (phases - 1) // cell_px
    starts, shares = (
        np.empty((cell_px, lanes + spare), np.uint32),
        np.empty((cell_px, lanes + spare), np.float32),
    )
    first = _between(left, picture.shape[1])[0]
    for phase in range(cell_px):
        for lane in range(lanes + spare):
            start, shares[phase, lane] = _between(left + step * (lane * cell_px + phase), picture.shape[1])
            starts[phase, lane] = start - first
    line, sampled = np.empty(starts[-1, -1] + 2, np.float32), np.empty(lanes + spare, np.float32)
    following = line[1:]
    for row in range(rows):
        above, share = _between(top + step * row, picture.shape[0])
        upper, lower = picture[above, first:], picture[above + 1, first:]
        for x in range(line.size):
            line[x] = np.float32(upper[x]) + share * (np.float32(lower[x]) - np.float32(upper[x]))
        for phase in range(cell_px):
            for lane in range(lanes + spare):
                start = starts[phase, lane]
                sampled[lane] = line[start] + shares[phase, lane] * (following[start] - line[start])
            for shift in range((phases - 1 - phase) // cell_px + 1):
                for lane in range(lanes):
                    pixels[row, phase + shift * cell_px, lane] = sampled[np.uint64(lane + shift)]


@kernel(f"void({_PYRAMID}, f8, f8, f8, i8, f4[:, :, ::1])")
def sample_tile(
    gray: U8, flat: F32, table: I64, left: float, top: float, step_px: float, cell_px: int, pixels: F32
) -> None:
    """`pixels[y, x, lane]` becomes the picture at (left, top) + step_px * (lane * cell_px + x, y)."""
    if min(gray.shape[0], gray.shape[1]) < 2:
        raise ValueError("the picture is too small to sample")
    level = _level_for(step_px, table)
    shrink = 0.5**level
    left, top = (left + 0.5) * shrink - 0.5, (top + 0.5) * shrink - 0.5
    if level == 0:
        _tile(gray, left, top, step_px, cell_px, pixels)
    else:
        _tile(_coarse(flat, table, level), left, top, step_px * shrink, cell_px, pixels)


@helper
def _patch(picture: Array, places: F32, starts: Array, pixels: F32, lane: int) -> None:
    """Addresses are worked out first, in a loop that vectorises; only the loads are done one by one."""
    height, width = picture.shape
    for at in range(starts.size):
        column, places[0, at] = _between(places[0, at], width)
        row, places[1, at] = _between(places[1, at], height)
        starts[at] = row * np.uint32(width) + column
    source, one, down = picture.reshape(-1), np.uint64(1), np.uint64(width)
    for at in range(starts.size):
        start, across = np.uint64(starts[at]), places[0, at]
        upper, lower = np.float32(source[start]), np.float32(source[start + down])
        upper += across * (np.float32(source[start + one]) - upper)
        lower += across * (np.float32(source[start + down + one]) - lower)
        pixels[at, lane] = upper + places[1, at] * (lower - upper)


@kernel(f"void({_PYRAMID}, f4[:, ::1], f8, f4[:, :, ::1])")
def sample_patches(gray: U8, flat: F32, table: I64, poses: F32, object_px: float, pixels: F32) -> None:
    """Cut a square for each pose (x, y, size, angle), with the object `object_px` across, into one lane.

    The patch's x axis points along the angle. A negative size mirrors the patch left to right.
    """
    side, columns, lanes = pixels.shape
    if side != columns or len(poses) > lanes or poses.shape[1] < 4 or min(gray.shape[0], gray.shape[1]) < 2:
        raise ValueError("the poses do not fit the patches")
    grid, places = np.empty((2, side * side), np.float32), np.empty((2, side * side), np.float32)
    starts, out = np.empty(side * side, np.uint32), pixels.reshape(side * side, lanes)
    for row in range(side):
        for column in range(side):
            grid[0, row * side + column], grid[1, row * side + column] = (
                column - side / 2 + 0.5,
                row - side / 2 + 0.5,
            )
    for lane in range(len(poses)):
        step_px, angle = poses[lane, 2] / object_px, poses[lane, 3]
        level = _level_for(abs(step_px), table)
        shrink, hand = 0.5**level, np.float32(1 if step_px > 0 else -1)
        x, y = (
            np.float32((poses[lane, 0] + 0.5) * shrink - 0.5),
            np.float32((poses[lane, 1] + 0.5) * shrink - 0.5),
        )
        cos, sin = (
            np.float32(abs(step_px) * shrink * math.cos(angle)),
            np.float32(abs(step_px) * shrink * math.sin(angle)),
        )
        for at in range(starts.size):
            across, down = hand * grid[0, at], grid[1, at]
            places[0, at], places[1, at] = x + cos * across - sin * down, y + sin * across + cos * down
        if level == 0:
            _patch(gray, places, starts, out, lane)
        else:
            _patch(_coarse(flat, table, level), places, starts, out, lane)
