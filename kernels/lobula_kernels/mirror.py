"""Correlating a picture's edges with their own reflection, about every line.

A field has shape (height, width, CHANNELS). Its channels are pairs of x and y parts: the gradients of
brightness and of two colour differences, and last the edge orientation with its angle doubled. Once turned
into an axis's frame, reflection only changes the signs of some.
"""

import numpy as np

from lobula_kernels.jit import F32, helper, kernel
from lobula_kernels.lanes import load, spread, store, total

CHANNELS = 8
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
_EXACT_BONUS = 0.9
"""Lets a small thing that mirrors itself exactly beat a large one that does so loosely."""
_MARGIN = 2 * REACH_CELLS


@kernel("void(f4[:, :, ::1], f4, f4[:, :, ::1])")
def edge_field(picture: F32, soft: float, field: F32) -> None:
    """Fill the inside of `field` from a three-channel picture. Gradients saturate above `soft`."""
    if picture.shape[2] != 3 or field.shape != (picture.shape[0], picture.shape[1], CHANNELS):
        raise ValueError("the field does not fit the picture")
    for row in range(picture.shape[0] - 2):
        above, level, below = picture[row], picture[row + 1], picture[row + 2]
        for col in range(picture.shape[1] - 2):
            cell = field[row + 1, col + 1]
            xx = yy = xy = np.float32(0)
            for colour in range(3):
                falling = below[col + 2, colour] - above[col, colour]
                rising = above[col + 2, colour] - below[col, colour]
                across = level[col + 2, colour] - level[col, colour]
                down = below[col + 1, colour] - above[col + 1, colour]
                dx = np.float32(3 / 32) * (falling + rising) + np.float32(10 / 32) * across
                dy = np.float32(3 / 32) * (falling - rising) + np.float32(10 / 32) * down
                cell[2 * colour], cell[2 * colour + 1] = dx, dy
                xx, yy, xy = xx + dx * dx, yy + dy * dy, xy + dx * dy
            strength = np.sqrt(xx + yy) + np.float32(1e-6)
            gain = np.float32(1) / (strength + soft)
            for channel in range(6):
                cell[channel] *= gain
            cell[6], cell[7] = (xx - yy) * gain / strength, (xy + xy) * gain / strength


@kernel("void(f4[:, :, ::1], f4, f4[:, :, ::1])")
def pool_orientation(fine: F32, share: float, coarse: F32) -> None:
    """Make `share` of a field's orientation the smoothed one of the field at twice its resolution."""
    if not fine.shape[2] == coarse.shape[2] == CHANNELS:
        raise ValueError("both must be fields")
    taps = (np.float32(1), np.float32(3), np.float32(3), np.float32(1))
    # Orientations partly cancel when pooled; 1.3 restores their usual strength.
    gain, kept = share * np.float32(1.3 / 64), np.float32(1) - share
    for row in range(1, min(coarse.shape[0], (fine.shape[0] - 1) // 2)):
        for col in range(1, min(coarse.shape[1], (fine.shape[1] - 1) // 2)):
            real = imag = np.float32(0)
            for down in range(4):
                for right in range(4):
                    cell = fine[np.uint64(2 * row - 1 + down), np.uint64(2 * col - 1 + right)]
                    real += taps[down] * taps[right] * cell[6]
                    imag += taps[down] * taps[right] * cell[7]
            cell = coarse[row, col]
            cell[6], cell[7] = kept * cell[6] + gain * real, kept * cell[7] + gain * imag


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
def _fold(field: F32, pose: F32, row_step: float, folded: F32) -> None:
    """Fold the patch about `pose` along its axis: `folded` (2, rows, reach) gets matches and energies."""
    rows, reach = folded.shape[1:]
    cos, sin = np.cos(pose[2]), np.sin(pose[2])
    turning, across = _turning(cos, sin), np.float32(0.5 - reach)
    line, raw = np.zeros((2 * reach, CHANNELS), np.float32), np.zeros((2 * reach + 2, CHANNELS), np.float32)
    folded[:] = 0
    signed, halved = load(_WEIGHTS, 0) * load(_SIGNS, 0), load(_WEIGHTS, 0) * 0.5
    for row in range(rows):
        along = np.float32((row - (rows - 1) / 2) * row_step)
        x, y = pose[0] + across * cos - along * sin, pose[1] + across * sin + along * cos
        first, last = _sample_line(field, x, y, turning, raw, line)
        # Only pairs with both cells in the picture count, or its own frame would look symmetric.
        pairs = max(min(reach - first, last - reach), 0)
        # What is the same all the way across mirrors itself about any axis.
        mean = spread(0)
        for col in range(reach - pairs, reach + pairs):
            mean += load(line, col * CHANNELS)
        mean = mean * load(_EVEN, 0) / max(2 * pairs, 1)
        for offset in range(pairs):
            right = load(line, (reach + offset) * CHANNELS) - mean
            left = load(line, (reach - 1 - offset) * CHANNELS) - mean
            folded[0, row, offset] = total(right * left * signed)
            folded[1, row, offset] = total((right * right + left * left) * halved)


@helper
def _align(field: F32, pose: F32) -> None:
    """Turn and shift the axis in halving steps while the match rises."""
    folded = np.zeros((2, _ALIGN_ROWS, _ALIGN_REACH), np.float32)
    trial, best = pose.copy(), np.float32(-1e30)
    for move in range(-1, 6):
        size = 0.5 ** (move // 2) if move >= 0 else 0.0
        turn_rad, shift = (0.0, 0.6) if move % 2 else (0.06, 0.0)
        for step in (size, -size):
            trial[0] = pose[0] + step * shift * np.cos(pose[2])
            trial[1] = pose[1] + step * shift * np.sin(pose[2])
            trial[2] = pose[2] + step * turn_rad
            _fold(field, trial, 2.0, folded)
            match = folded[0].sum()
            if match > best:
                best, pose[0], pose[1], pose[2] = match, trial[0], trial[1], trial[2]
                break


@helper
def _best_region(folded: F32, area_power: float, chance: float) -> tuple[float, int, int, int]:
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
                strength = scale * (match - chance * energy) / (np.float32(1) - exactness)
                if strength > best[0]:
                    best = strength, first, rows, reach
    return float(best[0]), best[1], best[2], best[3]


@kernel("UniTuple(f4, 3)(f4[:, :, ::1], f4, f4, f4[::1])")
def examine(field: F32, area_power: float, chance: float, pose: F32) -> tuple[float, float, float]:
    """Move `pose` (x, y, normal) to the middle of the symmetric region there.

    Returns the region's strength, half length and half width. A region's matches are divided by its area to
    the `area_power`: at 0 it takes in all that matches, and at 1 only the best edge. Edges count in its favour once
    the `chance` share of their energy matches.
    """
    if field.shape[2] != CHANNELS or pose.size != 3:
        raise ValueError("the field or the pose has the wrong shape")
    _align(field, pose)
    folded = np.zeros((2, _PATCH_ROWS, _PATCH_REACH), np.float32)
    _fold(field, pose, 1.0, folded)
    strength, first, rows, reach = _best_region(folded, area_power, chance)
    along = first + (rows - _PATCH_ROWS) / 2
    pose[0] -= along * np.sin(pose[2])
    pose[1] += along * np.cos(pose[2])
    return strength, rows / 2, reach
