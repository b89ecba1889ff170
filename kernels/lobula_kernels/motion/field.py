"""From summed energies to a small field of motion vectors and Wildes and Bergen's scene types."""

import numpy as np

from lobula_kernels.arrays import F32, I64
from lobula_kernels.jit import inline, kernel
from lobula_kernels.lanes import WIDTH, load, spread, store
from lobula_kernels.motion.energy import CHANNELS, ENERGIES, ORDERS

SCENES = ("static", "coherent", "incoherent", "flicker", "scintillation", "unstructured")
STATIC, COHERENT, INCOHERENT, FLICKER, SCINTILLATION, UNSTRUCTURED = range(len(SCENES))
OPPONENT_PER_PX = 0.58
"""The opponent energy's share of all energy, for slow motion of one pixel a frame."""

# Shares of all energy that lie in the four filters for rest: of any still picture, and of white noise.
_REST_OF_STILL, _REST_OF_NOISE = 0.72, 4 / 13
# The opponent share of a moving texture is about this times the root of what rest has lost.
_OPPONENT_OF_TRAVEL = 0.55
# For stripes, the rest energies' second harmonic over their sum, with a margin that keeps the inverse finite.
_STRIPES, _RIDGE = 0.66, 1.03
# Opponent share at which a cell's vector has half its full length.
_KNEE = 0.02
# Grey levels squared a pixel. Sensor noise lies between the two, and shows no more rest on a coarser level.
_BLANK, _FAINT = 0.005, 0.3
_ROOT_HALF = 0.5**0.5


@kernel("f8(f4[:, ::1], i8, i8, i8, f4[:, ::1], f4[:, ::1])")
def weigh(frames: F32, start: int, count: int, newest: int, taps: F32, weights: F32) -> float:
    """Give each slot of a ring its temporal `taps` (newest first), levelled for changes of exposure.

    Brightness is the mean of `count` values from `start`. Gives its relative flicker, which this takes out.
    """
    slots = frames.shape[0]
    if not weights.shape == taps.shape == (slots, ORDERS) or not 0 <= start <= frames.shape[1] - count:
        raise ValueError("the buffers do not fit the frames")
    usual = second = third = 0.0
    for age in range(slots):
        slot = (newest - age) % slots
        mean = frames[slot, start : start + count].sum() / count + 1
        usual, second, third = (
            usual + mean * taps[age, 0],
            second + mean * taps[age, 2],
            third + mean * taps[age, 3],
        )
        for order in range(ORDERS):
            weights[slot, order] = taps[age, order] / mean
    for slot in range(slots):
        for order in range(ORDERS):
            weights[slot, order] *= usual
    return float(np.hypot(second, third) / usual)


