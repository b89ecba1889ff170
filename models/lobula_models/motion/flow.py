"""Two-frame flow: the shift, turn and scale of the ground between one frame and the next."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lobula_kernels.arrays import U8
from lobula_kernels.motion.search import identical
from lobula_models.camera import Lens
from lobula_models.errors import InputError
from lobula_models.frame import Frame, Size
from lobula_models.motion.alignment import MIN_SUPPORT, Aligner, Match
from lobula_models.motion.geometry import clear_share, coarse_level
from lobula_models.motion.labels import rms_radius_px
from lobula_models.motion.search import MAX_LOG_SCALE, MAX_SHIFT_SHARE, MAX_TURN_RAD, CoarseSearch

# Without a lens the fit needs only some focal length, to keep its parameters of like size.
_NOMINAL_FOV_DEG = 60.0
# Chance seldom gives a peak of the coarse search this high. Lower ones wait until all else has failed.
_CLEAR_PEAK, _FAINT_PEAK = 5.0, 4.0
_RIVAL_PEAK = 0.6
_TURN_GUESSES, _FAINT_GUESSES, _MAX_GUESSES = 3, 3, 8
# Support that ends the search. The vehicle's own shadow and legs can lend much to no motion at all.
_ENOUGH, _ENOUGH_AT_REST, _MIN_SUPPORT_AT_REST = 0.6, 0.85, 0.65
# The lead a match needs over a rival, and where something other than the ground's motion may favour it.
_MIN_LEAD, _CLEAR_LEAD = 0.15, 0.5
# A rival's support over the best match's.
_SHADED_REPEAT, _NEAR_REPEAT, _FULL_REPEAT = 0.6, 0.8, 0.95
# Frames between looks for a fine pattern, while nothing hints at one.
_CHECK_EVERY = 8
_MIN_APERTURE = 1.3
_BLANK_CONTRAST = 0.2
# These are in pixels of a picture 320 wide.
_AT_REST_PX = 0.5
_MAX_ERROR_PX = 0.25
_HALF_QUALITY_PX = 0.1
_DOUBTFUL_PX = 0.09
_NEAR_REST_PX = 3.0
# The more exactly part of the view stays put, as a correlation, the less the ground may differ from the fit.
_DRAGS = ((0.9, 0.75), (0.995, 0.45))
_SHADOW_MATCH, _MIN_SUPPORT_IN_SHADOW = 0.98, 0.9

_Guess = tuple[float, complex, complex]
"""A peak's height, its shift and its factor."""


