"""How well a patch agrees with the pad drawn over it, edge by edge, in cells of 4 by 4 samples."""

import math

import numpy as np

from lobula_kernels.arrays import F32
from lobula_kernels.jit import helper, kernel
from lobula_kernels.pad.align import DRAWN, MASK, PATCH, WORK_ROWS, U, V

f32 = np.float32

CELL = 4
# Sums over a cell, of the patch's gradient p and the drawing's d: p.p, p.d, d.d and |d|, then p.d and d.d of
# their components along the circles about the pad's centre, which only edges that are no circles have.
_PP, _PD, _DD, _EDGE, _SPOKE_PD, _SPOKE_DD, _COUNT = range(7)
_SUMS = 7


@helper
def _sum_cells(patch: F32, drawn: F32, mask: F32, us: F32, vs: F32, cells: F32) -> None:
    cells[:] = 0
    for row in range(1, patch.shape[0] - 1):
        for col in range(1, patch.shape[1] - 1):
            if not mask[row, col]:
                continue
            y, x = np.uint32(row), np.uint32(col)
            north, south = np.uint32(row - 1), np.uint32(row + 1)
            west, east = np.uint32(col - 1), np.uint32(col + 1)
            px, py = patch[y, east] - patch[y, west], patch[south, x] - patch[north, x]
            dx, dy = drawn[y, east] - drawn[y, west], drawn[south, x] - drawn[north, x]
            u, v = us[y, x], vs[y, x]
            out_x = u * (us[y, east] - u) + v * (vs[y, east] - v)
            out_y = u * (us[south, x] - u) + v * (vs[south, x] - v)
            spoke_p, spoke_d = px * out_y - py * out_x, dx * out_y - dy * out_x
            scaled = spoke_d / (out_x * out_x + out_y * out_y + f32(1e-20))
            sums = cells[np.uint32(row // CELL * (patch.shape[1] // CELL) + col // CELL)]
            sums[_PP] += px * px + py * py
            sums[_PD] += px * dx + py * dy
            sums[_DD] += dx * dx + dy * dy
            sums[_EDGE] += math.sqrt(dx * dx + dy * dy)
            sums[_SPOKE_PD] += spoke_p * scaled
            sums[_SPOKE_DD] += spoke_d * scaled
            sums[_COUNT] += f32(1)


@helper
def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)


@helper
def _cosine(sums: F32) -> float:
    return float(sums[_PD] / math.sqrt(sums[_PP] * sums[_DD] + 1e-6))


@kernel("UniTuple(f8, 5)(f4[::1], i8, i8)")
def judge(buffer: F32, width: int, height: int) -> tuple[float, float, float, float, float]:
    """The length of the drawing's edges, then the shares that are matched, exact, matched spokes and clutter.

    `buffer` starts with the work rows that a fit left.
    """
    if width % CELL or height % CELL or min(width, height) <= 0:
        raise ValueError("the patch must be whole cells")
    rows = buffer[: WORK_ROWS * width * height].reshape(WORK_ROWS, height, width)
    cells = np.empty((width * height // CELL**2, _SUMS), np.float32)
    _sum_cells(rows[PATCH], rows[DRAWN], rows[MASK], rows[U], rows[V], cells)
    edges = agreed = contrast = exact = 1e-6
    for sums in cells:
        weight = sums[_EDGE] * _ramp(_cosine(sums), 0.75, 0.9)
        edges, agreed = edges + sums[_EDGE], agreed + weight
        exact += sums[_EDGE] * _ramp(_cosine(sums), 0.9, 0.98)
        contrast += weight * sums[_PD] / (sums[_DD] + 1e-6)
    contrast /= agreed
    matched = spokes = spokes_matched = clutter = area = 1e-6
    for sums in cells:
        gain = sums[_PD] / (sums[_DD] + 1e-6)
        weight = _ramp(_cosine(sums), 0.75, 0.9) * _ramp(gain / contrast, 0.15, 0.3)
        matched += weight * sums[_EDGE]
        spokes += sums[_SPOKE_DD]
        spoke_gain = sums[_SPOKE_PD] / (sums[_SPOKE_DD] + 1e-6)
        spokes_matched += weight * sums[_SPOKE_DD] * _ramp(spoke_gain / max(gain, 1e-6), 0.45, 0.75)
        unexplained = (sums[_PP] - max(gain, 0) * sums[_PD]) / contrast**2 / (sums[_COUNT] + 1e-6)
        clutter += sums[_COUNT] * _ramp(unexplained, 0.01, 0.08)
        area += sums[_COUNT]
    return edges / 2, matched / edges, exact / edges, spokes_matched / spokes, clutter / area