@kernel("void(f4[:, :, ::1], i8, f4[:, :, ::1])")
def pool(bands: F32, width: int, cells: F32) -> None:
    """Sum the first `width` columns of (rows, channels, columns) into `cells` of (rows, cells, channels)."""
    rows, across, channels = cells.shape
    if bands.shape[:2] != (rows, channels) or width > bands.shape[2]:
        raise ValueError("the cells do not fit the bands")
    for row in range(rows):
        for cell in range(across):
            first, last = np.uint64(cell * width // across), np.uint64((cell + 1) * width // across)
            for channel in range(channels):
                summed = np.float32(0)
                for col in range(first, last):
                    summed += bands[row, channel, col]
                cells[row, cell, channel] = summed


@inline
def _shares(cells: F32, level: int, cell: int) -> tuple[complex, complex, float, float]:
    """Of all energy: the opponent vector, rest's second harmonic in direction, rest, and flicker."""
    e = cells[level, cell]
    rest = e[2] + e[5] + e[8] + e[11]
    unit = 1 / (e[0] + e[1] + e[3] + e[4] + e[6] + e[7] + e[9] + e[10] + e[12] + rest + 1e-12)
    falling, rising = (e[6] - e[4]) * _ROOT_HALF, (e[12] - e[10]) * _ROOT_HALF
    opponent = complex((e[3] - e[1] + falling - rising) * unit, (e[9] - e[7] + falling + rising) * unit)
    return opponent, complex((e[2] - e[8]) * unit, (e[5] - e[11]) * unit), rest * unit, e[0] * unit


@inline
def _length(vector: complex) -> float:
    return float(np.sqrt(vector.real * vector.real + vector.imag * vector.imag))


@inline
def _rate_levels(cells: F32, clear: I64, ratings: F32) -> int:
    """How much direction each level shows over most of the view. Finer ones smear a mover less."""
    best = 0
    for level in range(cells.shape[0]):
        roots = 0.0
        for cell in clear:
            roots += np.sqrt(_length(_shares(cells, level, cell)[0]))
        ratings[level] = (roots / clear.size) ** 4 * 0.5**level + 1e-12
        if ratings[level] > ratings[best]:
            best = level
    return best


@inline
def _direction(cells: F32, cell: int, ratings: F32) -> complex:
    """The levels' opponent vectors, averaged and turned from across the grain to the true motion."""
    opponent, grain, rest, weights = 0j, 0j, 1e-20, 0.0
    for level in range(cells.shape[0]):
        level_opponent, level_grain, level_rest, _ = _shares(cells, level, cell)
        weight = ratings[level]
        opponent, grain = opponent + weight * level_opponent, grain + weight * level_grain
        rest, weights = rest + weight * level_rest, weights + weight
    grain *= 1 / (_RIDGE * max(_STRIPES * rest, _length(grain)))
    vector = (opponent - grain * opponent.conjugate()) * (1 / (weights * (1 - _length(grain) ** 2)))
    return vector * (1 / (_length(vector) + _KNEE))


@inline
def _scene(cells: F32, level: int, cell: int, pixels: float, quiet: float) -> int:
    summed = cells[0, cell, ENERGIES] / pixels
    if summed < _BLANK or (
        summed < _FAINT and _shares(cells, cells.shape[0] - 1, cell)[2] < 1.5 * _REST_OF_NOISE
    ):
        return UNSTRUCTURED
    opponent, _, rest, flicker = _shares(cells, level, cell)
    # Noise on bland ground takes from rest as motion does, but less so one level up.
    calm = rest > 0.6 or _shares(cells, min(level + 1, cells.shape[0] - 1), cell)[2] > 0.67
    if calm and _length(opponent) * 2**level < quiet:
        return STATIC
    if calm or _length(opponent) > 0.55 * _OPPONENT_OF_TRAVEL * np.sqrt(_REST_OF_STILL - rest):
        return COHERENT
    if flicker > 0.3 * (1 - rest - flicker):
        return FLICKER
    return SCINTILLATION if rest < 1.1 * _REST_OF_NOISE else INCOHERENT


@kernel("i8(f4[:, :, ::1], i8[::1], f8, f8, f8, b1, f4[::1], f4[:, ::1], i8[::1])")
def describe(
    cells: F32,
    clear: I64,
    pixels: float,
    quiet: float,
    min_dispersion: float,
    unit: bool,
    ratings: F32,
    vectors: F32,
    votes: I64,
) -> int:
    """Fill `vectors` (x and y, cells) and count the cells of each scene type; gives the level relied on.

    `cells` is (levels, cells, channels), the first level's each a sum over `pixels`; only those in `clear`
    count. A cell is static under an opponent share of `quiet`. Vectors have about `unit` length, or else the
    published one, which is the temporal energy.
    """
    levels, count, channels = cells.shape
    if (
        channels != CHANNELS
        or vectors.shape != (2, count)
        or ratings.size != levels
        or votes.size != len(SCENES)
    ):
        raise ValueError("the buffers do not fit the cells")
    for cell in clear:
        if not 0 <= cell < count:
            raise ValueError("no such cell")
    level = _rate_levels(cells, clear, ratings)
    for scene in range(votes.size):
        votes[scene] = 0
    for cell in clear:
        opponent, _, rest, flicker = _shares(cells, level, cell)
        length = _length(opponent) + 1e-12
        if length < min_dispersion * (1 - rest - flicker):
            vector = 0j
        else:
            vector = _direction(cells, cell, ratings) if unit else opponent * (cells[level, cell, 0] / length)
        vectors[0, cell], vectors[1, cell] = vector.real, vector.imag
        votes[_scene(cells, level, cell, pixels, quiet)] += 1
    return level


@kernel("void(f4[:, ::1], f4[:, :, ::1], f4[:, ::1], f4[::1], f4[::1])")
def vote(volume: F32, filters: F32, lengths: F32, products: F32, scores: F32) -> None:
    """Correlate a volume (x and y by time, cells) with each class's pair of filters, from 0 to 1.

    `lengths` is each filter's length in each cell, summed over time. A cell's part in the correlation is raised
    to the fourth power before the sum, so that a mover loses its cells' votes but cannot bend the direction.
    """
    classes, slices, count = filters.shape
    if volume.shape != (slices, count) or lengths.shape != (scores.size, products.size):
        raise ValueError("the filters do not fit the volume")
    if lengths.shape != (classes, count) or count % WIDTH:
        raise ValueError("the lengths do not fit the filters")
    for index in range(classes):
        for cell in range(0, count, WIDTH):
            product = spread(0)
            for at in range(cell, volume.size, count):
                product += load(volume, at) * load(filters, index * volume.size + at)
            store(products, cell, product)
        votes, weights = np.float32(0), np.float32(1e-9)
        for cell in range(count):
            match = max(products[cell], np.float32(0)) / (lengths[index, cell] + np.float32(1e-9))
            votes += lengths[index, cell] * (match * match) * (match * match)
            weights += lengths[index, cell]
        scores[index] = votes / weights
