"""Two-frame flow: the shift, turn and scale of the ground between one frame and the next."""

import cmath
import math
from dataclasses import dataclass, field

import numpy as np

from lobula_kernels.jit import F32, U8, Array
from lobula_kernels.lanes import WIDTH
from lobula_kernels.motion import fit, patches
from lobula_kernels.motion.search import identical
from lobula_models.camera import Lens
from lobula_models.errors import InputError
from lobula_models.frame import Frame, Size
from lobula_models.motion.geometry import Projection, clear_share, coarse_level
from lobula_models.motion.search import CoarseSearch

_NOMINAL_FOV_DEG = 60.0
_LEVELS = 4
_COARSE_PATCHES, _FINE_PATCHES = 64, 48
_MIN_PATCHES = 8
_FREEDOM = 0.3
_COARSE_FREEDOM = 0.1
_MIN_COARSE = 0.25
_MIN_SUPPORT = 0.42
_GOOD = 0.7
_RIVAL = 0.6
_MARGIN = 0.15
_MIN_PEAK = 3.0
_MAX_ERROR = 0.25
_STILL_SUPPORT = 0.6
_APERTURE = 1.3


@dataclass(frozen=True)
class Flow:
    """Pixel p of the earlier frame became c + scale * R(rotation_rad) * (p - c) + flow_px, c the centre.

    With a `reason`, `quality` is 0 and the motion must not be used.
    """

    quality: float
    reason: str | None
    dt_s: float | None = None
    flow_px: tuple[float, float] = (0.0, 0.0)
    rotation_rad: float = 0.0
    scale: float = 1.0
    error_px: float = math.inf
    """The expected error of `flow_px`."""
    flow_tan: tuple[float, float] = (0.0, 0.0)
    """The undistorted shift at the principal point, in focal lengths."""


@dataclass
class _Level:
    index: int
    rows: int
    focal_px: float
    patches: Array
    cut_from: Frame | None = None


@dataclass
class _Match:
    """One guess at the motion, as far as it has been followed down the pyramid."""

    warp: F32
    matches: F32
    support: float = 0.0
    aperture: float = 0.0
    error_px: float = math.inf
    depth: int = 0
    log: list = field(default_factory=list)


