"""What the scan sees of a window: regions of the Integral DFT, made into features."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lobula_kernels.arrays import F32, F64, I64
from lobula_kernels.objects import features, integral_dft
from lobula_models.objects.machines import Affine, Gaussian
from lobula_models.scratch import scratch

CELL_PX = 3
WINDOW_CELLS = 8
"""Each scale is resampled so that the object is this many cells across; the stride is one cell."""
WINDOW_PX = CELL_PX * WINDOW_CELLS
MARGIN_CELLS = 5
"""How far from a window's centre its regions reach."""

_RINGS = np.array(
    [
        [(x, y) for x, y in [(a, 0), (d, d), (0, a), (-d, d), (-a, 0), (-d, -d), (0, -a), (d, -d)]]
        for a, d in [(1, 1), (2, 2), (4, 3)]
    ],
    np.int64,
)
_RING_REACH = MARGIN_CELLS - 1
_BOX_FLOOR = 36.0
_WINDOW_FLOOR = 4.0
_THESIS_BINS = 32

_Region = tuple[I64, F32]


def _region(*boxes: tuple[int, int, int, int, float]) -> _Region:
    """From boxes of (left, top, right, bottom, weight), in cells from the window's centre."""
    table = np.array(boxes)
    return table[:, :4].astype(np.int64) + MARGIN_CELLS, table[:, 4].astype(np.float32)


def _square(half_side: float) -> _Region:
    """Between whole cells, a blend of the two nearest squares."""
    low = math.floor(half_side)
    shares = ((low, low + 1 - half_side), (low + 1, half_side - low))
    return _region(*((-half, -half, half, half, share) for half, share in shares if share))


def _slide(table: F64, region: _Region, rows: int, columns: int) -> F32:
    spectra = scratch("spectra", rows, table.shape[1], columns)
    integral_dft.slide_region(table, *region, spectra)
    return spectra


class Rings:
    """Boxes of 2x2 cells at the centre and on rings, each order coupled to the angle around its ring."""

    orders = features.RING_ORDERS
    reach = 1
    centres = integral_dft.bin_centres(0)
    count = features.ring_feature_count(len(_RINGS))
    _box = _region((-MARGIN_CELLS, -MARGIN_CELLS, 2 - MARGIN_CELLS, 2 - MARGIN_CELLS, 1))

    def features(self, table: F64, rows: int, columns: int) -> F32:
        """Shaped (row, column, feature). The first window is centred `MARGIN_CELLS` into the table."""
        nothing = Affine(np.zeros((1, self.count), np.float32), np.zeros(1, np.float32))
        return self._run(table, rows, columns, nothing, self.count)[1].transpose(0, 2, 1)

    def scores(self, table: F64, rows: int, columns: int, machine: Affine | Gaussian) -> F32:
        assert isinstance(machine, Affine)
        return self._run(table, rows, columns, machine, 0)[0]

    def _run(self, table: F64, rows: int, columns: int, machine: Affine, kept: int) -> tuple[F32, F32]:
        spectra = _slide(table, self._box, rows + 2 * _RING_REACH, columns + 2 * _RING_REACH)
        features.compress(spectra, _BOX_FLOOR)
        scores, found = scratch("scores", rows, columns), np.empty((rows, kept, columns), np.float32)
        features.score_rings(
            spectra, _RINGS, _WINDOW_FLOOR, machine.weights[0], machine.offsets[0], scores, found
        )
        return scores, found


@dataclass(frozen=True)
class Published:
    """The thesis's features: magnitudes of two concentric squares, or with no `ratio`, the window's halves."""

    ratio: float | None
    """The outer square's side over the inner one's."""

    orders = _THESIS_BINS // 2
    reach = 2
    centres = integral_dft.bin_centres(_THESIS_BINS)

    @cached_property
    def _regions(self) -> list[_Region]:
        half = WINDOW_CELLS // 2
        if self.ratio:
            return [_square(half), _square(half / self.ratio)]
        return [_region((-half, -half, half, 0, 1)), _region((-half, 0, half, half, 1))]

    @property
    def count(self) -> int:
        return 2 * (self.orders + 1 if self.ratio else 2 * self.orders + 1)

    def features(self, table: F64, rows: int, columns: int) -> F32:
        found = scratch("features", rows, columns, self.count)
        for place, region in enumerate(self._regions):
            spectra = _slide(table, region, rows, columns)
            features.normalise(spectra, _BOX_FLOOR, not self.ratio, found, place * self.count // 2)
        return found

    def scores(self, table: F64, rows: int, columns: int, machine: Affine | Gaussian) -> F32:
        return machine(self.features(table, rows, columns).reshape(-1, self.count)).reshape(rows, columns)


Regions = Rings | Published