@dataclass(frozen=True)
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
        self._coarse = coarse_level(size)
        if lens is not None and lens.size != size:
            raise InputError(f"the lens is for pictures of {lens.size}, not {size}; use `lens.resized(size)`")
        self._size, self._unit_px = size, max(size) / 320
        self._radius_px = rms_radius_px(size)
        window = clear_share(mask, size, self._coarse)
        self._crop = window.shape
        self._search, self._close_up = CoarseSearch(window), CoarseSearch(np.ones_like(window))
        self._aligner = Aligner(lens or Lens.from_fov(size, _NOMINAL_FOV_DEG), mask)
        self._frames: tuple[Frame, ...] = ()
        self._contrast = 0.0
        self._best: Match | None = None
        self._best_dt_s = 0.0
        self._found: list[Match] = []
        self._guesses = 0
        self._repetitive = self._repeats = self._trusted = False
        self.checks_repeats = True
        """Clear it to save time where a slip by one repeat of a fine pattern does no harm."""
        self._frames_unchecked = _CHECK_EVERY

    def step(self, frame: Frame) -> Flow:
        if frame.size != self._size:
            raise InputError(f"this frame is {frame.size} but the flow was set up for {self._size}")
        if not self._frames:
            self._advance(frame)
            return Flow(0.0, "first_frame")
        before = self._frames[-1]
        dt_s = (frame.t_ns - before.t_ns) / 1e9
        if identical(before.gray, frame.gray):
            # The first copy is kept: when the camera thaws, the motion spans the whole freeze.
            return Flow(0.0, "blank" if self._contrast < _BLANK_CONTRAST else "frozen", dt_s)
        self._advance(frame)
        self._aligner.begin(before, frame)
        expected = self._expected(dt_s)
        self._look(expected)
        self._best, self._best_dt_s = self._choose(), dt_s
        if self._best is None:
            self._frames_unchecked = _CHECK_EVERY
            return Flow(0.0, "blank" if self._contrast < _BLANK_CONTRAST else "no_match", dt_s)
        steady = (
            self._trusted and expected is not None and self._apart_px(self._best, *expected) < self._unit_px
        )
        flow = self._report(self._best, dt_s, steady)
        self._trusted = flow.reason is None
        return flow

    def rotation(self) -> tuple[float, ...]:
        """Of the last step, which must have had quality: radians about x, y and z, then standard errors."""
        if self._best is None:
            raise InputError("the last step found no motion; check its quality first")
        return self._aligner.rotation(self._best)

    def _advance(self, frame: Frame) -> None:
        self._frames = (*self._frames[-1:], frame)
        self._contrast = self._search.advance(frame.levels[self._coarse])

    def _expected(self, dt_s: float) -> tuple[complex, complex] | None:
        """The shift and factor if the last motion went on."""
        if self._best is None or dt_s > 4 * self._best_dt_s:
            return None
        ratio = dt_s / self._best_dt_s if dt_s > 0 else 1.0
        return self._best.shift_px * ratio, self._best.factor**ratio

    def _look(self, expected: tuple[complex, complex] | None) -> None:
        """Fill `_found` with every motion that much of the view agrees with, at as little cost as will do."""
        self._found, self._guesses, self._repetitive = [], 0, False
        faint: list[_Guess] = []
        for factor in self._factors(expected):
            faint += self._try_peaks(factor)
            if self._satisfied():
                faint.clear()
                break
        if self._doubtful():
            if expected:
                self._try(*expected)
            self._try(0j, 1)
        for _, shift_px, factor in sorted(faint, key=lambda peak: -peak[0])[:_FAINT_GUESSES]:
            self._try(shift_px, factor)

    def _try_peaks(self, factor: complex) -> list[_Guess]:
        """Follow the clear peaks under one turn and scale, and the rivals of a match; gives those put off."""
        faint, peaks = [], self._search.shifts(factor)
        for rank, (x, y, height) in enumerate(peaks):
            is_rival, satisfied = height > _RIVAL_PEAK * peaks[0][2], self._satisfied()
            self._repetitive |= rank > 0 and is_rival
            if satisfied and not is_rival and not (height > _FAINT_PEAK and self._doubtful()):
                break
            shift_px = complex(x, y) * 2**self._coarse
            if satisfied or height > _CLEAR_PEAK:
                self._try(shift_px, factor)
            else:
                faint.append((height, shift_px, factor))
        return faint

    def _factors(self, expected: tuple[complex, complex] | None) -> Iterator[complex]:
        """Turns and scales to search under. One search tolerates about 3 degrees or 5%."""
        if expected and abs(expected[1] - 1) > 0.025:
            yield expected[1]
        yield 1
        yield from (factor for factor in self._search.factors(_TURN_GUESSES) if abs(factor - 1) > 0.01)

    def _satisfied(self) -> bool:
        return any(m.support > (_ENOUGH_AT_REST if self._at_rest(m) else _ENOUGH) for m in self._found)

    def _doubtful(self) -> bool:
        return all(map(self._is_loose, self._found))

    def _is_loose(self, match: Match) -> bool:
        return match.error_px > _DOUBTFUL_PX * self._unit_px

    def _lead(self, one: Match, other: Match) -> float:
        """By how well each explains the patches, and by how well the patches agree among themselves."""
        floor_px = _DOUBTFUL_PX * self._unit_px / 2
        tighter = max(other.error_px, floor_px) / max(one.error_px, floor_px)
        return float(one.leads(other).mean()) + 0.1 * math.log(min(max(tighter, 0.25), 4))

    def _contested(self, best: Match, rival: Match) -> bool:
        """A fine pattern that the large shapes contradict may be the sensor's, not the ground's."""
        # Of a pattern's repeats, the vehicle's own shadow favours the one nearest to no motion.
        favoured = self._is_loose(best) and self._apart_px(best, 0j, 1) < _NEAR_REST_PX * self._unit_px
        least = _CLEAR_LEAD if favoured and rival.support > _SHADED_REPEAT * best.support else _MIN_LEAD
        return self._lead(best, rival) < least or rival.coarse_support > best.coarse_support + 0.2

    def _on_lattice(self, best: Match) -> bool:
        """Tiles that nearly repeat offer more motions than were tried, so the best of those proves little."""
        repeats = [
            m
            for m in self._found
            if m is not best
            and min(m.support, m.coarse_support) > _FULL_REPEAT
            and m.aperture > 2 * _MIN_APERTURE
        ]
        return len(repeats) > 1 and min(self._lead(best, m) for m in repeats) < _CLEAR_LEAD

    def _at_rest(self, match: Match) -> bool:
        return self._apart_px(match, 0j, 1) < _AT_REST_PX * self._unit_px

    def _try(self, shift_px: complex, factor: complex) -> None:
        if self._guesses == _MAX_GUESSES or self._is_found(shift_px, factor):
            return
        self._guesses += 1
        match = self._aligner.start(shift_px, factor)
        if self._found:
            self._aligner.describe(match)
            behind = max(m.coarse_support for m in self._found) - match.coarse_support
            if behind > 0.35 or self._is_found(match.shift_px, match.factor):
                return
        self._aligner.finish(match)
        if match.support > MIN_SUPPORT and not self._is_found(match.shift_px, match.factor):
            self._found.append(match)

    def _is_found(self, shift_px: complex, factor: complex) -> bool:
        return any(self._apart_px(match, shift_px, factor) < 0.3 * 2**self._coarse for match in self._found)

    def _apart_px(self, match: Match, shift_px: complex, factor: complex) -> float:
        return abs(match.shift_px - shift_px) + abs(match.factor - factor) * self._radius_px / 2

    def _choose(self) -> Match | None:
        """The match that explains the view best. What is fixed in the picture yields to moving ground."""
        if len(self._found) > 1:
            moving = [m for m in self._found if not self._at_rest(m)]
            self._found = moving + [m for m in self._found if self._at_rest(m) and not _yields(m, moving)]
        best = None
        for match in self._found:
            if best is None or self._lead(match, best) > 0:
                best = match
        return best

    def _report(self, best: Match, dt_s: float, steady: bool) -> Flow:
        reason = self._objection(best, steady)
        quality = 0.0 if reason else 1 / (1 + (best.error_px / (_HALF_QUALITY_PX * self._unit_px)) ** 2)
        scale, rotation_rad = cmath.polar(best.factor)
        flow_px, flow_tan = (best.shift_px.real, best.shift_px.imag), (best.warp.item(2), best.warp.item(5))
        return Flow(quality, reason, dt_s, flow_px, rotation_rad, scale, best.error_px, flow_tan)

    def _objection(self, best: Match, steady: bool) -> str | None:
        spiral, shift_px = cmath.log(best.factor), max(abs(best.shift_px.real), abs(best.shift_px.imag))
        reach_px = MAX_SHIFT_SHARE * max(self._size)
        if max(shift_px / reach_px, abs(spiral.real) / MAX_LOG_SCALE, abs(spiral.imag) / MAX_TURN_RAD) > 1.1:
            return "out_of_range"
        contested = (self._contested(best, rival) for rival in self._rivals(best, steady))
        if best.aperture < _MIN_APERTURE or any(contested) or self._on_lattice(best):
            return "ambiguous"
        if best.error_px > _MAX_ERROR_PX * self._unit_px:
            return "weak_texture"
        if best.support < _MIN_SUPPORT_AT_REST and self._at_rest(best):
            return "fixed_pattern"
        return self._drag(best) if self._is_loose(best) else None

    def _drag(self, best: Match) -> str | None:
        """A shadow's sharp edges can outweigh blurred ground. The fit is then loose, and the ground objects."""
        dissent_px, fixed = self._aligner.dissent(best)
        held = self._apart_px(best, 0j, 1) < 2 * _AT_REST_PX * self._unit_px
        if held and fixed > _SHADOW_MATCH and best.support < _MIN_SUPPORT_IN_SHADOW:
            return "fixed_pattern"
        if any(fixed > least and dissent_px > most * self._unit_px for least, most in _DRAGS):
            return "fixed_pattern" if self._at_rest(best) else "ambiguous"
        return None

    def _rivals(self, best: Match, steady: bool) -> Iterator[Match]:
        """The other matches; then, now and again, one repeat away of a pattern too fine for the search."""
        others = [m for m in self._found if self._apart_px(best, m.shift_px, m.factor) > self._unit_px]
        yield from others
        if others and self.checks_repeats:
            yield from self._twice_as_far(best, min(others, key=lambda m: abs(m.shift_px - best.shift_px)))
        self._frames_unchecked += 1
        suspect = self._repetitive or best.coarse_support < best.support - 0.1
        # A motion that carries on from a trusted one has not slipped by a repeat.
        due = self._frames_unchecked >= _CHECK_EVERY or (not steady and (suspect or self._repeats))
        if not (due and self.checks_repeats):
            return
        self._frames_unchecked, self._repeats = 0, False
        height, width = self._crop
        for index in range(self._coarse - 1, max(self._coarse - 3, -1), -1):
            level = self._frames[-1].levels[index]
            top, left = (level.shape[0] - height) // 2, (level.shape[1] - width) // 2
            repeat = self._close_up.repeat(level[top : top + height, left : left + width].astype(np.float32))
            if repeat is not None:
                self._repeats = True
                for other in self._beside(best, repeat * 2**index):
                    yield other
                    yield from self._twice_as_far(best, other)

    def _twice_as_far(self, best: Match, rival: Match) -> Iterator[Match]:
        """A rival that only just loses may be half of an exact repeat, as on a board of unequal squares."""
        if rival.support > _NEAR_REPEAT * best.support:
            offset_px = 2 * (rival.shift_px - best.shift_px)
            # Of the two ways, the one that keeps more of the ground in view.
            yield from self._beside(best, min(offset_px, -offset_px, key=lambda way: abs(best.shift_px + way)))

    def _beside(self, best: Match, offset_px: complex) -> Iterator[Match]:
        other = self._aligner.beside(best, offset_px)
        # One that slides back towards the best match speaks for it.
        if abs(other.shift_px - best.shift_px) > 0.7 * abs(offset_px):
            yield other


def _yields(fixed: Match, moving: list[Match]) -> bool:
    """To a motion that more of the view supports, or that is clearly better in over a third of it."""
    return any(
        other.support > fixed.support + 0.05 or np.mean(other.leads(fixed) > 0.3) > 0.35 for other in moving
    )