class TwoFrameFlow:
    """`step(frame)` gives the motion since the last frame given. `mask` is black where the view is hidden."""

    def __init__(self, size: Size, lens: Lens | None = None, mask: U8 | None = None) -> None:
        coarse = coarse_level(size)
        if lens is not None and lens.size != size:
            raise InputError(f"the lens is for pictures of {lens.size}, not {size}; use `lens.resized(size)`")
        self._size = size
        self._projection = Projection(lens or Lens.from_fov(size, _NOMINAL_FOV_DEG))
        self._search = CoarseSearch(clear_share(mask, size, coarse))
        self._levels = []
        for index in range(coarse, max(coarse - _LEVELS, -1), -1):
            rows, count = (WIDTH, _COARSE_PATCHES) if index == coarse else (patches.MAX_ROWS, _FINE_PATCHES)
            laid = self._projection.lay_patches(clear_share(mask, size, index), index, rows, count)
            if len(laid) < _MIN_PATCHES:
                raise InputError("the mask hides too much; make it black only where the vehicle shows")
            self._levels.append(_Level(index, rows, self._projection.source.fx / 2**index, laid))
        self._matches_shape = len(self._levels), max(len(level.patches) for level in self._levels)
        self._scratch = np.zeros(patches.MAX_ROWS * WIDTH, np.float32)
        self._work = np.zeros(fit.WORK_SHAPE, np.float32)
        self._previous: Frame | None = None
        self._last: Flow | None = None
        self._contrast = 0.0
        self._origin = self._place(np.eye(3, dtype=np.float32))

    def step(self, frame: Frame) -> Flow:
        if frame.size != self._size:
            raise InputError(f"this frame is {frame.size} but the flow was set up for {self._size}")
        before = self._previous
        dt_s = None if before is None else (frame.t_ns - before.t_ns) / 1e9
        if before is not None and identical(before.gray, frame.gray):
            return Flow(0.0, "blank" if self._contrast < 0.05 else "frozen", dt_s)
        self._previous = frame
        self._contrast = self._search.advance(frame.levels[self._levels[0].index])
        if before is None:
            return Flow(0.0, "first_frame")
        flow = self._measure(before, frame, dt_s)
        self._last = flow if flow.error_px < math.inf else None
        return flow

    def _measure(self, before: Frame, after: Frame, dt_s: float) -> Flow:
        found: list[_Match] = []
        self.found = found
        for factor in self._factors(dt_s):
            peaks = self._search.shifts(factor)
            for x, y, height in peaks:
                best = max((m.support for m in found), default=0.0)
                if height < _RIVAL * peaks[0][2] and (best > _GOOD or height < _MIN_PEAK):
                    break
                self._try(complex(x, y) * 2 ** self._levels[0].index, factor, before, after, found)
            if any(m.support > _GOOD for m in found):
                break
        if not any(m.support > _GOOD for m in found) and self._last is not None and self._last.dt_s:
            ratio = dt_s / self._last.dt_s
            if ratio < 4:
                factor = cmath.rect(self._last.scale**ratio, self._last.rotation_rad * ratio)
                self._try(complex(*self._last.flow_px) * ratio, factor, before, after, found)
        found = [m for m in found if m.support > _MIN_SUPPORT]
        if not found:
            return Flow(0.0, "no_match", dt_s)
        best = found[0]
        for m in found[1:]:
            if _lead(m, best) > 0:
                best = m
        reason = None
        shift, factor = self._motion(best.warp)
        if any(m is not best and _lead(best, m) < _MARGIN for m in found) or best.aperture < _APERTURE:
            reason = "ambiguous"
        elif best.error_px > _MAX_ERROR * max(self._size) / 320:
            reason = "weak_texture"
        elif abs(shift) + abs(factor - 1) * 100 < 0.3 and best.support < _STILL_SUPPORT:
            reason = "fixed_pattern"
        quality = 0.0 if reason else 1 / (1 + (best.error_px / 0.1) ** 2)
        self.best = best
        tan = float(best.warp[0, 2]), float(best.warp[1, 2])
        return Flow(
            quality,
            reason,
            dt_s,
            (shift.real, shift.imag),
            cmath.phase(factor),
            abs(factor),
            best.error_px,
            tan,
        )

    def rotation(self):
        level, p = self._levels[self.best.depth], self._projection
        patches.compare(
            self._previous.levels[level.index],
            level.patches,
            level.rows,
            level.index,
            self.best.warp,
            p.lens,
            p.table,
            self._scratch,
        )
        return fit.rotation(
            level.patches,
            level.rows,
            self.best.warp,
            level.focal_px,
            self._work,
            self._scratch[:16].reshape(2, 8),
        )

    def _factors(self, dt_s):
        first = 1 + 0j
        if self._last is not None and self._last.dt_s:
            ratio = min(dt_s / self._last.dt_s, 3)
            expected = cmath.rect(self._last.scale**ratio, self._last.rotation_rad * ratio)
            if abs(expected - 1) > 0.025:
                yield expected
        yield first
        for factor in self._search.factors(3):
            if abs(factor - 1) > 0.01:
                yield factor

    def _place(self, warp: F32) -> tuple[complex, complex]:
        p = self._projection
        x, y, right_x, right_y, below_x, below_y = patches.placement(p.centre_rays, warp, p.lens, p.table)
        return complex(x, y), complex(right_x + below_y, right_y - below_x)

    def _motion(self, warp: F32) -> tuple[complex, complex]:
        place, steps = self._place(warp)
        return place - self._origin[0], steps / self._origin[1]

    def _try(self, shift: complex, factor: complex, before: Frame, after: Frame, found: list[_Match]) -> None:
        lens = self._projection.source
        shift += (factor - 1) * (complex(lens.cx, lens.cy) - self._projection.centre)
        a, b = factor.real, factor.imag
        warp = np.array([[a, -b, shift.real / lens.fx], [b, a, shift.imag / lens.fy], [0, 0, 1]], np.float32)
        match = _Match(warp, np.full(self._matches_shape, np.nan, np.float32))
        best = max((m.support for m in found), default=0.0)
        kept = warp.copy()
        for depth, level in enumerate(self._levels):
            support, aperture, error = self._refine(level, depth, match, before, after)
            match.log.append((round(support, 2), round(aperture, 1), round(error, 3)))
            if depth == 0:
                if support < max(_MIN_COARSE, best - 0.35):
                    return
                if self._known(warp, found):
                    return
            elif support > _MIN_SUPPORT * 0.8 and error < 1.5 * match.error_px:
                match.support, match.error_px = max(support, match.support), error
                match.aperture = max(aperture, match.aperture)
                kept = warp.copy()
                match.depth = depth
            else:
                break
        match.warp = kept
        if match.support and not self._known(kept, found):
            found.append(match)

    def _known(self, warp, found):
        if not found:
            return False
        shift, factor = self._motion(warp)
        for m in found:
            s, f = self._motion(m.warp)
            if abs(s - shift) + abs(f - factor) * self._size[0] / 3 < 0.3 * 2 ** self._levels[0].index:
                return True
        return False

    def _refine(self, level, depth, match, before, after):
        p = self._projection
        if level.cut_from is not before:
            patches.cut(before.levels[level.index], level.patches, level.rows)
            level.cut_from = before
        slack = 0.3 if depth else 0.6
        for round_ in range(3 if depth else 5):
            patches.compare(
                after.levels[level.index],
                level.patches,
                level.rows,
                level.index,
                match.warp,
                p.lens,
                p.table,
                self._scratch,
            )
            freedom = _FREEDOM if depth or round_ else _COARSE_FREEDOM
            support, aperture, moved, error = fit.improve(
                level.patches,
                level.rows,
                match.warp,
                level.focal_px,
                slack,
                freedom,
                self._work,
                match.matches[depth],
            )
            if moved < 0.15 or support < 0.1:
                break
            slack = min(moved, slack)
        return support, aperture, error * 2**level.index


def _lead(one: _Match, other: _Match) -> float:
    gaps = np.log((1.03 - other.matches) / (1.03 - one.matches))
    gaps = gaps[np.isfinite(gaps)]
    return float(np.clip(gaps, -1, 1).mean()) if gaps.size else 0.0
