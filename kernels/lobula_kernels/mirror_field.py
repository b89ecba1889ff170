"""The edge fields that the search for mirror symmetry works on.

A field has shape (height, width, CHANNELS). Its channels are pairs of x and y parts: the gradients of
brightness and of two colour differences, and last the edge orientation with its angle doubled.
"""

import numpy as np

from lobula_kernels.arrays import F32
from lobula_kernels.jit import kernel

CHANNELS = 8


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
