"""Laying the pad's picture over a frame, and judging whether the pad is really there."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lobula_kernels import pad_align, pad_judge, pad_window
from lobula_kernels.arrays import F32, F64
from lobula_kernels.pad_align import BLOCK, DRAWN, MASK, PATCH, VALID, U, V, X, Y
from lobula_models.frame import Frame
from lobula_models.pad.flaw import worst_flaw
from lobula_models.pad.model import REACH, SAMPLE_SIDES, PadModel
from lobula_models.pad.photo import RING_RADIUS
from lobula_models.pad.plane import Plane

MIN_RADIUS_PX = 6.0
MAX_RADIUS_PX = 50_000.0
MIN_ASPECT = 0.3
"""Of a pad seen 72 degrees off its normal."""
_MIN_WINDOW_PX = 8
_MAX_ELONGATION = 1.5
_MAX_INSET = 0.15
_BLEED = 0.7
"""The square of how deep the ground bleeds into the sheet, over the blur's summed variances."""


@dataclass(frozen=True)
class Placement:
    """Where the pad lies in a frame."""

    pad_from_plane: F64
    x: float
    y: float
    axes_px: tuple[float, float, float, float]
    """At the centre, the x and y of one half side towards the pad's right, then towards its bottom."""
    radius: float
    """The longest that half a side is in any direction."""
    blur_px2: tuple[float, float, float]
    """Covariance: xx, xy, yy."""

    @property
    def centre(self) -> complex:
        return complex(self.x, self.y)

    def bearing_rad(self, from_top_rad: float) -> float:
        """The angle in the picture of a line from the centre, given clockwise from the pad's top."""
        a, b, c, d = self.axes_px
        right, down = math.sin(from_top_rad), -math.cos(from_top_rad)
        return math.atan2(b * right + d * down, a * right + c * down)


def place(
    plane: Plane, pad_from_plane: F64, x: float, y: float, blur_px2: tuple[float, float, float]
) -> Placement | None:
    """The placement whose centre is near pixel (x, y), or None if no camera could see a pad so."""
    x, y, a, b, c, d = pad_window.locate(pad_from_plane, plane.grid, plane.cell_px, x, y)
    turning, skewing = math.hypot(a + d, b - c) / 2, math.hypot(a - d, b + c) / 2
    radius = turning + skewing
    if MIN_RADIUS_PX <= radius <= MAX_RADIUS_PX and turning - skewing >= MIN_ASPECT * radius:
        return Placement(pad_from_plane, x, y, (a, b, c, d), radius, blur_px2)
    return None


def moved(plane: Plane, placement: Placement, centre: complex) -> Placement | None:
    """The same look, with the centre at another pixel."""
    x, y = centre.real, centre.imag
    (old_x, old_y), (new_x, new_y) = plane.point(placement.x, placement.y), plane.point(x, y)
    pad_from_plane = placement.pad_from_plane @ ((1, 0, old_x - new_x), (0, 1, old_y - new_y), (0, 0, 1))
    return place(plane, pad_from_plane, x, y, placement.blur_px2)


def turned(plane: Plane, placement: Placement, turn_rad: float) -> Placement | None:
    """The same, with the pad turned about its centre."""
    cos, sin = math.cos(turn_rad), math.sin(turn_rad)
    pad_from_plane = ((cos, sin, 0), (-sin, cos, 0), (0, 0, 1)) @ placement.pad_from_plane
    return place(plane, pad_from_plane, placement.x, placement.y, placement.blur_px2)


def cut(frame: Frame, x: float, y: float, step_px: float, patch: F32, valid: F32) -> None:
    """Fill a patch centred on pixel (x, y) from the pyramid level that suits its step."""
    level = min(max(math.floor(math.log2(step_px * 1.15)), 0), len(frame.levels) - 1)
    shrink, (height, width) = 0.5**level, patch.shape
    left, top = x + 0.5 - step_px * (width - 1) / 2, y + 0.5 - step_px * (height - 1) / 2
    pad_window.cut(frame.levels[level], left * shrink - 0.5, top * shrink - 0.5, step_px * shrink, patch, valid)


class Window(NamedTuple):
    """A grid of samples over the part of the pad that is in the frame."""

    x: float
    y: float
    step_px: float
    width: int
    height: int


