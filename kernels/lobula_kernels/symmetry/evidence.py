"""Measures of the symmetry in a polar look, which do not change with turning."""

import math

import numpy as np

from lobula_kernels.arrays import F32
from lobula_kernels.jit import helper, leaf
from lobula_kernels.symmetry.look import (
    ANGLES,
    FINE,
    GREY,
    INSIDE,
    MAX_ORDER,
    OUTWARD,
    RIM,
    RINGS,
    SOFTNESS,
    TURNING,
)

_BANDS = (RINGS - 2) // 2
_PER_BAND = 14
_SECTORS = 8
_PROFILES = 8
_RANKS = (0, 2, 5, 7)
_WHOLE = 7
FEATURES = _BANDS * _PER_BAND + _PROFILES * len(_RANKS) + _WHOLE

_TURN = np.arange(2 * ANGLES) * (2 * np.pi / ANGLES)
_COS, _SIN = np.cos(_TURN).astype(np.float32), np.sin(_TURN).astype(np.float32)
_COS2, _SIN2 = np.cos(2 * _TURN).astype(np.float32), np.sin(2 * _TURN).astype(np.float32)
_ZERO, _TWO = np.float32(0), np.float32(2)


@leaf
def _directions(outward: F32, turning: F32) -> tuple[float, float, float, float]:
    """Means of: edge energy; circles less spokes; spirals; and lines that run straight across."""
    energy = roundness = twist = cos2 = sin2 = _ZERO
    for j in range(outward.size):
        real, imag = outward[j] ** 2 - turning[j] ** 2, _TWO * outward[j] * turning[j]
        energy += outward[j] ** 2 + turning[j] ** 2
        roundness += real
        twist += imag
        cos2 += real * _COS2[j] - imag * _SIN2[j]
        sin2 += real * _SIN2[j] + imag * _COS2[j]
    share = 1 / outward.size
    return (
        float(energy) * share,
        float(roundness) * share,
        abs(float(twist)) * share,
        math.sqrt(cos2**2 + sin2**2) * share,
    )


@leaf
def _tones(grey: F32, outward: F32, turning: F32) -> tuple[float, float, float, float]:
    """The grey level's mean and deviation; the mean outward gradient; and the mean gradient across."""
    total = squares = rise = across = down = _ZERO
    for j in range(grey.size):
        total += grey[j] - grey[0]
        squares += (grey[j] - grey[0]) ** 2
        rise += outward[j]
        across += outward[j] * _COS[j] - turning[j] * _SIN[j]
        down += outward[j] * _SIN[j] + turning[j] * _COS[j]
    share = 1 / grey.size
    deviation = math.sqrt(max(float(squares * share - (total * share) ** 2), 0.0))
    return grey[0] + total * share, deviation, float(rise) * share, math.sqrt(across**2 + down**2) * share


@leaf
def _band_twice_round(look: F32, ring: int, out: F32) -> None:
    """Both gradients of two rings, less the rings' means, with the angle as the slow axis and twice over."""
    first = second = _ZERO
    for j in range(look.shape[2]):
        first += look[OUTWARD, ring, j]
        second += look[OUTWARD, ring + 1, j]
    first, second = first * np.float32(1 / ANGLES), second * np.float32(1 / ANGLES)
    again = out[4 * ANGLES :]
    for j in range(look.shape[2]):
        out[4 * j], out[4 * j + 1] = look[OUTWARD, ring, j] - first, look[OUTWARD, ring + 1, j] - second
        out[4 * j + 2], out[4 * j + 3] = look[TURNING, ring, j], look[TURNING, ring + 1, j]
    for k in range(again.size):
        again[k] = out[k]


@leaf
def dot(first: F32, second: F32) -> float:
    total = _ZERO
    for k in range(first.size):
        total += first[k] * second[k]
    return float(total)


