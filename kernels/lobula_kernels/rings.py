"""Either side of the ring filters: fields of gradient direction go in, and scored peaks come out.

Pieces of several pyramid levels lie side by side on one canvas, so that one transform serves them all. A
piece is a row of (level, left, top, width, height, canvas left, canvas top), in that level's pixels, called
cells here. The canvas also holds `REACH` cells on each side of it.
"""

import numpy as np

from lobula_kernels.jit import F32, I64, U8, Array, helper, kernel

REACH = 4
"""How far the filters extend from their middle, in cells."""
FINEST_LEVEL = 2
FINE, COARSE, POLARITY = range(3)
"""The channels: doubled gradient angles from two levels and one level below, and plain angles from one."""
RESPONSES = 7
RADII_CELLS = (2.6, 3.7)
"""The sizes that each level is scored for."""

_INPUTS = 2 * RESPONSES
# Differences well under this many grey levels are taken for noise; those well over it all count alike.
_SOFT = np.float32(7.0)
_TWO = np.float32(2.0)
# Ranks a peak by the odds that a thing of its size is there: each level has a quarter as many places.
_LEVEL_BONUS = 0.7


@helper
def _add_directions(source: Array, row: int, left: int, sums: F32, polarity: bool) -> None:
    """Add one row's doubled angles to `sums[0:2]` and, if asked, its plain angles to `sums[2:4]`."""
    height, width = source.shape
    if not 0 < row < height - 1:
        return
    start, stop = max(left, 1), min(left + sums.shape[1], width - 1)
    above, below = source[row - 1, start:], source[row + 1, start:]
    before, after = source[row, start - 1 :], source[row, start + 1 :]
    cos2, sin2 = sums[0, start - left :], sums[1, start - left :]
    for col in range(stop - start):
        dx = np.float32(after[col]) - np.float32(before[col])
        dy = np.float32(below[col]) - np.float32(above[col])
        gain = np.float32(1) / (dx * dx + dy * dy + _SOFT * _SOFT)
        cos2[col] += (dx * dx - dy * dy) * gain
        sin2[col] += _TWO * dx * dy * gain
    if polarity:
        cos, sin = sums[2, start - left :], sums[3, start - left :]
        for col in range(stop - start):
            dx = np.float32(after[col]) - np.float32(before[col])
            dy = np.float32(below[col]) - np.float32(above[col])
            gain = np.float32(1) / (np.sqrt(dx * dx + dy * dy) + _TWO * _SOFT)
            cos[col] += dx * gain
            sin[col] += dy * gain


