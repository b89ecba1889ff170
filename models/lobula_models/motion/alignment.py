"""Following one guess at the motion down the pyramid, to a sub-pixel fit and the evidence for it."""

import math
from dataclasses import dataclass

import numpy as np

from lobula_kernels.arrays import F32, U8, Array
from lobula_kernels.lanes import WIDTH
from lobula_kernels.motion import fit, least_squares, patches, wide_field
from lobula_models.camera import Lens
from lobula_models.errors import InputError
from lobula_models.frame import Frame
from lobula_models.motion.geometry import Projection, clear_share, coarse_level

MIN_SUPPORT = 0.42
"""A mover over a sixth of the view touches about a quarter of the patches."""

_LEVELS = 4
_COARSE_PATCHES, _FINE_PATCHES, _MIN_PATCHES = 64, 48, 8
_FIXED_PATCHES = 4
_COARSE_ROUNDS, _FINE_ROUNDS = 4, 3
# In a level's own pixels: how far off a guess and a coarser level's fit may be, and the step that ends a level.
_GUESS_SLACK_PX, _FIT_SLACK_PX, _SETTLED_PX = 0.6, 0.3, 0.2
_MIN_COARSE_SUPPORT = 0.25
# In a level's own pixels. Travel can cancel a tilt's shift and leave only its perspective.
_HIDDEN_TILT_PX = 4.0
_FLAT_ERROR_WIDTHS, _POOR_ERROR_WIDTHS = 0.04 / 320, 0.13 / 320
_NO_MOTION = np.eye(3, dtype=np.float32)


@dataclass
class Match:
    """`shift_px` and `factor` (scale and turn as a complex number) describe `warp` at the picture's centre."""

    warp: F32
    matches: F32
    """Each patch's correlation on each level; NaN if out of view or not reached."""
    shift_px: complex = 0j
    factor: complex = 1 + 0j
    coarse_support: float = 0.0
    support: float = 0.0
    """The share of the view that agrees, on the best of the finer levels."""
    aperture: float = 0.0
    """Texture in the weakest direction over noise; about 1 or less for stripes."""
    error_px: float = math.inf
    depth: int = 0

    def leads(self, other: "Match") -> F32:
        """For each patch that both saw, how much better this explains it, from -1 to 1."""
        # The 0.12 stands for what interpolation leaves, which differs between equally good matches.
        # The coarsest level is left out: where it aliases a pattern, it favours one repeat by chance.
        gaps = np.log((1.12 - other.matches[1:]) / (1.12 - self.matches[1:]))
        gaps = gaps[np.isfinite(gaps)]
        return np.asarray(gaps.clip(-1, 1)) if gaps.size else np.zeros(1, np.float32)


@dataclass
class _Level:
    index: int
    rows: int
    focal_px: float
    patches: Array
    is_cut: bool = False


