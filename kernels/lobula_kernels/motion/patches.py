"""Small patches of one picture, and how each compares with another picture under a homography of rays.

Both pictures are read through a quadratic B-spline, whose blur and phase hardly depend on the sub-pixel offset.
Each patch is compared up to a gain and smooth shading, which takes out exposure and vignetting.
"""

from typing import Any

import numpy as np
from numba import from_dtype, types

from lobula_kernels.arrays import C64, F32, Array
from lobula_kernels.jit import inline, kernel
from lobula_kernels.lanes import WIDTH, Lanes, load, load_pairs, spread, store, total, whole

MAX_ROWS = 16
PARAMETERS = 8
PATCH = np.dtype(
    [
        # Set once. Pixels are those of the patch's own pyramid level.
        ("left", "i4"),
        ("top", "i4"),
        ("rays", "f4", (3, 3)),  # Through the middle, and one pixel right of and below it.
        ("basis", "f4", (2, PARAMETERS)),  # Pixels moved in x and y by each parameter.
        # Set by `cut`: values and gradients, less their shading, and the sums of their products.
        *[(name, "f4", (MAX_ROWS * WIDTH,)) for name in ("value", "slope_x", "slope_y")],
        *[(name, "f4") for name in ("vv", "vx", "vy", "xx", "xy", "yy")],
        ("offset_x", "f4"),  # From where the warp puts it. `cut` sets 0.
        ("offset_y", "f4"),
        # Set by `compare`.
        ("seen", "?"),
        ("flat", "?"),  # In either picture, as where it is saturated.
        ("match", "f4"),  # Normalised correlation.
        ("pull_x", "f4"),  # The gradient matrix (xx, xy, yy) times the shift that the patch still wants.
        ("pull_y", "f4"),
        # Set by the fit.
        *[(name, "f4") for name in ("unexplained", "trust", "weight", "shift_x", "shift_y")],
        *[(name, "f4") for name in ("doubt_xx", "doubt_xy", "doubt_yy")],  # The covariance of that shift.
    ],
    align=True,
)
PATCHES = from_dtype(PATCH)[::1]
Patch = Any
f32: Any = np.float32
"""Keeps scalars in single precision, which Python's own numbers would widen."""

_PICTURES = (types.uint8[:, ::1], types.float32[:, ::1])
_VIEW = (types.float32[:, ::1], types.float32[::1], types.complex64[:, ::1])
_COLUMNS = np.arange(WIDTH, dtype=np.float32) - f32((WIDTH - 1) / 2)
_ROW_UNITS = np.array([WIDTH, MAX_ROWS], np.float32) ** f32(-0.5)
# Grey levels squared, summed over a patch. Less than this is rounding, not texture.
FLAT = 0.02
# Up to this turn or stretch, a patch is read upright and corrected to first order.
_UPRIGHT = 0.045
# Slanted patches index the picture with float32.
_EXACT_INDICES = 2**24


def _shades(length: int) -> F32:
    """A constant, a ramp and a parabola of unit length, at right angles to each other."""
    ramp = np.arange(length) - (length - 1) / 2
    shades = np.array([np.ones(length), ramp, ramp**2 - np.mean(ramp**2)])
    return np.pad(shades / np.linalg.norm(shades, axis=1, keepdims=True), ((0, 0), (0, MAX_ROWS - length)))


_SHADES = np.array([_shades(WIDTH), _shades(MAX_ROWS)], np.float32)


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
def _moved(rays: F32, which: int, warp: F32, lens: F32, table: C64) -> tuple[float, float]:
    x, y, z = rays[which, 0], rays[which, 1], rays[which, 2]
    return _project(
        warp[0, 0] * x + warp[0, 1] * y + warp[0, 2] * z,
        warp[1, 0] * x + warp[1, 1] * y + warp[1, 2] * z,
        warp[2, 0] * x + warp[2, 1] * y + warp[2, 2] * z,
        lens,
        table,
    )


@inline
def _placement(rays: F32, warp: F32, lens: F32, table: C64) -> tuple[float, ...]:
    """Where a patch's middle goes, then where steps of one pixel right and down go, in source pixels."""
    x, y = _moved(rays, 0, warp, lens, table)
    right_x, right_y = _moved(rays, 1, warp, lens, table)
    below_x, below_y = _moved(rays, 2, warp, lens, table)
    return x, y, right_x - x, right_y - y, below_x - x, below_y - y


@kernel(types.UniTuple(types.float32, 6)(types.float32[:, ::1], *_VIEW))
def placement(rays: F32, warp: F32, lens: F32, table: C64) -> tuple[float, ...]:
    """Where `warp` takes the first of three rays, and the other two relative to it, in source pixels."""
    return _placement(rays, warp, lens, table)


