"""Two-frame flow: the shift, turn and scale of the ground between one frame and the next."""

import cmath
import math
from dataclasses import dataclass

from lobula_kernels.arrays import U8
from lobula_kernels.motion.search import identical
from lobula_models.camera import Lens
from lobula_models.errors import InputError
from lobula_models.frame import Frame, Size
from lobula_models.motion.alignment import Aligner, Match
from lobula_models.motion.candidates import Candidates, Motion, Yardstick
from lobula_models.motion.geometry import clear_share, coarse_level
from lobula_models.motion.objections import Objections
from lobula_models.motion.rivals import Rivals
from lobula_models.motion.search import CoarseSearch

# Without a lens the fit needs only some focal length, to keep its parameters of like size.
_NOMINAL_FOV_DEG = 60.0
_BLANK_CONTRAST = 0.2
# In pixels of a picture 320 wide: the error that halves the quality, and the change that calls for a search.
_HALF_QUALITY_PX, _SURPRISE_PX = 0.1, 4.0
_MAX_PERIODS = 4
# Frames that a motion is carried on for, once two searches in a row have agreed on it.
_CARRIED_FRAMES = 32


@dataclass(slots=True)
class Flow:
    """Pixel p of the earlier frame became c + scale * R(rotation_rad) * (p - c) + flow_px, c the centre.

    With a `reason`, `quality` is 0 and the motion, at best a guess, must not be used.
    """

    quality: float
    reason: str | None
    dt_s: float | None = None
    flow_px: tuple[float, float] = (0.0, 0.0)
    rotation_rad: float = 0.0
    scale: float = 1.0
    error_px: float = math.inf
    """The standard error of `flow_px`."""
    flow_tan: tuple[float, float] = (0.0, 0.0)
    """The undistorted shift at the principal point, in focal lengths."""


class TwoFrameFlow:
    """`step(frame)` gives the motion since the last frame given. `mask` is black where the view is hidden."""

    def __init__(self, size: Size, lens: Lens | None = None, mask: U8 | None = None) -> None:
        coarse = coarse_level(size)
        if lens is not None and lens.size != size:
            raise InputError(f"the lens is for pictures of {lens.size}, not {size}; use `lens.resized(size)`")
        self._size, self._coarse, self._measure = size, coarse, Yardstick(size)
        self._search = CoarseSearch(clear_share(mask, size, coarse))
        self._aligner = Aligner(lens or Lens.from_fov(size, _NOMINAL_FOV_DEG), mask)
        self._candidates = Candidates(size, self._search, self._aligner)
        self._rivals = Rivals(size, self._aligner, self._candidates)
        self._objections = Objections(size, self._aligner, self._rivals)
        self._frames: tuple[Frame, ...] = ()
        self._searched = False
        """Whether the search holds the last frame."""
        self._blank = False
        self._best: Match | None = None
        self._best_dt_s = 0.0
        self._trusted, self._frames_to_carry = False, 0

    def allow_slips(self) -> None:
        """Save time where a slip by one repeat of a fine pattern does no harm."""
        self._rivals.checks_repeats = False

    def step(self, frame: Frame) -> Flow:
        if frame.size != self._size:
            raise InputError(f"this frame is {frame.size} but the flow was set up for {self._size}")
        if not self._frames:
            self._frames = (frame,)
            self._give_to_search(frame)
            return Flow(0.0, "first_frame")
        before = self._frames[-1]
        dt_s = (frame.t_ns - before.t_ns) / 1e9
        if before.pyramid.flat.item(-1) == frame.pyramid.flat.item(-1) and identical(before.gray, frame.gray):
            # The first copy is kept: when the camera thaws, the motion spans the whole freeze.
            return Flow(0.0, "blank" if self._blank else "frozen", dt_s)
        self._frames = before, frame
        self._aligner.begin(before, frame)
        last = None if self._best is None else (self._best.shift_px, self._best.factor)
        periods = dt_s / self._best_dt_s if dt_s > 0 < self._best_dt_s else 1.0
        reason = None if self._carry(periods) else self._look(last, periods)
        best, self._best_dt_s = self._best, dt_s
        if best is None:
            return Flow(0.0, reason, dt_s)
        quality = 0.0 if reason else 1 / (1 + (best.error_px / (_HALF_QUALITY_PX * self._measure.unit_px)) ** 2)
        scale, rotation_rad = cmath.polar(best.factor)
        flow_px, flow_tan = (best.shift_px.real, best.shift_px.imag), (best.warp.item(2), best.warp.item(5))
        return Flow(quality, reason, dt_s, flow_px, rotation_rad, scale, best.error_px, flow_tan)

    def rotation(self) -> tuple[float, ...]:
        """Of the last step, which must have had quality: radians about x, y and z, then standard errors."""
        if self._best is None:
            raise InputError("the last step found no motion; check its quality first")
        return self._aligner.rotation(self._best)

    def _carry(self, periods: float) -> bool:
        """Fit the last motion to these frames without a search, if that is due. False if it does not hold."""
        # Times of arrival jitter, while the camera's period does not.
        best, periods = self._best, round(periods)
        if not self._frames_to_carry or best is None or not 1 <= periods <= _MAX_PERIODS:
            return False
        shift_px, factor = best.shift_px * periods, best.factor**periods
        self._aligner.carry(best, periods)
        surprise = self._measure.apart(best, shift_px, factor)
        if not (surprise < _SURPRISE_PX and self._objections.is_plain(best, self._frames)):
            self._trusted = False
            return False
        self._frames_to_carry -= 1
        self._searched = False
        return True

    def _look(self, last: Motion | None, periods: float) -> str | None:
        """Search for the best match, and give any reason against it."""
        before, frame = self._frames
        if not self._searched:
            self._give_to_search(before)
        self._give_to_search(frame)
        expected = (last[0] * periods, last[1] ** periods) if last and periods <= _MAX_PERIODS else None
        best = self._best = self._candidates.best(expected)
        if best is None:
            self._rivals.lose_track()
            self._trusted, self._frames_to_carry = False, 0
            return "blank" if self._blank else "no_match"
        change = self._measure.apart(best, *expected) if expected and self._trusted else math.inf
        self._best, reason = self._objections.judge(best, self._frames, steady=change < 1)
        self._trusted = reason is None
        agreed = self._trusted and change < _SURPRISE_PX and len(self._candidates.found) == 1
        plain = agreed and self._objections.is_plain(best, self._frames)
        self._frames_to_carry = _CARRIED_FRAMES if plain else 0
        return reason

    def _give_to_search(self, frame: Frame) -> None:
        self._searched, self._blank = True, self._search.advance(frame.levels[self._coarse]) < _BLANK_CONTRAST
