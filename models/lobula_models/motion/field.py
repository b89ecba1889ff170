"""The streaming half of the energy method: from each frame's history to a volume of motion vectors."""

from collections import deque
from functools import lru_cache

import cv2
import numpy as np

from lobula_kernels import pyramid
from lobula_kernels.arrays import F32, U8
from lobula_kernels.fft import aligned_zeros
from lobula_kernels.motion import energy, field
from lobula_models.frame import HISTORY_FRAMES, Coarse, Frame, Size
from lobula_models.motion.geometry import clear_share, coarse_level
from lobula_models.motion.settings import DEFAULTS, MotionSettings

ROWS, COLUMNS, SLICES = 6, 8, 4
VOLUME_SHAPE = (2, SLICES, ROWS, COLUMNS)
"""x and y, then time from old to new, then the cells."""

_LEVELS = 3
_MIN_FRAMES = 5
_MAX_GAP_PERIODS = 4
# The noise in a still cell's opponent share.
_MIN_QUIET = 0.02
# The temporal filters' answer to brightness that swings by about 4% at a third of the frame rate.
_FLICKER = 0.012


@lru_cache(maxsize=256)
def _taps_by_age(gaps: tuple[int, ...]) -> F32:
    """Temporal taps for frames this many periods apart, newest first. Lost frames are interpolated."""
    ages = np.cumsum((0, *gaps))
    wanted = np.arange(energy.RADIUS, -energy.RADIUS - 1, -1) + min(energy.RADIUS, ages[-1] / 2)
    taps = np.zeros((HISTORY_FRAMES, energy.ORDERS), np.float32)
    taps[: len(ages)] = (
        np.array([np.interp(wanted, ages, one) for one in np.eye(len(ages))]) @ energy.derivative_taps().T
    )
    return taps


