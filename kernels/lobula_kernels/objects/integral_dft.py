"""The Integral DFT (Mathew, 2014): the spectrum of any rectangle's gradient orientations from four look-ups.

Order k of a region's spectrum is the sum over its pixels of |g| exp(-i k theta), for gradient g at angle theta.
It is stored as channels: order 0, which is real, then the real and imaginary parts of each higher order.

The last axis of every array holds "lanes", which do not interact and so fill vectors of any width: the cell
columns of a tile, or separate patches.
"""

import math

import numpy as np

from lobula_kernels.jit import F32, F64, I64, helper, kernel

MAX_LANES = 272
ORDERS_PER_PASS = 4
THESIS_FAR_TAP = 1 / 2.6
"""The thesis differentiates with (-1, -2.6, 0, 2.6, 1)."""

# Scratch rows lie a constant distance apart in one array, which lets the compiler prove that they do not
# overlap. With a separate array for each, it gives up on vectorising.
_WEIGHT, _COS, _SIN, _RE, _IM, _SUMS = (row * MAX_LANES for row in range(6))
_TINY = np.float32(1e-12)


@helper
def _differentiate(pixels: F32, y: int, x: int, reach: int, lanes: int, work: F32) -> None:
    """Each gradient's length, and its direction conjugated."""
    far = np.float32(THESIS_FAR_TAP if reach == 2 else 0)
    for lane in range(lanes):
        right = pixels[y, x + 1, lane] - pixels[y, x - 1, lane]
        up = pixels[y - 1, x, lane] - pixels[y + 1, x, lane]
        if reach == 2:
            right += far * (pixels[y, x + 2, lane] - pixels[y, x - 2, lane])
            up += far * (pixels[y - 2, x, lane] - pixels[y + 2, x, lane])
        length = np.sqrt(right * right + up * up)
        inverse = np.float32(1) / (length + _TINY)
        work[_WEIGHT + lane] = length
        work[_COS + lane], work[_SIN + lane] = right * inverse, up * inverse


@helper
def _vote(work: F32, passes: int, lanes: int) -> None:
    """Add weight * direction**k to the sums. Powers replace the thesis's table, which would need gathers."""
    for lane in range(lanes):
        re, cos, sin = work[_WEIGHT + lane], work[_COS + lane], work[_SIN + lane]
        work[_SUMS + lane] += re
        re, im = re * cos, re * sin
        for order in range(ORDERS_PER_PASS):
            work[_SUMS + (2 * order + 1) * MAX_LANES + lane] += re
            work[_SUMS + (2 * order + 2) * MAX_LANES + lane] += im
            re, im = re * cos - im * sin, re * sin + im * cos
        if passes > 1:
            work[_RE + lane], work[_IM + lane] = re, im
    for order in range(ORDERS_PER_PASS, ORDERS_PER_PASS * passes):
        sums = work[_SUMS + (2 * order + 1) * MAX_LANES :]
        for lane in range(lanes):
            re, im, cos, sin = work[_RE + lane], work[_IM + lane], work[_COS + lane], work[_SIN + lane]
            sums[lane] += re
            sums[MAX_LANES + lane] += im
            work[_RE + lane], work[_IM + lane] = re * cos - im * sin, re * sin + im * cos


@helper
def _split_votes(work: F32, centres: F32, lanes: int, upper: F32) -> None:
    """Share each vote between the two nearest bins: the lower stays in `work`, the other goes to `upper`."""
    bins = len(centres)
    for lane in range(lanes):
        place = math.atan2(-work[_SIN + lane], work[_COS + lane]) * bins / (2 * math.pi) + bins
        low, weight = int(place), work[_WEIGHT + lane]
        share = weight * (place - low)
        work[_WEIGHT + lane], upper[_WEIGHT + lane] = weight - share, share
        below, above = low % bins, (low + 1) % bins
        work[_COS + lane], work[_SIN + lane] = centres[below, 0], centres[below, 1]
        upper[_COS + lane], upper[_SIN + lane] = centres[above, 0], centres[above, 1]