class Aligner:
    """Call `begin` with two frames, then `follow` for each guess."""

    def __init__(self, lens: Lens, mask: U8 | None) -> None:
        self._projection = Projection(lens)
        coarse = coarse_level(lens.size)
        self._levels: list[_Level] = []
        for index in range(coarse, max(coarse - _LEVELS, -1), -1):
            rows, count = (WIDTH, _COARSE_PATCHES) if index == coarse else (patches.MAX_ROWS, _FINE_PATCHES)
            laid = self._projection.lay_patches(clear_share(mask, lens.size, index), index, rows, count)
            if len(laid) < _MIN_PATCHES:
                raise InputError("the mask hides too much; make it black only where the vehicle shows")
            self._levels.append(_Level(index, rows, lens.fx / 2**index, laid))
        self._rough_depths = min(2, len(self._levels) - 1)
        self._unseen = np.full(
            (len(self._levels), max(len(level.patches) for level in self._levels)), np.nan, np.float32
        )
        self._scratch = np.zeros(patches.MAX_ROWS * WIDTH, np.float32)
        self._work = np.zeros(least_squares.WORK_SHAPE, np.float32)
        self._field = np.zeros((2, patches.PARAMETERS), np.float32)
        self._rest = self._place(_NO_MOTION)
        self._before: tuple[Array, ...] = ()
        self._after: tuple[Array, ...] = ()

    def begin(self, before: Frame, after: Frame) -> None:
        """The caller keeps both frames for as long as it asks about them."""
        self._before, self._after = before.levels, after.levels
        for level in self._levels:
            level.is_cut = False

    def start(self, shift_px: complex, factor: complex) -> Match:
        """A guess, fitted on the coarsest level."""
        lens = self._projection.source
        shift_px += (factor - 1) * (complex(lens.cx, lens.cy) - self._projection.centre)
        cos, sin = factor.real, factor.imag
        warp = np.array(
            (cos, -sin, shift_px.real / lens.fx, sin, cos, shift_px.imag / lens.fy, 0, 0, 1), np.float32
        )
        match = Match(warp.reshape(3, 3), self._unseen.copy())
        match.coarse_support = self._fit(0, match.warp, match.matches, rough=True)[0]
        return match

    def finish(self, match: Match) -> None:
        """Go on down the pyramid for as long as that makes the fit better."""
        if match.coarse_support < _MIN_COARSE_SUPPORT:
            return
        self._descend(match, rough=True)
        if (
            match.support > MIN_SUPPORT
            and match.error_px > _POOR_ERROR_WIDTHS * self._projection.source.size[0]
        ):
            # A wide lens that tilts while it travels needs more perspective than a rough fit allows.
            loose = Match(match.warp, self._unseen.copy())
            self._descend(loose, rough=False, tilt_px=_HIDDEN_TILT_PX)
            if loose.error_px < 0.4 * match.error_px:
                vars(match).update(vars(loose), coarse_support=match.coarse_support)
        self.describe(match)

    def _descend(self, match: Match, rough: bool, tilt_px: float = 0.0) -> None:
        for depth in range(1, len(self._levels)):
            warp = match.warp.copy()
            support, aperture, error_px = self._fit(
                depth, warp, match.matches, rough and depth < self._rough_depths, tilt_px
            )
            if support < 0.8 * MIN_SUPPORT or error_px > 1.5 * match.error_px:
                break
            match.warp, match.error_px, match.depth = warp, error_px, depth
            match.support, match.aperture = max(support, match.support), max(aperture, match.aperture)

    def beside(self, match: Match, offset_px: complex) -> Match:
        """`match` with a further shift, fitted on its finest level, since coarser ones may alias."""
        lens = self._projection.source
        other = Match(match.warp.copy(), self._unseen.copy())
        other.warp[:, 2] += other.warp[:, :2] @ (offset_px.real / lens.fx, offset_px.imag / lens.fy)
        other.support, _, other.error_px = self._fit(match.depth, other.warp, other.matches, rough=False)
        self.describe(other)
        return other

    def dissent(self, match: Match) -> tuple[float, float]:
        """How far from `match` the half of the view that changed most may be, in pixels with a standard error.

        Nothing fixed in the picture is in that half, so it speaks for the ground alone. Also gives the
        correlation that the few patches which changed least have without any motion.
        """
        level = self._levels[1]
        self._compare(level, _NO_MOTION)
        unchanged = level.patches["match"].copy()
        self._compare(level, match.warp)
        seen = np.sort(unchanged[level.patches["seen"]])
        if seen.size < _FIXED_PATCHES:
            return math.inf, 1.0
        shift_px, error_px = fit.dissent(level.patches, level.rows, unchanged <= seen[(seen.size - 1) // 2])
        return (shift_px + error_px) * 2**level.index, float(seen[-_FIXED_PATCHES])

    def describe(self, match: Match) -> None:
        place, steps = self._place(match.warp)
        match.shift_px, match.factor = place - self._rest[0], steps / self._rest[1]

    def rotation(self, match: Match) -> tuple[float, ...]:
        """The camera's rotation about its x, y and z, then their standard errors, in radians."""
        # With depth in the scene, each patch is followed by itself, on a level coarse enough to reach it.
        flat = match.error_px < _FLAT_ERROR_WIDTHS * self._projection.source.size[0]
        level = self._levels[match.depth if flat else 1]
        self._compare(level, match.warp)
        for _ in range(0 if flat else 2):
            wide_field.release(level.patches, level.rows)
            self._compare(level, match.warp)
        return wide_field.rotation(
            level.patches, level.rows, match.warp, level.focal_px, self._work, self._field
        )

    def _place(self, warp: F32) -> tuple[complex, complex]:
        view = self._projection
        x, y, right_x, right_y, below_x, below_y = patches.placement(
            view.centre_rays, warp, view.lens, view.table
        )
        return complex(x, y), complex(right_x + below_y, right_y - below_x)

    def _compare(self, level: _Level, warp: F32) -> None:
        view = self._projection
        if not level.is_cut:
            patches.cut(self._before[level.index], level.patches, level.rows)
            level.is_cut = True
        patches.compare(
            self._after[level.index],
            level.patches,
            level.rows,
            level.index,
            warp,
            view.lens,
            view.table,
            self._scratch,
        )

    def _fit(
        self, depth: int, warp: F32, matches: F32, rough: bool, tilt_px: float = 0.0
    ) -> tuple[float, float, float]:
        """Improve `warp` on one level; gives the support, the aperture and the error in source pixels."""
        level = self._levels[depth]
        slack_px = _FIT_SLACK_PX if depth else _GUESS_SLACK_PX
        for _ in range(_FINE_ROUNDS if depth else _COARSE_ROUNDS):
            self._compare(level, warp)
            support, aperture, moved_px, error_px = fit.improve(
                level.patches,
                level.rows,
                warp,
                level.focal_px,
                slack_px,
                tilt_px,
                rough,
                self._work,
                matches[depth],
            )
            if moved_px < _SETTLED_PX or support < 0.1:
                break
            slack_px = min(moved_px, slack_px)
        return support, aperture, error_px * 2**level.index