@helper
def _self_correlation(look: F32, bands: F32, profile: F32, whole: F32) -> None:
    """Each band's match with itself after the likeliest turn, after half a turn, and after any turn."""
    rounds = np.empty((_BANDS, 8 * look.shape[2]), np.float32)
    matches = np.empty((_BANDS, MAX_ORDER + 1))
    for band in range(_BANDS):
        _band_twice_round(look, 2 * band + 1, rounds[band])
        once = rounds[band, : rounds.shape[1] // 2]
        matches[band, 0] = dot(once, once) + 0.06 * ANGLES
        for order in range(2, MAX_ORDER + 1):
            matches[band, order] = dot(once, rounds[band, 4 * round(ANGLES / order) :])
    inside = matches[: RIM // 2].sum(axis=0)
    best = 3 + np.argmax(inside[3:])
    whole[0], whole[1] = inside[best] / inside[0], inside[2] / inside[0]
    for band in range(_BANDS):
        bands[band, 11] = matches[band, best] / matches[band, 0]
        bands[band, 12] = matches[band, 2] / matches[band, 0]
        bands[band, 13] = matches[band, 3:].sum() / matches[band, 0] / (MAX_ORDER - 2)
    shift, span = 4 * round(ANGLES / (2 if inside[2] > inside[best] else best)), 4 * ANGLES // _SECTORS
    products = np.zeros(rounds.shape[1] // 2, np.float32)
    for band in range(RIM // 2):
        turned = rounds[band, shift:]
        for k in range(products.size):
            products[k] += rounds[band, k] * turned[k]
    for sector in range(_SECTORS):
        profile[sector] = products[sector * span : (sector + 1) * span].sum() * _SECTORS / inside[0]


@helper
def _rays(look: F32, contrast: float) -> F32:
    """Seven measures along each ray from the centre."""
    rays = np.zeros((_PROFILES - 1, look.shape[2]), np.float32)
    for ring in range(2, RIM - 1):
        for j in range(rays.shape[1]):
            lean = look[OUTWARD, ring, j] ** 2 - look[TURNING, ring, j] ** 2
            rays[0, j] += lean * np.float32(1 / (RIM - 3))
            rays[1, j] = lean if lean > rays[1, j] else rays[1, j]
    for ring in range(3, RIM, 2):
        for j in range(rays.shape[1]):
            rays[2, j] += (look[FINE, ring, j] ** 2 - look[FINE, ring + 1, j] ** 2) * np.float32(0.2)
    for ring in range(RIM - 4, RINGS - 1):
        for j in range(rays.shape[1]):
            rise = look[OUTWARD, ring, j]
            lean = rise * rise - look[TURNING, ring, j] ** 2
            rays[3, j] = lean if lean > rays[3, j] else rays[3, j]
            rays[4, j] = rise if rise > rays[4, j] else rays[4, j]
            rays[5, j] = rise if rise < rays[5, j] else rays[5, j]
    gain, grey = np.float32(1 / (3 * contrast)), look[GREY]
    for j in range(rays.shape[1]):
        rays[6, j] = (grey[6, j] + grey[8, j] + grey[10, j] - grey[15, j] - grey[16, j] - grey[17, j]) * gain
    return rays


@leaf
def _ranked(sectors: F32, out: F32) -> None:
    """The worst sectors tell a thing that goes all the way round from a bend in something else."""
    for i in range(_SECTORS):
        rank = 0
        for j in range(_SECTORS):
            rank += (sectors[j] < sectors[i]) | ((sectors[j] == sectors[i]) & (j < i))
        for place in range(len(_RANKS)):
            if rank == _RANKS[place]:
                out[place] = sectors[i]


@leaf
def _band_measures(look: F32, bands: F32) -> float:
    """Fill the first eleven measures of each band, and return the look's contrast in grey levels."""
    for band in range(_BANDS):
        ring, out = 2 * band + 1, bands[band]
        outward, turning = (
            look[OUTWARD, ring : ring + 2].reshape(-1),
            look[TURNING, ring : ring + 2].reshape(-1),
        )
        out[0], out[1], out[2], out[3] = _tones(look[GREY, ring : ring + 2].reshape(-1), outward, turning)
        out[4], out[5], out[6], out[7] = _directions(outward, turning)
        out[8], out[9], _, out[10] = _directions(look[FINE, ring], look[FINE, ring + 1])
    mean, variance = bands[:, 0].mean(), 0.0
    for band in range(_BANDS):
        variance += ((bands[band, 0] - mean) ** 2 + bands[band, 1] ** 2) / _BANDS
    contrast = math.sqrt(variance + 9)
    for band in range(_BANDS):
        bands[band, 0], bands[band, 1] = (bands[band, 0] - mean) / contrast, bands[band, 1] / contrast
        # Roots tell faint marks from none, even beside a strong edge.
        for measure in (1, 4, 8):
            bands[band, measure] = math.sqrt(bands[band, measure])
    return contrast


@helper
def measure(look: F32, pose: F32, frame_px: float, out: F32) -> None:
    """Fill `FEATURES` values. `frame_px` is the side of a square with the picture's area."""
    bands = out[: _BANDS * _PER_BAND].reshape(_BANDS, _PER_BAND)
    ranks, whole = out[bands.size : -_WHOLE].reshape(_PROFILES, len(_RANKS)), out[-_WHOLE:]
    contrast = _band_measures(look, bands)
    sectors, span = np.empty(_SECTORS, np.float32), ANGLES // _SECTORS
    _self_correlation(look, bands, sectors, whole)
    _ranked(sectors, ranks[-1])
    rays = _rays(look, contrast)
    for profile in range(len(rays)):
        for sector in range(_SECTORS):
            total = _ZERO
            for j in range(span):
                total += rays[profile, sector * span + j]
            sectors[sector] = total / span
        _ranked(sectors, ranks[profile])
    area = pose[2] * pose[5] - pose[3] * pose[4]
    whole[2] = math.log(min(contrast, 40.0) / 20)
    whole[3] = look[OUTWARD, 0, SOFTNESS] / contrast
    whole[4] = look[OUTWARD, 0, INSIDE]
    whole[5] = math.sqrt(((pose[2] - pose[5]) ** 2 + (pose[3] + pose[4]) ** 2) / area)
    # A picture has many more places for a small thing, so small things look symmetric by chance more often.
    whole[6] = math.log(min(max(math.sqrt(area) / frame_px, 0.03), 0.4))
