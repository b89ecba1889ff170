"""The Integral DFT of a whole picture, for callers who want the features themselves."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lobula_kernels.arrays import F64, U8
from lobula_kernels.lanes import WIDTH
from lobula_kernels.objects import integral_dft
from lobula_models.errors import InputError
from lobula_models.frame import size_of, to_gray

MAX_TABLE_BYTES = 4 * 2**30
_BAND_PX = 32
_MAX_ORDERS = 64


class IntegralDFT:
    """The spectrum of gradient orientations in any upright rectangle, in constant time.

    Order k of a spectrum is the sum over the rectangle's pixels of |g| exp(-i k theta), where g is the
    gradient and theta its angle from +x towards +y. Orders 0 to `orders` are kept, in 8 (2 orders + 1) bytes
    for each cell; a rectangle's corners must be multiples of `cell_px`. With `bins`, the spectrum is instead
    the DFT of a histogram with that many bins and linear voting. Gradients are central differences, not
    halved, or with `smooth` the taps (-1, -2.6, 0, 2.6, 1) / 2.6; the edge pixels repeat.
    """

    def __init__(
        self,
        picture: U8,
        orders: int = 4,
        *,
        cell_px: int = 1,
        bins: int = 0,
        smooth: bool = False,
        threads: int = 1,
    ) -> None:
        width, height = size_of(picture)
        if not (
            1 <= orders <= _MAX_ORDERS and 1 <= cell_px <= min(width, height) and bins >= 0 and threads >= 1
        ):
            raise InputError(
                f"give orders from 1 to {_MAX_ORDERS}, bins from 0, and cell_px and threads from 1"
            )
        rows, columns = height // cell_px, width // cell_px
        if 8 * (2 * orders + 1) * rows * columns > MAX_TABLE_BYTES:
            raise InputError(f"the table would pass {MAX_TABLE_BYTES >> 30} GiB; raise cell_px or lower orders")
        self.cell_px, self._reach, self._centres = cell_px, 1 + smooth, integral_dft.bin_centres(bins)
        self._table = np.zeros((rows + 1, 2 * orders + 1, columns + 1))
        padded, band = np.pad(to_gray(picture), self._reach, "edge"), max(_BAND_PX // cell_px, 1)
        spans = [(top, min(top + band, rows)) for top in range(0, rows, band)]
        # Bands are summed apart and then joined, in the same order for any number of threads.
        with ThreadPoolExecutor(threads) as pool:
            totals = np.cumsum(list(pool.map(lambda span: self._sum_band(padded, *span), spans)), axis=0)
            list(pool.map(self._raise_band, spans[1:], totals))

    def _sum_band(self, padded: U8, top: int, bottom: int) -> F64:
        cell_px, rim, (_, channels, corners) = self.cell_px, 2 * self._reach, self._table.shape
        strip = padded[top * cell_px : bottom * cell_px + rim]
        lanes = np.lib.stride_tricks.sliding_window_view(strip, cell_px + rim, axis=1)[:, ::cell_px]
        computed = max(channels, 2 * integral_dft.FEWEST_ORDERS + 1)
        pixels = np.zeros((len(strip), cell_px + rim, -(-(corners - 1) // WIDTH) * WIDTH), np.float32)
        pixels[..., : corners - 1] = lanes[:, : corners - 1].transpose(0, 2, 1)
        cells = np.empty((bottom - top, 1, computed, pixels.shape[2]), np.float32)
        integral_dft.cell_spectra(pixels, cell_px, self._reach, self._centres, cells)
        integral_dft.integrate(cells[:, 0], self._table[top + 1 : bottom + 1])
        return np.asarray(self._table[bottom])

    def _raise_band(self, span: tuple[int, int], total_above: F64) -> None:
        self._table[span[0] + 1 : span[1] + 1] += total_above

    def spectra(self, boxes: ArrayLike) -> NDArray[np.complex128]:
        """Shape (..., orders + 1), for boxes (..., 4) of left, top, right and bottom, the last two excluded."""
        corners = np.asarray(boxes, np.float64) / self.cell_px
        if corners.shape[-1:] != (4,) or not np.array_equal(corners, np.round(corners)):
            raise InputError(
                f"give boxes of (left, top, right, bottom) in whole multiples of {self.cell_px} px"
            )
        table, (left, top, right, bottom) = self._table, np.moveaxis(corners, -1, 0)
        across = (left >= 0) & (left <= right) & (right < table.shape[2])
        if not np.all(across & (top >= 0) & (top <= bottom) & (bottom < len(table))):
            raise InputError(
                "a box is inverted or leaves the picture; give (left, top, right, bottom) inside it"
            )
        left, top, right, bottom = np.moveaxis(corners.astype(np.int64), -1, 0)
        sums = table[bottom, :, right] - table[bottom, :, left] - table[top, :, right] + table[top, :, left]
        return np.concatenate([sums[..., :1], sums[..., 1::2] + 1j * sums[..., 2::2]], axis=-1)

    def features(self, boxes: ArrayLike) -> F64:
        """Each spectrum's magnitudes, scaled to unit length: unchanged by rotation and by contrast."""
        magnitudes = np.abs(self.spectra(boxes))
        # Each order above 0 stands for its mirror image in the full spectrum too.
        power = 2 * np.square(magnitudes).sum(axis=-1, keepdims=True) - np.square(magnitudes[..., :1])
        return np.asarray(magnitudes / np.sqrt(power + 1e-6))