@inline
def _row(picture: Array, index: int, level: float) -> tuple[Lanes, Lanes]:
    """Eight times the smoothed values of eight pixels above `level`, and twice their slopes."""
    left, right = load(picture, index - 1), load(picture, index + 1)
    return left + right + load(picture, index) * 6 - level * f32(8), right - left


@inline
def _shading(sums: Lanes, tilted: Lanes, bowed: Lanes, rows: int) -> tuple[float, ...]:
    """A patch's parts of five orthonormal shades: even, a ramp and a bow across, a ramp and a bow down."""
    across = _ROW_UNITS[rows // WIDTH - 1]
    return (
        total(sums) * across * _ROW_UNITS[0],
        total(sums * load(_SHADES, MAX_ROWS)) * across,
        total(sums * load(_SHADES, 2 * MAX_ROWS)) * across,
        total(tilted) * _ROW_UNITS[0],
        total(bowed) * _ROW_UNITS[0],
    )


@inline
def _remove_shading(values: F32, rows: int) -> None:
    sums = tilted = bowed = spread(0)
    kind = rows // WIDTH - 1
    for row in range(rows):
        value = load(values, row * WIDTH)
        sums, tilted, bowed = (
            sums + value,
            tilted + value * _SHADES[kind, 1, row],
            bowed + value * _SHADES[kind, 2, row],
        )
    even, ramp, bow, ramp_down, bow_down = _shading(sums, tilted, bowed, rows)
    across = (
        load(_SHADES, MAX_ROWS) * ramp + load(_SHADES, 2 * MAX_ROWS) * bow + even * _ROW_UNITS[0]
    ) * _ROW_UNITS[kind]
    for row in range(rows):
        down = (_SHADES[kind, 1, row] * ramp_down + _SHADES[kind, 2, row] * bow_down) * _ROW_UNITS[0]
        store(values, row * WIDTH, load(values, row * WIDTH) - across - down)


@inline
def _sum_products(patch: Patch, rows: int) -> None:
    vv = vx = vy = xx = xy = yy = spread(0)
    for at in range(0, rows * WIDTH, WIDTH):
        value, slope_x, slope_y = load(patch.value, at), load(patch.slope_x, at), load(patch.slope_y, at)
        vv, vx, vy = vv + value * value, vx + value * slope_x, vy + value * slope_y
        xx, xy, yy = xx + slope_x * slope_x, xy + slope_x * slope_y, yy + slope_y * slope_y
    patch.vv, patch.vx, patch.vy = total(vv) + FLAT, total(vx), total(vy)
    patch.xx, patch.xy, patch.yy = total(xx) + FLAT / 8, total(xy), total(yy) + FLAT / 8


@kernel(*(types.void(picture, PATCHES, types.int64) for picture in _PICTURES))
def cut(picture: Array, patches: Array, rows: int) -> None:
    """Fill the patches from `picture`. Each must lie at least one pixel inside it."""
    height, width = picture.shape
    if rows not in (WIDTH, MAX_ROWS):
        raise ValueError("patches are 8 or 16 rows high")
    for patch in patches:
        if not (0 < patch.left < width - WIDTH and 0 < patch.top < height - rows):
            raise ValueError("a patch lies outside the picture")
        index = patch.top * width + patch.left
        level = f32(picture[patch.top, patch.left])
        above, above_slope = _row(picture, index - width, level)
        here, here_slope = _row(picture, index, level)
        for at in range(0, rows * WIDTH, WIDTH):
            index += width
            below, below_slope = _row(picture, index, level)
            store(patch.value, at, (above + below + here * 6) * (1 / 64))
            store(patch.slope_x, at, (above_slope + below_slope + here_slope * 6) * (1 / 16))
            store(patch.slope_y, at, (below - above) * (1 / 16))
            above, above_slope, here, here_slope = here, here_slope, below, below_slope
        _remove_shading(patch.value, rows)
        _remove_shading(patch.slope_x, rows)
        _remove_shading(patch.slope_y, rows)
        _sum_products(patch, rows)
        patch.offset_x = patch.offset_y = 0


@inline
def _spline(offset: float) -> tuple[float, float, float]:
    """The weights of three pixels, for a place up to half a pixel from the middle one."""
    half = f32(0.5)
    before, after = half * (half - offset) * (half - offset), half * (half + offset) * (half + offset)
    return before, f32(1) - before - after, after


@inline
def _mixed(picture: Array, index: int, weights: tuple[float, float, float]) -> Lanes:
    left, middle, right = load(picture, index - 1), load(picture, index), load(picture, index + 1)
    return left * weights[0] + middle * weights[1] + right * weights[2]


@inline
def _read_upright(picture: Array, patch: Patch, place: tuple[float, ...], rows: int, out: F32) -> bool:
    """Every pixel shares one sub-pixel offset; the patch's own slopes stand in for the slight deformation."""
    x, y, right_x, right_y, below_x, below_y = place
    height, width = picture.shape
    middle, half, one = f32(rows - 1) / f32(2), f32(0.5), f32(1)
    left, top = x + _COLUMNS[0], y - middle
    if not (half <= left < width - WIDTH - half and half <= top < height - rows - half):
        return False
    col, row = int(left + half), int(top + half)
    across, down = _spline(left - f32(col)), _spline(top - f32(row))
    off_x = load(_COLUMNS, 0) * (right_x - one) - middle * below_x
    off_y = load(_COLUMNS, 0) * right_y - middle * (below_y - one)
    index = row * width + col
    above, here = _mixed(picture, index - width, across), _mixed(picture, index, across)
    for at in range(0, rows * WIDTH, WIDTH):
        index += width
        below = _mixed(picture, index, across)
        value = above * down[0] + here * down[1] + below * down[2]
        store(out, at, value + load(patch.slope_x, at) * off_x + load(patch.slope_y, at) * off_y)
        above, here, off_x, off_y = here, below, off_x + below_x, off_y + (below_y - one)
    return True


@inline
def _read_slanted(picture: Array, place: tuple[float, ...], rows: int, out: F32) -> bool:
    """Bilinear, which blurs as much as the spline on average; the offsets differ, so its bias cancels."""
    x, y, right_x, right_y, below_x, below_y = place
    height, width = picture.shape
    middle = f32(rows - 1) / f32(2)
    reach_x = abs(right_x) * _COLUMNS[-1] + abs(below_x) * middle + 0.01
    reach_y = abs(right_y) * _COLUMNS[-1] + abs(below_y) * middle + 0.01
    if not (reach_x < x < width - 1 - reach_x and reach_y < y < height - 1 - reach_y):
        return False
    xs = load(_COLUMNS, 0) * right_x + (x - middle * below_x)
    ys = load(_COLUMNS, 0) * right_y + (y - middle * below_y)
    for at in range(0, rows * WIDTH, WIDTH):
        cols, lines = whole(xs), whole(ys)
        indices = lines * width + cols
        upper, upper_next = load_pairs(picture, 0, indices)
        lower, lower_next = load_pairs(picture, width, indices)
        upper += (upper_next - upper) * (xs - cols)
        lower += (lower_next - lower) * (xs - cols)
        store(out, at, upper + (lower - upper) * (ys - lines))
        xs, ys = xs + below_x, ys + below_y
    return True


@inline
def _correlate(patch: Patch, moved: F32, rows: int) -> None:
    sums = tilted = bowed = mm = mv = mx = my = spread(0)
    level, kind = moved[0], rows // WIDTH - 1
    for row in range(rows):
        at = row * WIDTH
        value = load(moved, at) - level
        sums, tilted, bowed = (
            sums + value,
            tilted + value * _SHADES[kind, 1, row],
            bowed + value * _SHADES[kind, 2, row],
        )
        mm, mv = mm + value * value, mv + value * load(patch.value, at)
        mx, my = mx + value * load(patch.slope_x, at), my + value * load(patch.slope_y, at)
    texture = total(mm)
    for part in _shading(sums, tilted, bowed, rows):
        texture -= part * part
    gain = np.sqrt(patch.vv / (max(texture, f32(0)) + f32(FLAT)))
    patch.flat = min(texture, patch.vv) < f32(2 * FLAT)
    patch.match = min(gain * total(mv) / patch.vv, f32(1))
    patch.pull_x = patch.vx * patch.match - gain * total(mx)
    patch.pull_y = patch.vy * patch.match - gain * total(my)


@kernel(*(types.void(p, PATCHES, types.int64, types.int64, *_VIEW, types.float32[::1]) for p in _PICTURES))
def compare(
    picture: Array, patches: Array, rows: int, level: int, warp: F32, lens: F32, table: C64, scratch: F32
) -> None:
    """Compare each patch with the place in `picture`, a pyramid level, that `warp` takes it to."""
    if scratch.size < rows * WIDTH or rows not in (WIDTH, MAX_ROWS) or picture.size > _EXACT_INDICES:
        raise ValueError("the buffers do not fit the patches")
    shrink, half, one = f32(0.5**level), f32(0.5), f32(1)
    for patch in patches:
        x, y, right_x, right_y, below_x, below_y = _placement(patch.rays, warp, lens, table)
        x = (x + half + right_x * patch.offset_x + below_x * patch.offset_y) * shrink - half
        y = (y + half + right_y * patch.offset_x + below_y * patch.offset_y) * shrink - half
        place = x, y, right_x * shrink, right_y * shrink, below_x * shrink, below_y * shrink
        if max(abs(place[2] - one), abs(place[3]), abs(place[4]), abs(place[5] - one)) < _UPRIGHT:
            patch.seen = _read_upright(picture, patch, place, rows, scratch)
        else:
            patch.seen = _read_slanted(picture, place, rows, scratch)
        if patch.seen:
            _correlate(patch, scratch, rows)
