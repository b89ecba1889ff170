"""Either side of the ring filters: fields of gradient direction go in, and scored peaks come out.

Pieces of several pyramid levels lie side by side on one canvas, so that one transform serves them all. A
piece is a row of (level, left, top, width, height, canvas left, canvas top), in that level's pixels, called
cells here. The canvas also holds `REACH` cells on each side of it.
"""

import numpy as np

from lobula_kernels.arrays import F32, I64, U8, Array
from lobula_kernels.jit import helper, kernel, leaf
from lobula_kernels.peaks import vertex

REACH = 4
"""How far the filters extend from their middle, in cells."""
FINEST_LEVEL = 2
LINES, ENERGY, POLARITY, FINE_LINES = range(4)
"""The complex channels, each a mean over a cell of the gradients one level below: their doubled angles; the
strength of bold edges plus i times that of any; their plain angles; and the doubled angles two levels below.
A canvas may have the first two alone."""
GROUP = 6
"""The scoring network takes its inputs so many at a time, and its hidden units in pairs."""
RADII_CELLS = (2.6, 3.7)
"""The sizes that each level is scored for."""

# Differences well under so many grey levels are taken for noise; those well over it all count alike.
_FAINT, _PLAIN, _BOLD = np.float32(7), np.float32(25), np.float32(40)
_ZERO, _TWO = np.float32(0), np.float32(2)
# Ranks a peak by the odds that a thing of its size is there: each level has a quarter as many places.
LEVEL_BONUS = 0.7


@leaf
def _differences(source: Array, row: int, left: int, dx: F32, dy: F32) -> None:
    """One row's gradients from column `left` on; 0 on the picture's border."""
    height, width = source.shape
    if not 0 < row < height - 1:
        dx[:], dy[:] = 0, 0
        return
    dx[0] = dy[0] = dx[-1] = dy[-1] = 0
    start, stop = max(left, 1), min(left + dx.size, width - 1)
    above, below = source[row - 1, start:], source[row + 1, start:]
    before, after = source[row, start - 1 :], source[row, start + 1 :]
    across, down = dx[start - left :], dy[start - left :]
    for col in range(stop - start):
        across[col] = np.float32(after[col]) - np.float32(before[col])
        down[col] = np.float32(below[col]) - np.float32(above[col])


@leaf
def _middle_row(source: F32, row: int, left: int, slopes: F32, canvas: F32, at: tuple[int, int]) -> None:
    """One row of cells of every channel that comes from the level below. Each cell has 2 by 2 gradients."""
    for half in range(2):
        _differences(source, 2 * row + half, 2 * left, slopes[2 * half], slopes[2 * half + 1])
    lines, energy = canvas[LINES, at[0], at[1] :], canvas[ENERGY, at[0], at[1] :]
    for k in range(slopes.shape[1]):
        cos2 = sin2 = bold = faint = _ZERO
        for half in range(2):
            dx, dy = slopes[2 * half, k], slopes[2 * half + 1, k]
            square = dx * dx + dy * dy
            gain = np.float32(0.25) / ((square + _FAINT * _FAINT) * (square + _BOLD * _BOLD))
            faint_gain = gain * (square + _BOLD * _BOLD)
            cos2 += (dx * dx - dy * dy) * faint_gain
            sin2 += _TWO * dx * dy * faint_gain
            faint += square * faint_gain
            bold += square * gain * (square + _FAINT * _FAINT)
        slopes[4, k], slopes[5, k], slopes[6, k], slopes[7, k] = cos2, sin2, bold, faint
    _pool_two(slopes[4], slopes[5], lines)
    _pool_two(slopes[6], slopes[7], energy)
    if len(canvas) > POLARITY:
        for k in range(slopes.shape[1]):
            cos = sin = _ZERO
            for half in range(2):
                dx, dy = slopes[2 * half, k], slopes[2 * half + 1, k]
                gain = np.float32(0.25) / (np.sqrt(dx * dx + dy * dy) + _PLAIN)
                cos, sin = cos + dx * gain, sin + dy * gain
            slopes[4, k], slopes[5, k] = cos, sin
        _pool_two(slopes[4], slopes[5], canvas[POLARITY, at[0], at[1] :])


