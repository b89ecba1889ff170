"""Laying the pad's picture over a frame, and judging whether the pad is really there."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lobula_kernels import pad_align, pad_judge, pad_window
from lobula_kernels.jit import F32, F64
from lobula_kernels.pad_align import BLOCK, DRAWN, MASK, PATCH, VALID, U, V, X, Y
from lobula_models.frame import Frame
from lobula_models.pad.model import REACH, SAMPLE_SIDES, PadModel
from lobula_models.pad.plane import Plane

MIN_RADIUS_PX = 6.0
MAX_RADIUS_PX = 50_000.0
MIN_ASPECT = 0.3
"""Of a pad seen 72 degrees off its normal."""
_MIN_WINDOW_PX = 8
_MAX_ELONGATION = 1.5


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


def moved(plane: Plane, placement: Placement, x: float, y: float) -> Placement | None:
    """The same look, with the centre at pixel (x, y)."""
    (old_x, old_y), (new_x, new_y) = plane.point(placement.x, placement.y), plane.point(x, y)
    pad_from_plane = placement.pad_from_plane @ ((1, 0, old_x - new_x), (0, 1, old_y - new_y), (0, 0, 1))
    return place(plane, pad_from_plane, x, y, placement.blur_px2)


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
    edges: float
    matched: float
    exact: float
    spokes: float
    spoke_edges: float
    clutter: float
    contrast: float


class Fitter:
    """`refine`, then `evidence` for the placement that it returned."""

    def __init__(self) -> None:
        most = (SAMPLE_SIDES[-1] + BLOCK) ** 2
        self._buffer = np.zeros(pad_align.WORK_ROWS * most, np.float32)
        self._cells = np.zeros((most // pad_judge.CELL**2, pad_judge.SUMS), np.float32)
        self._system = np.zeros((11, 12))
        self._rows = self._buffer.reshape(pad_align.WORK_ROWS, 1, most)
        self.matched = 0.0
        self.softness = 1.0

    def refine(
        self,
        frame: Frame,
        plane: Plane,
        model: PadModel,
        start: Placement,
        samples: int,
        rounds: int,
        settled: float,
        damping: float,
    ) -> Placement | None:
        window = window_over(frame, start, samples)
        if window is None:
            return None
        x, y, step_px, width, height = window
        rows = self._rows = self._buffer[: pad_align.WORK_ROWS * width * height].reshape(-1, height, width)
        cut(frame, x, y, step_px, rows[PATCH], rows[VALID])
        local_from_plane = plane.local_from_plane(x, y, step_px)
        left, top = x - step_px * (width - 1) / 2, y - step_px * (height - 1) / 2
        pad_window.place_samples(
            plane.grid, plane.cell_px, left, top, step_px, local_from_plane, rows[X : Y + 1]
        )
        pad_from_local = start.pad_from_plane @ np.linalg.inv(local_from_plane)
        pad_from_local /= pad_from_local[2, 2]
        a, b, c, d = start.axes_px
        px_per_unit = math.sqrt(a * d - b * c)
        blur = np.array(start.blur_px2) / step_px**2
        # Blur mixes the ground into the sheet's edge.
        edge = min(
            1.2
            * math.sqrt(0.4 * max(step_px, 1) ** 2 + max(start.blur_px2[0] + start.blur_px2[2], 0) / 2)
            / px_per_unit,
            0.15,
        )
        rim = (model.half_size[0] - edge, model.half_size[1] - edge, REACH)
        texture = model.texture(step_px / px_per_unit)
        work = rows.reshape(pad_align.WORK_ROWS, -1)
        self.matched = pad_align.align(
            work, width, texture, rim, pad_from_local, blur, self._system, rounds, settled, damping
        )
        xx, xy, yy = blur.tolist()
        self.softness = math.sqrt(1 + xx + yy)
        blur_px2 = (xx * step_px**2, xy * step_px**2, yy * step_px**2)
        return place(plane, pad_from_local @ local_from_plane, start.x, start.y, blur_px2)

    def evidence(self) -> Evidence:
        rows = self._rows
        cells = self._cells[: rows[0].size // pad_judge.CELL**2]
        return Evidence(*pad_judge.judge(rows[PATCH], rows[DRAWN], rows[MASK], rows[U], rows[V], cells))
