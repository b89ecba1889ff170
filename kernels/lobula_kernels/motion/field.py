"""One frame's work for the energy method: from seven frames to a field of vectors and each class's score."""

from typing import Any

import numpy as np
from numba import from_dtype, types

from lobula_kernels.arrays import F32, Array
from lobula_kernels.jit import inline, kernel
from lobula_kernels.lanes import WIDTH, load, spread, store, total
from lobula_kernels.motion.cells import FLICKER, SCENES, STATIC, commonest, rate_levels, scene_of, vector_of
from lobula_kernels.motion.energy import (
    CHANNELS,
    ORDERS,
    SCRATCH_ROWS,
    SPARE,
    WINDOW,
    filter_row,
    put_energies,
)

LEVELS, ROWS, COLUMNS, SLICES = 3, 6, 8, 4
CELLS = ROWS * COLUMNS
FIELD = np.dtype(
    [
        # Set by the caller.
        ("levels", "i8", (LEVELS, 4)),  # Start in a frame, height, width, and the step from row to row.
        ("clear", "u1", (CELLS,)),  # The cells that count.
        ("normalise", "?"),
        ("min_dispersion", "f8"),
        # Set by `advance`.
        ("weights", "f4", (WINDOW, ORDERS)),
        ("cells", "f4", (LEVELS, CELLS, CHANNELS)),  # Each channel's mean.
        ("ratings", "f4", (LEVELS,)),
        ("votes", "i8", (len(SCENES),)),
        ("vectors", "f4", (CELLS, 2)),
        ("volume", "f4", (2, SLICES, CELLS)),  # x and y, then time from old to new.
        ("at_rest", "f8", (SLICES,)),  # The share of the cells.
    ],
    align=True,
)
Field = Any
FILTER_SHAPE = (2 * SLICES + 1, CELLS)
"""A class's volume, then its length in each cell, summed over time."""

# The temporal filters' answer to brightness that swings by about 4% at a third of the frame rate.
_FLICKER = 0.012
_FIRST_LANES = np.repeat(np.array([1, 0], np.float32), WIDTH)


@inline
def _sum(values: F32, first: int, end: int) -> float:
    """May read up to a vector past `end`."""
    sums = spread(0)
    while first < end - WIDTH:
        sums, first = sums + load(values, first), first + WIDTH
    return total(sums + load(values, first) * load(_FIRST_LANES, WIDTH - (end - first)))


@inline
def _weigh(frames: tuple[F32, ...], field: Field, taps: F32) -> float:
    """Level the `taps` for changes of exposure. Gives the relative flicker, which this takes out."""
    start, count = field.levels[-1, 0], field.levels[-1, 1] * field.levels[-1, 2] // WIDTH * WIDTH
    usual = second = third = 0.0
    for age in range(WINDOW):
        mean = _sum(frames[age], start, start + count) / count + 1
        usual += mean * taps[age, 0]
        second, third = second + mean * taps[age, 2], third + mean * taps[age, 3]
        for order in range(ORDERS):
            field.weights[age, order] = taps[age, order] / mean
    for age in range(WINDOW):
        for order in range(ORDERS):
            field.weights[age, order] *= usual
    return float(np.sqrt(second * second + third * third) / usual)


@inline
def _pool(frames: tuple[F32, ...], field: Field, level: int, turn: int, scratch: F32, sums: F32) -> None:
    """Average one level's energies over each cell. Which rows stand for a cell moves on with `turn`."""
    start, height, width, step = field.levels[level]
    ready, row, line = 0, turn % step, sums.shape[1]
    for band in range(ROWS):
        for channel in range(CHANNELS):
            for col in range(0, width + WIDTH, WIDTH):
                store(sums, channel * line + col, spread(0))
        rows = 0
        while row * ROWS < (band + 1) * height:
            ready = filter_row(frames, (start, height, width), field.weights, row, ready, scratch)
            put_energies(scratch, width, field.normalise, True, sums)
            row, rows = row + step, rows + 1
        for cell in range(COLUMNS):
            first, end = cell * width // COLUMNS, (cell + 1) * width // COLUMNS
            share = np.float32(1 / max(rows * (end - first), 1))
            for channel in range(CHANNELS):
                mean = share * _sum(sums, channel * line + first, channel * line + end)
                field.cells[level, band * COLUMNS + cell, channel] = mean