@helper
def _pool_four(real: F32, imag: F32, out: F32) -> None:
    for cell in range(out.size // 2):
        at = 4 * cell
        out[2 * cell] = (real[at] + real[at + 1] + real[at + 2] + real[at + 3]) * np.float32(1 / 16)
        out[2 * cell + 1] = (imag[at] + imag[at + 1] + imag[at + 2] + imag[at + 3]) * np.float32(1 / 16)


@helper
def _pool_two(real: F32, imag: F32, out: F32) -> None:
    for cell in range(out.size // 2):
        out[2 * cell] = (real[2 * cell] + real[2 * cell + 1]) * np.float32(1 / 4)
        out[2 * cell + 1] = (imag[2 * cell] + imag[2 * cell + 1]) * np.float32(1 / 4)


@helper
def _level(flat: F32, table: I64, level: int) -> F32:
    offset, height, width = table[level]
    return flat[offset : offset + height * width].reshape(height, width)


@kernel("void(u1[:, ::1], f4[::1], i8[:, ::1], i8[:, ::1], f4[:, :, ::1])")
def direction_fields(gray: U8, flat: F32, table: I64, pieces: I64, canvas: F32) -> None:
    """Fill the three complex channels of `canvas`, given as pairs of floats."""
    canvas.reshape(-1)[:] = 0
    for level, left, top, width, height, canvas_left, canvas_top in pieces:
        # A level may be one or two past the pyramid's last, so its size is worked out from a finer one.
        middle, finer = _level(flat, table, level - 1), _level(flat, table, max(level - 2, 1))
        first, last = max(left - REACH, 0), min(left + width + REACH, middle.shape[1] // 2)
        start, stop = 2 * (canvas_left + first - left), 2 * (canvas_left + last - left)
        fine = np.empty((2, 4 * (last - first)), np.float32)
        coarse = np.empty((4, 2 * (last - first)), np.float32)
        for row in range(max(top - REACH, 0), min(top + height + REACH, middle.shape[0] // 2)):
            fine.reshape(-1)[:] = 0
            coarse.reshape(-1)[:] = 0
            for line in range(4 * row, 4 * row + 4):
                if level == FINEST_LEVEL:
                    _add_directions(gray, line, 4 * first, fine, level < 0)
                else:
                    _add_directions(finer, line, 4 * first, fine, level < 0)
            for line in range(2 * row, 2 * row + 2):
                _add_directions(middle, line, 2 * first, coarse, level > 0)
            canvas_row = canvas_top + row - top
            _pool_four(fine[0], fine[1], canvas[FINE, canvas_row, start:stop])
            _pool_two(coarse[0], coarse[1], canvas[COARSE, canvas_row, start:stop])
            _pool_two(coarse[2], coarse[3], canvas[POLARITY, canvas_row, start:stop])


@helper
def _gather(responses: F32, left: int, top: int, width: int, height: int) -> F32:
    """A window of the responses, with real and imaginary parts as rows of their own."""
    inputs = np.empty((_INPUTS, height * width), np.float32)
    for k in range(RESPONSES):
        for row in range(height):
            source = responses[k, top + row, 2 * left :]
            real, imag = inputs[2 * k, row * width :], inputs[2 * k + 1, row * width :]
            for col in range(width):
                real[col], imag[col] = source[2 * col], source[2 * col + 1]
    return inputs


@helper
def _score(inputs: F32, hidden: F32, heads: F32, small: F32, large: F32) -> None:
    """A network with one hidden layer, on every cell. The last column of each layer is its bias."""
    small[: inputs.shape[1]], large[: inputs.shape[1]] = heads[0, -1], heads[1, -1]
    for unit in range(hidden.shape[0]):
        w = hidden[unit]
        # Named one by one so that they stay in registers.
        w0, w1, w2, w3, w4, w5, w6, w7 = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
        w8, w9, w10, w11, w12, w13, bias = w[8], w[9], w[10], w[11], w[12], w[13], w[14]
        to_small, to_large, x = heads[0, unit], heads[1, unit], inputs
        for i in range(inputs.shape[1]):
            total = bias + w0 * x[0, i] + w1 * x[1, i] + w2 * x[2, i] + w3 * x[3, i] + w4 * x[4, i]
            total += w5 * x[5, i] + w6 * x[6, i] + w7 * x[7, i] + w8 * x[8, i] + w9 * x[9, i]
            total += w10 * x[10, i] + w11 * x[11, i] + w12 * x[12, i] + w13 * x[13, i]
            active = total if total > 0 else np.float32(0)
            small[i] += to_small * active
            large[i] += to_large * active


@helper
def _vertex(before: float, peak: float, after: float) -> float:
    """Where the parabola through three samples peaks, from the middle one."""
    return 0.5 * (after - before) / max(2 * peak - before - after, 1e-6)


@helper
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


@helper
def _same(peak: F32, x: float, y: float, radius: float) -> bool:
    near = (peak[0] - x) ** 2 + (peak[1] - y) ** 2 < 0.02 * radius * peak[2]
    return bool(near and radius / 1.5 < peak[2] < radius * 1.5)


@helper
def _peaks(scores: F32, level: int, left: int, top: int, radius_cells: float, found: F32) -> None:
    """`scores` has a border of one cell round the piece."""
    cell_px, bonus = 2.0**level, _LEVEL_BONUS * (level - FINEST_LEVEL)
    floor = np.float32(found[-1, 3] - bonus)
    for row in range(scores.shape[0] - 2):
        above, line, below = scores[row], scores[row + 1], scores[row + 2]
        for col in range(scores.shape[1] - 2):
            peak = line[col + 1]
            if peak <= floor or peak <= line[col] or peak < line[col + 2]:
                continue
            if peak > above[col + 1] and peak >= below[col + 1] and peak + bonus > found[-1, 3] + 1e-4:
                x = left + col + _vertex(line[col], peak, line[col + 2])
                y = top + row + _vertex(above[col + 1], peak, below[col + 1])
                x_px, y_px = (x + 0.5) * cell_px - 0.5, (y + 0.5) * cell_px - 0.5
                _insert(found, x_px, y_px, radius_cells * cell_px, peak + bonus)
                floor = np.float32(found[-1, 3] - bonus)


@kernel("void(f4[:, :, ::1], i8[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def strongest_peaks(responses: F32, pieces: I64, hidden: F32, heads: F32, found: F32) -> None:
    """Score every cell for both sizes and merge the peaks into `found`.

    Its rows are (x, y, radius, strength) in source pixels, strongest first. An empty row has a radius of 0
    and the lowest strength worth keeping.
    """
    if hidden.shape[1] != _INPUTS + 1 or heads.shape != (2, hidden.shape[0] + 1) or not found.shape[0]:
        raise ValueError("the network does not fit the responses")
    # Coarse levels first: their peaks raise the bar, which most cells of the finer ones then fail at once.
    for level, left, top, width, height, canvas_left, canvas_top in pieces[::-1]:
        scores = np.empty((2, height + 2, width + 2), np.float32)
        small, large = scores[0].reshape(-1), scores[1].reshape(-1)
        step = max(1, 400 // (width + 2))  # So many rows fit the first-level cache.
        for row in range(0, height + 2, step):
            rows = min(step, height + 2 - row)
            inputs = _gather(responses, canvas_left - 1, canvas_top - 1 + row, width + 2, rows)
            _score(inputs, hidden, heads, small[row * (width + 2) :], large[row * (width + 2) :])
        for size in range(2):
            _peaks(scores[size], level, left, top, RADII_CELLS[size], found)