def window_over(frame: Frame, placement: Placement, samples: int) -> Window | None:
    """About `samples` squared of them, in whole blocks."""
    a, b, c, d = placement.axes_px
    half_x, half_y = REACH * math.hypot(a, c), REACH * math.hypot(b, d)
    left, right = max(placement.x - half_x, -0.5), min(placement.x + half_x, frame.size[0] - 0.5)
    top, bottom = max(placement.y - half_y, -0.5), min(placement.y + half_y, frame.size[1] - 0.5)
    across, down = right - left, bottom - top
    if min(across, down) < _MIN_WINDOW_PX:
        return None
    stretch = min(max(math.sqrt(across / down), 1 / _MAX_ELONGATION), _MAX_ELONGATION)
    width, height = (BLOCK * round(samples * share / BLOCK) for share in (stretch, 1 / stretch))
    return Window((left + right) / 2, (top + bottom) / 2, max(across / width, down / height), width, height)


class Evidence(NamedTuple):
    """Shares are of the edges that the pad would show in the frame."""

    edges: float
    """Their length, in samples."""
    matched: float
    """The share that the frame has too."""
    exact: float
    """The share that it has with the very same shape."""
    spokes: float
    """As `matched`, of the edges that are no circles. Other round things fail here."""
    clutter: float
    """The share of the pad's area with edges that it should not have."""
    softness: float
    """How many samples wide blur makes an edge."""
    looseness: float
    """The standard error of the fit, in samples. Straight edges alone let the pad slide along them."""
    flaw: float
    """How far the worst spot is from its shade, as a share of the contrast. 0 for a pad that may be covered."""


class Care(NamedTuple):
    rounds: int
    settled: float
    """A step of under this many samples is the last."""
    keystone_damping: float


ROUGH = Care(8, 0.2, 0.05)
FINE = Care(8, 0.1, 0.002)


class Fitter:
    """Call `refine`; `explained` and `evidence` then tell of the placement that it returned."""

    def __init__(self) -> None:
        most = (SAMPLE_SIDES[-1] + BLOCK) ** 2
        self._buffer = np.zeros(pad_align.WORK_ROWS * most, np.float32)
        self._cells = np.zeros((most // pad_judge.CELL**2, pad_judge.SUMS), np.float32)
        self._rows = self._buffer.reshape(pad_align.WORK_ROWS, 1, most)
        self._blur = np.zeros(3)
        self._looseness = self.explained = 0.0
        """The share of the pad's contrast that the frame bears out."""

    def refine(
        self, frame: Frame, plane: Plane, model: PadModel, start: Placement, samples: int, care: Care
    ) -> Placement | None:
        window = window_over(frame, start, samples)
        if window is None:
            return None
        local_from_plane, step_px = self._load(frame, plane, window), window.step_px
        (a, b, c, d), (xx, xy, yy), area_px2 = start.axes_px, start.blur_px2, step_px**2
        half_side_px = math.sqrt(a * d - b * c)
        # Blur mixes the ground into the sheet's edge.
        inset = min(math.sqrt(0.6 * max(area_px2, 1) + _BLEED * max(xx + yy, 0)) / half_side_px, _MAX_INSET)
        rim = (model.half_size[0] - inset, model.half_size[1] - inset, REACH)
        self._blur[:] = xx / area_px2, xy / area_px2, yy / area_px2
        work, texture = self._rows.reshape(pad_align.WORK_ROWS, -1), model.texture(step_px / half_side_px)
        fitted = start.pad_from_plane.copy()
        self.explained, self._looseness = pad_align.align(
            work, window.width, texture, rim, local_from_plane, fitted, self._blur, *care
        )
        xx, xy, yy = self._blur.tolist()
        return place(plane, fitted, start.x, start.y, (xx * area_px2, xy * area_px2, yy * area_px2))

    def _load(self, frame: Frame, plane: Plane, window: Window) -> F64:
        x, y, step_px, width, height = window
        rows = self._rows = self._buffer[: pad_align.WORK_ROWS * width * height].reshape(-1, height, width)
        cut(frame, x, y, step_px, rows[PATCH], rows[VALID])
        local_from_plane = plane.local_from_plane(x, y, step_px)
        pad_window.place_samples(plane.grid, plane.cell_px, x, y, step_px, local_from_plane, rows[X : Y + 1])
        return local_from_plane

    def evidence(self, model: PadModel) -> Evidence:
        rows, (xx, _, yy) = self._rows, self._blur.tolist()
        cells = self._cells[: rows[0].size // pad_judge.CELL**2]
        layers = rows[PATCH], rows[DRAWN], rows[MASK], rows[U], rows[V]
        shares = pad_judge.judge(*layers, cells)
        # What lay outside a photograph's ring need not be pad.
        flaw = 0.0 if model.coverable else worst_flaw(*layers, RING_RADIUS if model.cut_out else REACH)
        return Evidence(*shares, math.sqrt(1 + max(xx + yy, 0)), self._looseness, flaw)
