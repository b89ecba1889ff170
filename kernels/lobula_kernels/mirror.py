"""Correlating an edge field with its own reflection, about every line.

Once a cell is turned into an axis's frame, reflection only changes the signs of some of its channels.
"""

import numpy as np

from lobula_kernels.arrays import F32, I64
from lobula_kernels.jit import helper, kernel
from lobula_kernels.lanes import load, spread, store, total
from lobula_kernels.mirror_field import CHANNELS

REACH_CELLS = 8
"""How far the sweep looks to each side of an axis."""
BAND_ROWS = 4
WINDOW_BANDS = 4
_FLANK_STEPS = (4, 6, 8)
"""Half-cell offsets of the parallel axes that an axis must beat."""
_SIGNS = np.array([-1, 1, -1, 1, -1, 1, 1, -1], np.float32)
_EVEN = np.maximum(_SIGNS, 0)
_WEIGHTS = np.array([1, 1, 1, 1, 1, 1, 2, 0.4], np.float32)
"""Of the turned channels in `examine`. Edges that run along the axis on both sides say the most."""
_ALIGN_ROWS, _ALIGN_REACH = 20, 16
_PATCH_ROWS, _PATCH_REACH = 72, 28
_LEAST_ROWS, _LEAST_REACH = 20, 8
_UNIT_AREA = 512
_CHANCE_SHARE, _CELL_COST = 0.1, 0.02
"""A region must match by this share of its energy, and this much a cell, so that it stops at blank sky."""
_STRIPE_DISCOUNT = 0.5
"""A stripe that runs the whole length of a patch is symmetric, but says little."""
_EXACT_BONUS = 0.9
"""Lets a small thing that mirrors itself exactly beat a large one that does so loosely."""
_MARGIN = 2 * REACH_CELLS


@helper
def _turning(cos: float, sin: float) -> F32:
    """The weights of each channel, the next and the one before, which turn a cell into an axis's frame."""
    turning = np.zeros((3, CHANNELS), np.float32)
    for channel in range(0, CHANNELS, 2):
        if channel == CHANNELS - 2:
            cos, sin = cos * cos - sin * sin, (cos + cos) * sin
        turning[0, channel] = turning[0, channel + 1] = cos
        turning[1, channel], turning[2, channel + 1] = sin, -sin
    return turning


@helper
def _sample_line(field: F32, x: float, y: float, turning: F32, raw: F32, line: F32) -> tuple[int, int]:
    """Fill `line` with turned cells from (x, y) along the normal; return the span that is in the field.

    `raw` is scratch with a cell to spare at each end.
    """
    height, width = field.shape[:2]
    cos, sin = turning[0, 0], turning[1, 0]
    first, last = len(line), 0
    for step in range(len(line)):
        col, row = x + np.float32(step) * cos, y + np.float32(step) * sin
        cell = spread(0)
        if np.float32(1) <= col < np.float32(width - 2) and np.float32(1) <= row < np.float32(height - 2):
            first, last = min(first, step), step + 1
            right, down = col - np.float32(int(col)), row - np.float32(int(row))
            upper = (int(row) * width + int(col)) * CHANNELS
            lower = upper + width * CHANNELS
            top = load(field, upper) + (load(field, upper + CHANNELS) - load(field, upper)) * right
            bottom = load(field, lower) + (load(field, lower + CHANNELS) - load(field, lower)) * right
            cell = top + (bottom - top) * down
        store(raw, (step + 1) * CHANNELS, cell)
    own, after, before = load(turning, 0), load(turning, CHANNELS), load(turning, 2 * CHANNELS)
    for at in range(CHANNELS, line.size + CHANNELS, CHANNELS):
        store(line, at - CHANNELS, load(raw, at) * own + load(raw, at + 1) * after + load(raw, at - 1) * before)
    return first, last


@helper
def _match_band(lines: F32, first: int, last: int, sums: F32) -> None:
    """Sum a band's products about each cell, about each gap between cells, and its energy."""
    signs = load(_SIGNS, 0)
    for col in range(first, last):
        on_cell = on_gap = energy = spread(0)
        for row in range(BAND_ROWS):
            at = (row * lines.shape[1] + col) * CHANNELS
            left = load(lines, at)
            energy += left * left
            # Sums of their own for each row keep the multiply-adds from waiting on one another.
            cell = gap = spread(0)
            for offset in range(CHANNELS, (REACH_CELLS + 1) * CHANNELS, CHANNELS):
                right = load(lines, at + offset)
                gap += right * left
                left = load(lines, at - offset)
                cell += right * left
            on_cell, on_gap = on_cell + cell, on_gap + gap
        sums[0, col], sums[1, col], sums[2, col] = total(on_cell * signs), total(on_gap * signs), total(energy)