@inline
def _describe(field: Field, quiet: float) -> float:
    """Give each cell its vector and count the scene types. Gives the share of cells at rest."""
    level, count = rate_levels(field.cells, field.clear, field.ratings), 0
    for scene in range(field.votes.size):
        field.votes[scene] = 0
    for cell in range(CELLS):
        if field.clear[cell]:
            vector = vector_of(field.cells, level, cell, field.ratings, field.min_dispersion, field.normalise)
            field.vectors[cell, 0], field.vectors[cell, 1] = vector.real, vector.imag
            field.votes[scene_of(field.cells, level, cell, quiet)] += 1
            count += 1
    return float(field.votes[STATIC] / count)


@inline
def _push(field: Field, at_rest: float, afresh: bool) -> float:
    """Make the vectors the newest slice, or if `afresh` all of them. Gives the mean share at rest."""
    mean = 0.0
    for time in range(SLICES):
        new = afresh or time == SLICES - 1
        field.at_rest[time] = at_rest if new else field.at_rest[time + 1]
        mean += field.at_rest[time] / SLICES
        for axis in range(2):
            for cell in range(CELLS):
                field.volume[axis, time, cell] = (
                    field.vectors[cell, axis] if new else field.volume[axis, time + 1, cell]
                )
    return mean


@inline
def _score(volume: F32, filters: F32, index: int) -> float:
    """Correlate a volume with one class's pair of filters, from 0 to 1.

    A cell's part in the correlation is raised to the fourth power before the sum, so that a mover loses its
    cells' votes but cannot bend the direction.
    """
    votes, weights = np.float32(0), np.float32(1e-9)
    for cell in range(CELLS):
        product, length = np.float32(0), filters[index, 2 * SLICES, cell]
        for time in range(SLICES):
            product += volume[0, time, cell] * filters[index, time, cell]
            product += volume[1, time, cell] * filters[index, SLICES + time, cell]
        match = max(product, np.float32(0)) / (length + np.float32(1e-9))
        votes, weights = votes + length * (match * match) * (match * match), weights + length
    return float(votes / weights)


_ROWS = types.float32[:, ::1]


@kernel(
    types.Tuple((types.int64, types.float64))(
        types.UniTuple(types.float32[::1], WINDOW),
        _ROWS,
        types.float64,
        types.int64,
        from_dtype(FIELD)[::1],
        _ROWS,
        types.float32[:, :, ::1],
        types.float32[::1],
    )
)
def advance(
    frames: tuple[F32, ...],
    taps: F32,
    quiet: float,
    turn: int,
    fields: Array,
    scratch: F32,
    filters: F32,
    scores: F32,
) -> tuple[int, float]:
    """Add a slice to the one field in `fields` and fill `scores`. Gives the scene type and the share at rest.

    `taps` are the temporal filters for each of the `frames`, and `turn` counts the slices since a fresh start.
    A cell is static under an opponent share of `quiet`. `scratch` has a row more for each channel.
    """
    field = fields[0]
    fits = taps.shape == (WINDOW, ORDERS) and scratch.shape[0] == SCRATCH_ROWS + CHANNELS
    for level in range(LEVELS):
        start, height, width, step = field.levels[level]
        fits &= start >= 0 and step > 0 and 0 < width <= scratch.shape[1] - 2 * SPARE
        for frame in frames:
            fits &= frame.size == frames[0].size >= max(start + height * width, SPARE)
    if not fits or filters.shape != (scores.size, *FILTER_SHAPE):
        raise ValueError("the buffers do not fit the frames")
    flicker = _weigh(frames, field, taps)
    for level in range(LEVELS):
        _pool(frames, field, level, turn, scratch, scratch[SCRATCH_ROWS:])
    at_rest = _push(field, _describe(field, quiet), turn == 0)
    for index in range(scores.size):
        scores[index] = _score(field.volume, filters, index)
    return FLICKER if flicker > _FLICKER else commonest(field.votes), at_rest
