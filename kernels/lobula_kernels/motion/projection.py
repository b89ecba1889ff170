"""Where a homography of rays takes a place in the picture, through any lens."""

import numpy as np

from lobula_kernels.arrays import C64, F32
from lobula_kernels.jit import inline
from lobula_kernels.motion.patches import f32


@inline
def _project(x: float, y: float, z: float, lens: F32, table: C64) -> tuple[float, float]:
    """The source pixel of a ray. `lens` is fx, fy, cx, cy and the extent of `table`, 0 for a pinhole.

    `table` holds the pixels of a square grid of rays, evenly spaced in stereographic projection.
    """
    if lens[4] == 0:
        depth = max(z, f32(1e-6))
        return lens[2] + lens[0] * x / depth, lens[3] + lens[1] * y / depth
    middle = f32((table.shape[0] - 1) / 2)
    cells = middle / (lens[4] * (np.sqrt(x * x + y * y + z * z) + z))
    across, down = x * cells + middle, y * cells + middle
    if not (0 <= across < 2 * middle and 0 <= down < 2 * middle):
        return f32(-1e6), f32(-1e6)
    col, row = np.uint32(across), np.uint32(down)
    right, low = across - f32(col), down - f32(row)
    upper = table[row, col] + (table[row, col + 1] - table[row, col]) * right
    lower = table[row + 1, col] + (table[row + 1, col + 1] - table[row + 1, col]) * right
    pixel = upper + (lower - upper) * low
    return pixel.real, pixel.imag


@inline
def _moved(ray: F32, warp: F32, lens: F32, table: C64) -> tuple[float, float]:
    x, y, z = ray[0], ray[1], ray[2]
    return _project(
        warp[0, 0] * x + warp[0, 1] * y + warp[0, 2] * z,
        warp[1, 0] * x + warp[1, 1] * y + warp[1, 2] * z,
        warp[2, 0] * x + warp[2, 1] * y + warp[2, 2] * z,
        lens,
        table,
    )


@inline
def placement(rays: F32, warp: F32, lens: F32, table: C64) -> tuple[float, ...]:
    """Where a patch's middle goes, then where steps of one pixel right and down go, in source pixels."""
    x, y = _moved(rays[0], warp, lens, table)
    right_x, right_y = _moved(rays[1], warp, lens, table)
    below_x, below_y = _moved(rays[2], warp, lens, table)
    return x, y, right_x - x, right_y - y, below_x - x, below_y - y
