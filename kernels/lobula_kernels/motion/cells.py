"""From the energies of a cell to its motion vector and one of Wildes and Bergen's scene types."""

import numpy as np

from lobula_kernels.arrays import F32, Array
from lobula_kernels.jit import inline
from lobula_kernels.motion.energy import ENERGIES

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
# Noise that is fixed in the sensor shows rest, but at most this share of its energy is left on the top level.
_NOISE_LEFT = 0.3
_ROOT_HALF = 0.5**0.5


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
def rate_levels(cells: F32, clear: Array, ratings: F32) -> int:
    """How much direction each level shows over most of the view. Finer ones smear a mover less."""
    best = 0
    for level in range(cells.shape[0]):
        roots = count = 0.0
        for cell in range(clear.size):
            if clear[cell]:
                roots, count = roots + np.sqrt(_length(_shares(cells, level, cell)[0])), count + 1
        ratings[level] = (roots / count) ** 4 * 0.5**level + 1e-12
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
def vector_of(cells: F32, level: int, cell: int, ratings: F32, min_dispersion: float, unit: bool) -> complex:
    """Of about `unit` length, or else of the published one, which is the temporal energy."""
    opponent, _, rest, flicker = _shares(cells, level, cell)
    length = _length(opponent) + 1e-12
    if length < min_dispersion * (1 - rest - flicker):
        return 0j
    return _direction(cells, cell, ratings) if unit else opponent * (cells[level, cell, 0] / length)


@inline
def scene_of(cells: F32, level: int, cell: int, quiet: float) -> int:
    """A cell is static under an opponent share of `quiet`."""
    summed, top = cells[0, cell, ENERGIES], cells.shape[0] - 1
    fades = cells[top, cell, ENERGIES] < _NOISE_LEFT * summed
    if summed < _BLANK or (summed < _FAINT and (fades or _shares(cells, top, cell)[2] < 1.5 * _REST_OF_NOISE)):
        return UNSTRUCTURED
    opponent, _, rest, flicker = _shares(cells, level, cell)
    # Noise on bland ground takes from rest as motion does, but less so one level up.
    calm = rest > 0.6 or _shares(cells, min(level + 1, top), cell)[2] > 0.67
    if calm and _length(opponent) * 2**level < quiet:
        return STATIC
    if calm or _length(opponent) > 0.55 * _OPPONENT_OF_TRAVEL * np.sqrt(_REST_OF_STILL - rest):
        return COHERENT
    if flicker > 0.3 * (1 - rest - flicker):
        return FLICKER
    return SCINTILLATION if rest < 1.1 * _REST_OF_NOISE else INCOHERENT


@inline
def commonest(votes: Array) -> int:
    """The scene type of most cells. Rest and travel vote together, as do the two kinds of disorder."""
    for one, other in ((STATIC, COHERENT), (INCOHERENT, SCINTILLATION)):
        lesser, greater = (one, other) if votes[one] < votes[other] else (other, one)
        votes[greater], votes[lesser] = votes[greater] + votes[lesser], 0
    best = 0
    for scene in range(votes.size):
        if votes[scene] > votes[best]:
            best = scene
    return best