@leaf
def _pool_two(real: F32, imag: F32, out: F32) -> None:
    for cell in range(real.size // 2):
        out[2 * cell] = real[2 * cell] + real[2 * cell + 1]
        out[2 * cell + 1] = imag[2 * cell] + imag[2 * cell + 1]


@leaf
def _fine_row(source: Array, row: int, left: int, sums: F32, canvas: F32, at: tuple[int, int]) -> None:
    """One row of cells of `FINE_LINES`, and of the faint edges in `ENERGY`, which this level shows better."""
    sums.reshape(-1)[:] = 0
    for line in range(4 * row, 4 * row + 4):
        _differences(source, line, 4 * left, sums[3], sums[4])
        for k in range(sums.shape[1]):
            dx, dy = sums[3, k], sums[4, k]
            gain = np.float32(1 / 16) / (dx * dx + dy * dy + _FAINT * _FAINT)
            sums[0, k] += (dx * dx - dy * dy) * gain
            sums[1, k] += _TWO * dx * dy * gain
            sums[2, k] += (dx * dx + dy * dy) * gain
    lines, energy = canvas[FINE_LINES, at[0], at[1] :], canvas[ENERGY, at[0], at[1] :]
    for cell in range(sums.shape[1] // 4):
        k = 4 * cell
        lines[2 * cell] = sums[0, k] + sums[0, k + 1] + sums[0, k + 2] + sums[0, k + 3]
        lines[2 * cell + 1] = sums[1, k] + sums[1, k + 1] + sums[1, k + 2] + sums[1, k + 3]
        energy[2 * cell + 1] = sums[2, k] + sums[2, k + 1] + sums[2, k + 2] + sums[2, k + 3]


@helper
def _level(flat: F32, table: I64, level: int) -> F32:
    offset, height, width = table[level]
    return flat[offset : offset + height * width].reshape(height, width)


@kernel("void(u1[:, ::1], f4[::1], i8[:, ::1], i8[:, ::1], f4[:, :, ::1])")
def direction_fields(gray: U8, flat: F32, table: I64, pieces: I64, canvas: F32) -> None:
    """Fill the complex channels of `canvas`, given as pairs of floats."""
    if len(canvas) <= ENERGY:
        raise ValueError("a canvas needs at least two channels")
    canvas.reshape(-1)[:] = 0
    for level, left, top, width, height, canvas_left, canvas_top in pieces:
        # The last level searched is one past the pyramid's, so sizes are worked out from the one below.
        middle, finer = _level(flat, table, level - 1), _level(flat, table, max(level - 2, 1))
        first, last = max(left - REACH, 0), min(left + width + REACH, middle.shape[1] // 2)
        slopes = np.empty((8, 2 * (last - first)), np.float32)
        sums = np.empty((5, 4 * (last - first)), np.float32)
        for row in range(max(top - REACH, 0), min(top + height + REACH, middle.shape[0] // 2)):
            at = (canvas_top + row - top, 2 * (canvas_left + first - left))
            _middle_row(middle, row, first, slopes, canvas, at)
            if len(canvas) > FINE_LINES and level == FINEST_LEVEL:
                _fine_row(gray, row, first, sums, canvas, at)
            elif len(canvas) > FINE_LINES:
                _fine_row(finer, row, first, sums, canvas, at)


@helper
def _gather(responses: F32, left: int, top: int, width: int, height: int, count: int) -> F32:
    """`count` inputs for each cell of a window.

    The first responses give two each: their real part, and the size of their imaginary part, whose sign only
    tells left from right. The rest change phase as a thing turns, so they give their magnitude.
    """
    inputs, paired = np.empty((count, height * width), np.float32), count - len(responses)
    pairs = np.empty((height, 2 * width), np.float32)
    values = pairs.reshape(-1)
    for k in range(len(responses)):
        for row in range(height):
            source = responses[k, top + row, 2 * left :]
            for col in range(2 * width):
                pairs[row, col] = source[col]
        if k < paired:
            for i in range(inputs.shape[1]):
                inputs[2 * k, i], inputs[2 * k + 1, i] = values[2 * i], abs(values[2 * i + 1])
        else:
            for i in range(inputs.shape[1]):
                inputs[paired + k, i] = np.sqrt(values[2 * i] ** 2 + values[2 * i + 1] ** 2)
    return inputs


@leaf
def _weigh(x: F32, u: F32, v: F32, first: F32, second: F32) -> None:
    """Add a group of inputs to two units. The weights are named so that they stay in registers."""
    u0, u1, u2, u3, u4, u5 = u[0], u[1], u[2], u[3], u[4], u[5]
    v0, v1, v2, v3, v4, v5 = v[0], v[1], v[2], v[3], v[4], v[5]
    for i in range(first.size):
        x0, x1, x2, x3, x4, x5 = x[0, i], x[1, i], x[2, i], x[3, i], x[4, i], x[5, i]
        first[i] += u0 * x0 + u1 * x1 + u2 * x2 + u3 * x3 + u4 * x4 + u5 * x5
        second[i] += v0 * x0 + v1 * x1 + v2 * x2 + v3 * x3 + v4 * x4 + v5 * x5


@helper
def _score(inputs: F32, hidden: F32, heads: F32, small: F32, large: F32) -> None:
    """A network with one hidden layer, on every cell. The last column of each layer is its bias."""
    first, second = np.empty(inputs.shape[1], np.float32), np.empty(inputs.shape[1], np.float32)
    small[: first.size], large[: first.size] = heads[0, -1], heads[1, -1]
    for unit in range(0, len(hidden), 2):
        first[:], second[:] = hidden[unit, -1], hidden[unit + 1, -1]
        for k in range(0, len(inputs), GROUP):
            _weigh(inputs[k:], hidden[unit, k:], hidden[unit + 1, k:], first, second)
        a, b, c, d = heads[0, unit], heads[0, unit + 1], heads[1, unit], heads[1, unit + 1]
        for i in range(first.size):
            one, other = first[i] if first[i] > 0 else _ZERO, second[i] if second[i] > 0 else _ZERO
            small[i] += a * one + b * other
            large[i] += c * one + d * other


@leaf
def _insert(found: F32, x: float, y: float, radius: float, strength: float) -> None:
    """Put a peak in its place among the strongest, unless a stronger one is the same thing."""
    place = 0
    while found[place, 3] >= strength:
        if _same(found[place], x, y, radius):
            return
        place += 1
    gap = place
    while gap < found.shape[0] - 1 and not _same(found[gap], x, y, radius):
        gap += 1
    for row in range(gap, place, -1):
        for col in range(4):
            found[row, col] = found[row - 1, col]
    found[place, 0], found[place, 1], found[place, 2], found[place, 3] = x, y, radius, strength


@leaf
def _same(peak: F32, x: float, y: float, radius: float) -> bool:
    near = (peak[0] - x) ** 2 + (peak[1] - y) ** 2 < 0.02 * radius * peak[2]
    return bool(near and radius / 1.5 < peak[2] < radius * 1.5)


@leaf
def _peaks(scores: F32, level: int, left: int, top: int, radius_cells: float, found: F32) -> None:
    """`scores` has a border of one cell round the piece."""
    cell_px, bonus = 2.0**level, LEVEL_BONUS * (level - FINEST_LEVEL)
    floor = np.float32(found[-1, 3] - bonus)
    for row in range(scores.shape[0] - 2):
        above, line, below = scores[row], scores[row + 1], scores[row + 2]
        for col in range(scores.shape[1] - 2):
            peak = line[col + 1]
            if peak <= floor or peak <= line[col] or peak < line[col + 2]:
                continue
            if peak > above[col + 1] and peak >= below[col + 1] and peak + bonus > found[-1, 3] + 1e-4:
                x = left + col + vertex(line[col], peak, line[col + 2])
                y = top + row + vertex(above[col + 1], peak, below[col + 1])
                x_px, y_px = (x + 0.5) * cell_px - 0.5, (y + 0.5) * cell_px - 0.5
                _insert(found, x_px, y_px, radius_cells * cell_px, peak + bonus)
                floor = np.float32(found[-1, 3] - bonus)


@kernel("void(f4[:, :, ::1], i8[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def strongest_peaks(responses: F32, pieces: I64, hidden: F32, heads: F32, found: F32) -> None:
    """Score every cell for both sizes and merge the peaks into `found`.

    Its rows are (x, y, radius, strength) in source pixels, strongest first. An empty row has a radius of 0
    and the lowest strength worth keeping.
    """
    count = hidden.shape[1] - 1
    fits = len(responses) <= count <= 2 * len(responses) and heads.shape == (2, len(hidden) + 1)
    if not fits or count % GROUP or len(hidden) % 2 or not len(found) or found.shape[1] != 4:
        raise ValueError("the network does not fit the responses")
    # Coarse levels first: their peaks raise the bar, which most cells of the finer ones then fail at once.
    for level, left, top, width, height, canvas_left, canvas_top in pieces[::-1]:
        scores = np.empty((2, height + 2, width + 2), np.float32)
        small, large = scores[0].reshape(-1), scores[1].reshape(-1)
        step = max(1, 256 // (width + 2))  # So many rows fit the first-level cache.
        for row in range(0, height + 2, step):
            rows = min(step, height + 2 - row)
            inputs = _gather(responses, canvas_left - 1, canvas_top - 1 + row, width + 2, rows, count)
            _score(inputs, hidden, heads, small[row * (width + 2) :], large[row * (width + 2) :])
        for size in range(2):
            _peaks(scores[size], level, left, top, RADII_CELLS[size], found)