@helper
def _score_window(bands: F32, floor: float, window: F32, scores: F32) -> None:
    """Score the axes, half a cell apart, through one window of bands.

    An edge that runs straight across the window mirrors itself about every one of them, so the match about
    the neighbouring axes is taken off.
    """
    match, energy = window[0], window[1]
    for col in range(bands.shape[2]):
        cell = gap = power = np.float32(0)
        for band in range(WINDOW_BANDS):
            cell, gap, power = (
                cell + bands[band, 0, col],
                gap + bands[band, 1, col],
                power + bands[band, 2, col],
            )
        match[2 * col], match[2 * col + 1], energy[col] = cell, gap, power
    inner = scores[_MARGIN:-_MARGIN]
    for col in range(inner.size // 2):
        power = np.float32(floor)
        for offset in range(2 * REACH_CELLS + 1):
            power += energy[col + offset]
        inner[2 * col] = inner[2 * col + 1] = np.float32(2) / power
    for step in range(inner.size):
        flanks = np.float32(0)
        for offset in _FLANK_STEPS:
            flanks += match[np.uint64(step + _MARGIN - offset)] + match[np.uint64(step + _MARGIN + offset)]
        inner[step] *= match[step + _MARGIN] - max(flanks * np.float32(0.5 / len(_FLANK_STEPS)), np.float32(0))


@helper
def _keep_peaks(scores: F32, peaks: F32) -> None:
    """Keep the highest local maxima as rows of (column, row, score)."""
    peaks[:] = 0
    weakest = 0
    for row in range(1, scores.shape[0] - 1):
        for col in range(2, scores.shape[1] - 2):
            score = scores[row, col]
            if score <= peaks[weakest, 2]:
                continue
            highest = score
            for near in range(row - 1, row + 2):
                for beside in range(col - 2, col + 3):
                    highest = max(highest, scores[near, beside])
            if score == highest:
                peaks[weakest, 0], peaks[weakest, 1], peaks[weakest, 2] = col, row, score
                for index in range(len(peaks)):
                    if peaks[index, 2] < peaks[weakest, 2]:
                        weakest = index


@kernel("void(f4[:, :, ::1], f4, f4, f4[:, ::1])")
def sweep(field: F32, normal_rad: float, floor: float, peaks: F32) -> None:
    """Fill `peaks` with (x, y, score) of the windows that best mirror themselves across this normal.

    `floor` is added to each window's energy, so that faint windows score low.
    """
    height, width, channels = field.shape
    if channels != CHANNELS or peaks.shape[1] != 3 or len(peaks) == 0:
        raise ValueError("the field or the peaks have the wrong shape")
    cos, sin = np.cos(normal_rad), np.sin(normal_rad)
    cols = int(abs(cos) * width + abs(sin) * height) + 2 * REACH_CELLS + 2
    count = int(abs(sin) * width + abs(cos) * height) // BAND_ROWS + 2
    across, along = np.float32(1 - cols) / np.float32(2), np.float32(1 - count * BAND_ROWS) / np.float32(2)
    x = np.float32((width - 1) / 2) + across * cos - along * sin
    y = np.float32((height - 1) / 2) + across * sin + along * cos
    lines, raw = np.zeros((BAND_ROWS, cols, CHANNELS), np.float32), np.zeros((cols + 2, CHANNELS), np.float32)
    turning, bands = _turning(cos, sin), np.zeros((count, 3, cols), np.float32)
    for band in range(count):
        first, last = cols, 0
        for row in range(BAND_ROWS):
            down = np.float32(band * BAND_ROWS + row)
            start, end = _sample_line(field, x - down * sin, y + down * cos, turning, raw, lines[row])
            first, last = min(first, start), max(last, end)
        _match_band(lines, max(first, REACH_CELLS), min(last, cols - REACH_CELLS), bands[band])
    windows = max(count - WINDOW_BANDS + 1, 0)
    scores, window = np.zeros((windows + 2, 2 * cols), np.float32), np.zeros((2, 2 * cols), np.float32)
    for band in range(windows):
        _score_window(bands[band:], floor, window, scores[band + 1])
    _keep_peaks(scores, peaks)
    for peak in peaks:
        col, row = peak[0] / 2, (peak[1] - 1 + WINDOW_BANDS / 2) * BAND_ROWS - 0.5
        peak[0], peak[1] = x + col * cos - row * sin, y + col * sin + row * cos


@helper
def _cut_patch(field: F32, pose: F32, row_step: float, patch: F32, pairs: I64) -> None:
    """Fill `patch` about `pose`, and `pairs` with how many cells of each row have both sides in the field."""
    rows, reach = len(patch), patch.shape[1] // 2
    cos, sin = np.cos(pose[2]), np.sin(pose[2])
    turning, across = _turning(cos, sin), np.float32(0.5 - reach)
    raw = np.zeros((2 * reach + 2, CHANNELS), np.float32)
    for row in range(rows):
        along = np.float32((row - (rows - 1) / 2) * row_step)
        x, y = pose[0] + across * cos - along * sin, pose[1] + across * sin + along * cos
        first, last = _sample_line(field, x, y, turning, raw, patch[row])
        pairs[row] = max(min(reach - first, last - reach), 0)


@helper
def _discount_stripes(patch: F32) -> None:
    rows, stride = len(patch), patch.shape[1] * CHANNELS
    for col in range(0, stride, CHANNELS):
        stripe = spread(0)
        for at in range(col, patch.size, stride):
            stripe += load(patch, at)
        for at in range(col, patch.size, stride):
            store(patch, at, load(patch, at) - stripe * (_STRIPE_DISCOUNT / rows))


@helper
def _fold(patch: F32, pairs: I64, folded: F32) -> None:
    """Fold a patch along its axis: `folded` (2, rows, reach) gets matches and energies.

    Cells whose partners are outside the picture are left out, or its own frame would look symmetric.
    """
    rows, reach = folded.shape[1:]
    signed, halved = load(_WEIGHTS, 0) * load(_SIGNS, 0), load(_WEIGHTS, 0) * 0.5
    folded[:] = 0
    for row in range(rows):
        middle, mean = (2 * row + 1) * reach, spread(0)
        # What is the same all the way across mirrors itself about any axis.
        for col in range(middle - pairs[row], middle + pairs[row]):
            mean += load(patch, col * CHANNELS)
        mean = mean * load(_EVEN, 0) / max(2 * pairs[row], 1)
        for offset in range(pairs[row]):
            right = load(patch, (middle + offset) * CHANNELS) - mean
            left = load(patch, (middle - 1 - offset) * CHANNELS) - mean
            folded[0, row, offset] = total(right * left * signed)
            folded[1, row, offset] = total((right * right + left * left) * halved)


@helper
def _patch_buffers(rows: int, reach: int) -> tuple[F32, I64, F32]:
    patch = np.zeros((rows, 2 * reach, CHANNELS), np.float32)
    return patch, np.zeros(rows, np.int64), np.zeros((2, rows, reach), np.float32)


@helper
def _align(field: F32, pose: F32) -> None:
    """Turn and shift the axis in halving steps while the match rises."""
    patch, pairs, folded = _patch_buffers(_ALIGN_ROWS, _ALIGN_REACH)
    trial, best = pose.copy(), np.float32(-1e30)
    for move in range(-1, 6):
        size = 0.5 ** (move // 2) if move >= 0 else 0.0
        turn_rad, shift = (0.0, 0.6) if move % 2 else (0.06, 0.0)
        for step in (size, -size):
            trial[0] = pose[0] + step * shift * np.cos(pose[2])
            trial[1] = pose[1] + step * shift * np.sin(pose[2])
            trial[2] = pose[2] + step * turn_rad
            _cut_patch(field, trial, 2.0, patch, pairs)
            _fold(patch, pairs, folded)
            match = folded[0].sum()
            if match > best:
                best, pose[0], pose[1], pose[2] = match, trial[0], trial[1], trial[2]
                break


@helper
def _best_region(folded: F32, area_power: float) -> tuple[float, int, int, int]:
    """The strength, first row, row count and reach of the best rectangle that straddles the axis."""
    sums = np.zeros((2, _PATCH_ROWS + 1, _PATCH_REACH), np.float32)
    for plane in range(2):
        for row in range(_PATCH_ROWS):
            running = np.float32(0)
            for offset in range(_PATCH_REACH):
                running += folded[plane, row, offset]
                sums[plane, row + 1, offset] = sums[plane, row, offset] + running
    best = np.float32(0), 0, _PATCH_ROWS, _PATCH_REACH
    for rows in range(_LEAST_ROWS, _PATCH_ROWS + 1, 4):
        for reach in range(_LEAST_REACH, _PATCH_REACH + 1, 2):
            scale = np.float32((rows * reach / _UNIT_AREA) ** -area_power / _UNIT_AREA)
            for first in range(0, _PATCH_ROWS + 1 - rows, 2):
                match = sums[0, first + rows, reach - 1] - sums[0, first, reach - 1]
                energy = sums[1, first + rows, reach - 1] - sums[1, first, reach - 1]
                exactness = np.float32(_EXACT_BONUS) * match / (energy + np.float32(5))
                chance = np.float32(_CHANCE_SHARE) * energy + np.float32(_CELL_COST * rows * reach)
                strength = scale * (match - chance) / (np.float32(1) - exactness)
                if strength > best[0]:
                    best = strength, first, rows, reach
    return float(best[0]), best[1], best[2], best[3]


@kernel("UniTuple(f4, 3)(f4[:, :, ::1], f4, f4[::1])")
def examine(field: F32, area_power: float, pose: F32) -> tuple[float, float, float]:
    """Move `pose` (x, y, normal) to the middle of the symmetric region there.

    Returns the region's strength, half length and half width. A region's matches are divided by its area to
    the `area_power`: at 0 it takes in all that matches, and at 1 only the best edge.
    """
    if field.shape[2] != CHANNELS or pose.size != 3:
        raise ValueError("the field or the pose has the wrong shape")
    _align(field, pose)
    patch, pairs, folded = _patch_buffers(_PATCH_ROWS, _PATCH_REACH)
    _cut_patch(field, pose, 1.0, patch, pairs)
    _discount_stripes(patch)
    _fold(patch, pairs, folded)
    strength, first, rows, reach = _best_region(folded, area_power)
    along = first + (rows - _PATCH_ROWS) / 2
    pose[0] -= along * np.sin(pose[2])
    pose[1] += along * np.cos(pose[2])
    return strength, rows / 2, reach