class _Level:
    def __init__(self, start: int, height: int, width: int, every: int) -> None:
        self.start, self.width, self.count = start, width, height * width
        rows = np.arange(height, dtype=np.int64)
        self.bands = np.where(rows % every == every - 1, rows * ROWS // height, -1)
        self.scratch = energy.scratch_for(height, width)
        self.sums = aligned_zeros((ROWS, energy.CHANNELS, energy.padded(width)), np.float32)


class EnergyField:
    """After `step` gives True, `volume`, `scene`, `still_share` and `t_ns` describe the last few frames."""

    def __init__(self, size: Size, settings: MotionSettings = DEFAULTS, mask: U8 | None = None) -> None:
        first = coarse_level(size)
        table = pyramid.layout(size[1], size[0])[first:].tolist()
        # The filters leave little detail, so on the largest level every other row is enough.
        self._levels = [
            _Level(start - table[0][0], height, width, 1 if index else 2)
            for index, (start, height, width) in enumerate(table[:_LEVELS])
        ]
        self._tail = sum(height * width for _, height, width in table)
        self._settings = settings
        self._quiet_s = field.OPPONENT_PER_PX * settings.still_widths_s * table[0][2]
        self._cell_pixels = self._levels[0].count / (2 * ROWS * COLUMNS)
        visible = cv2.resize(clear_share(mask, size, first), (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
        self.clear = np.asarray(visible >= min(0.75, visible.max()))
        """Which cells the mask leaves."""
        self._clear_cells = np.flatnonzero(self.clear).astype(np.int64)
        self._ring = aligned_zeros((HISTORY_FRAMES, energy.padded(self._tail) + energy.SPARE), np.float32)
        self._slot = 0
        self._newest: Coarse | None = None
        self._weights = np.zeros((HISTORY_FRAMES, energy.ORDERS), np.float32)
        self._cells = np.zeros((len(self._levels), ROWS, COLUMNS, energy.CHANNELS), np.float32)
        self._cell_rows = self._cells.reshape(len(self._levels), ROWS * COLUMNS, -1)
        self._ratings = np.zeros(len(self._levels), np.float32)
        self._votes = np.zeros(len(field.SCENES), np.int64)
        self._vectors = np.zeros((2, ROWS * COLUMNS), np.float32)
        self._slices: deque[tuple[int, float]] = deque(maxlen=SLICES)
        self.vectors: F32 = self._vectors.reshape(2, ROWS, COLUMNS)
        self.volume: F32 = np.zeros(VOLUME_SHAPE, np.float32)
        self.scene, self.still_share, self.t_ns = field.SCENES[field.UNSTRUCTURED], 0.0, 0

    def step(self, frame: Frame) -> bool:
        """False until enough frames have come without a long gap."""
        if self._take(frame.history) > SLICES:
            self._slices.clear()
        gaps, period_ns = _spacing(frame.history)
        if len(gaps) + 1 < _MIN_FRAMES:
            self._slices.clear()
            return False
        coarsest, settings = self._levels[-1], self._settings
        flicker = field.weigh(
            self._ring, coarsest.start, coarsest.count, self._slot, _taps_by_age(gaps), self._weights
        )
        for level, cells in zip(self._levels, self._cells, strict=True):
            energy.accumulate(
                self._ring,
                level.start,
                level.width,
                self._weights,
                level.bands,
                settings.normalise,
                *level.scratch,
                level.sums,
            )
            field.pool(level.sums, level.width, cells)
        quiet = max(self._quiet_s * period_ns / 1e9, _MIN_QUIET)
        field.describe(
            self._cell_rows,
            self._clear_cells,
            self._cell_pixels,
            quiet,
            settings.min_dispersion,
            settings.normalise,
            self._ratings,
            self._vectors,
            self._votes,
        )
        votes = self._votes.tolist()
        self.scene = field.SCENES[field.FLICKER if flicker > _FLICKER else _commonest(votes)]
        lag_ns = round(min(energy.RADIUS, sum(gaps) / 2) * period_ns)
        self._push(frame.t_ns - lag_ns, votes[field.STATIC] / len(self._clear_cells))
        return True

    def _take(self, history: tuple[Coarse, ...]) -> int:
        """Copy the frames that are new to the ring, and count them."""
        fresh = history[history.index(self._newest) + 1 :] if self._newest in history else history
        for coarse in fresh:
            self._slot = (self._slot + 1) % HISTORY_FRAMES
            self._ring[self._slot, : self._tail] = coarse.flat[-self._tail :]
        self._newest = history[-1]
        return len(fresh)

    def _push(self, t_ns: int, still_share: float) -> None:
        if self._slices:
            self.volume[:, :-1] = self.volume[:, 1:]
            self.volume[:, -1] = self.vectors
        else:
            self.volume[:] = self.vectors[:, None]
        self._slices.append((t_ns, still_share))
        self.t_ns = (self._slices[0][0] + t_ns) // 2
        self.still_share = sum([share for _, share in self._slices]) / len(self._slices)


def _spacing(history: tuple[Coarse, ...]) -> tuple[tuple[int, ...], int]:
    """The gaps between frames in whole periods, newest first and back to any long one, and the period."""
    intervals = [history[index].t_ns - history[index - 1].t_ns for index in range(len(history) - 1, 0, -1)]
    period_ns = sorted(intervals)[(len(intervals) - 1) // 2] if intervals else 0
    gaps = [round(interval / period_ns) or 1 for interval in intervals] if period_ns else [1] * len(intervals)
    if gaps and max(gaps) > _MAX_GAP_PERIODS:
        del gaps[[gap > _MAX_GAP_PERIODS for gap in gaps].index(True) :]
    return tuple(gaps), period_ns


def _commonest(votes: list[int]) -> int:
    """The scene type of most cells. Rest and travel vote together, as do the two kinds of disorder."""
    for kin in ((field.STATIC, field.COHERENT), (field.INCOHERENT, field.SCINTILLATION)):
        lesser, greater = kin if votes[kin[0]] < votes[kin[1]] else kin[::-1]
        votes = votes.copy()
        votes[greater], votes[lesser] = votes[greater] + votes[lesser], 0
    return votes.index(max(votes))