def bin_centres(bins: int) -> F32:
    """The `centres` of `cell_spectra` for a histogram with this many bins, the first on the +x axis."""
    return np.exp(-2j * np.pi * np.arange(bins) / max(bins, 1)).astype(np.complex64)[:, None].view(np.float32)


@kernel("void(f4[:, :, ::1], i8, i8, f4[:, ::1], f4[:, :, :, ::1])")
def cell_spectra(pixels: F32, cell_px: int, reach: int, centres: F32, cells: F32) -> None:
    """Fill `cells` (row, column, channel, lane) from `pixels` (y, x, lane), which has a rim of `reach`.

    A reach of 1 takes central differences and 2 the thesis's five taps. With `centres`, the result is the DFT
    of a histogram voted into linearly; with none, angles are not rounded at all.
    """
    rows, columns, channels, lanes = cells.shape
    passes = (channels - 1) // (2 * ORDERS_PER_PASS)
    if pixels.shape != (rows * cell_px + 2 * reach, columns * cell_px + 2 * reach, lanes):
        raise ValueError("the pixels do not fit the cells")
    if lanes > MAX_LANES or passes < 1 or channels != 2 * ORDERS_PER_PASS * passes + 1 or not 0 < reach < 3:
        raise ValueError("unsupported lanes, channels or reach")
    work = np.empty(_SUMS + channels * MAX_LANES, np.float32)
    upper = np.empty(_RE, np.float32)
    for at in range(_SUMS, work.size):
        work[at] = 0
    for row in range(rows):
        for column in range(columns):
            for y in range(row * cell_px + reach, (row + 1) * cell_px + reach):
                for x in range(column * cell_px + reach, (column + 1) * cell_px + reach):
                    _differentiate(pixels, y, x, reach, lanes, work)
                    if len(centres):
                        _split_votes(work, centres, lanes, upper)
                        _vote(work, passes, lanes)
                        for at in range(_RE):
                            work[at] = upper[at]
                    _vote(work, passes, lanes)
            for channel in range(channels):
                sums = work[_SUMS + channel * MAX_LANES :]
                for lane in range(lanes):
                    cells[row, column, channel, lane], sums[lane] = sums[lane], 0


@kernel("void(f4[:, :, ::1], f8[:, :, ::1])")
def integrate(cells: F32, table: F64) -> None:
    """Sum `cells` (row, channel, column) up to each corner along the bottom of each row.

    Sums are float64: in float32, a small region far into a large picture would be lost in the rounding of its
    four corners.
    """
    rows, channels, columns = cells.shape
    if table.shape != (rows, channels, columns + 1):
        raise ValueError("the table does not fit the cells")
    for row in range(rows):
        for channel in range(channels):
            out, above, total = table[row, channel], table[row - 1, channel], 0.0
            out[0] = 0.0
            for column in range(columns):
                total += cells[row, channel, column]
                out[column + 1] = above[column + 1] + total if row else total


@kernel("void(f8[:, :, ::1], i8[:, ::1], f4[::1], f4[:, :, ::1])")
def slide_region(table: F64, boxes: I64, weights: F32, spectra: F32) -> None:
    """Fill `spectra` (row, channel, column) with the spectrum of one region at every shift by whole cells.

    The region is a weighted sum of `boxes`, each (left, top, right, bottom) in cell corners at no shift.
    """
    rows, channels, columns = spectra.shape
    for box in range(len(boxes)):
        left, top, right, bottom = boxes[box, 0], boxes[box, 1], boxes[box, 2], boxes[box, 3]
        across = 0 <= left <= right <= table.shape[2] - columns
        if not (across and 0 <= top <= bottom <= len(table) - rows and channels == table.shape[1]):
            raise ValueError("the region leaves the table")
        weight = weights[box]
        for row in range(rows):
            for channel in range(channels):
                upper, lower, out = (
                    table[row + top, channel],
                    table[row + bottom, channel],
                    spectra[row, channel],
                )
                for column in range(columns):
                    start, end = np.uint64(left + column), np.uint64(right + column)
                    total = weight * np.float32(lower[end] - lower[start] - upper[end] + upper[start])
                    out[column] = out[column] + total if box else total
