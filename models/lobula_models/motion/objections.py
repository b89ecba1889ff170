"""The reasons not to believe the best match."""

import cmath
from collections.abc import Iterator

import numpy as np

from lobula_models.frame import Frame, Size
from lobula_models.motion.alignment import Aligner, Match
from lobula_models.motion.candidates import AT_REST_PX, Candidates, Yardstick
from lobula_models.motion.geometry import coarse_level
from lobula_models.motion.search import MAX_LOG_SCALE, MAX_SHIFT_SHARE, MAX_TURN_RAD, CoarseSearch

_MIN_SUPPORT_AT_REST = 0.65
# The lead a match needs over a rival, and where something other than the ground's motion may favour it.
_MIN_LEAD, _CLEAR_LEAD = 0.15, 0.5
# A rival's support over the best match's.
_SHADED_REPEAT, _NEAR_REPEAT, _FULL_REPEAT = 0.6, 0.8, 0.95
# Frames between looks for a fine pattern, while nothing hints at one.
_CHECK_EVERY = 8
_MIN_APERTURE = 1.3
# These are in pixels of a picture 320 wide.
_MAX_ERROR_PX = 0.25
_NEAR_REST_PX = 3.0
# The more exactly part of the view stays put, as a correlation, the less the ground may differ from the fit.
_DRAGS = ((0.9, 0.75), (0.995, 0.45))
_SHADOW_MATCH, _MIN_SUPPORT_IN_SHADOW = 0.98, 0.9


class Objections:
    """Judges the matches that `candidates` last found."""

    def __init__(self, size: Size, aligner: Aligner, candidates: Candidates) -> None:
        self._aligner, self._candidates, self._measure = aligner, candidates, Yardstick(size)
        self._coarse, self._reach_px = coarse_level(size), MAX_SHIFT_SHARE * max(size)
        self._crop = size[1] >> self._coarse, size[0] >> self._coarse
        self._close_up = CoarseSearch(np.ones(self._crop, np.float32))
        self._repeats, self._check_from = False, 0
        self.checks_repeats = True

    def lose_track(self) -> None:
        """The next match may be of other ground."""
        self._check_from = 0

    def is_plain(self, match: Match) -> bool:
        """Whether a match is so good that, if it carries on from a trusted one, it needs no judging."""
        clear = self._measure.is_enough(match) and match.aperture > 2 * _MIN_APERTURE
        return clear and not self._measure.is_loose(match) and not self._is_beyond_range(match)

    def against(self, best: Match, frame: Frame, steady: bool) -> str | None:
        """A `steady` match carries on from a trusted one."""
        if self._is_beyond_range(best):
            return "out_of_range"
        contested = (self._contested(best, rival) for rival in self._rivals(best, frame, steady))
        if best.aperture < _MIN_APERTURE or any(contested) or self._on_lattice(best):
            return "ambiguous"
        if best.error_px > _MAX_ERROR_PX * self._measure.unit_px:
            return "weak_texture"
        if best.support < _MIN_SUPPORT_AT_REST and self._measure.at_rest(best):
            return "fixed_pattern"
        return self._drag(best) if self._measure.is_loose(best) else None

    def _is_beyond_range(self, match: Match) -> bool:
        spiral, reach_px = cmath.log(match.factor) / 1.1, 1.1 * self._reach_px
        within = abs(match.shift_px.real) <= reach_px and abs(match.shift_px.imag) <= reach_px
        return not (within and abs(spiral.real) <= MAX_LOG_SCALE and abs(spiral.imag) <= MAX_TURN_RAD)

    def _contested(self, best: Match, rival: Match) -> bool:
        """A fine pattern that the large shapes contradict may be the sensor's, not the ground's."""
        # Of a pattern's repeats, the vehicle's own shadow favours the one nearest to no motion.
        favoured = self._measure.is_loose(best) and self._measure.apart(best) < _NEAR_REST_PX
        least = _CLEAR_LEAD if favoured and rival.support > _SHADED_REPEAT * best.support else _MIN_LEAD
        return self._measure.lead(best, rival) < least or rival.coarse_support > best.coarse_support + 0.2

    def _on_lattice(self, best: Match) -> bool:
        """Tiles that nearly repeat offer more motions than were tried, so the best of those proves little."""
        repeats = [
            m
            for m in self._candidates.found
            if m is not best
            and min(m.support, m.coarse_support) > _FULL_REPEAT
            and m.aperture > 2 * _MIN_APERTURE
        ]
        return len(repeats) > 1 and min(self._measure.lead(best, m) for m in repeats) < _CLEAR_LEAD

    def _drag(self, best: Match) -> str | None:
        """A shadow's sharp edges can outweigh blurred ground. The fit is then loose, and the ground objects."""
        dissent_px, fixed = self._aligner.dissent(best)
        held = self._measure.apart(best) < 2 * AT_REST_PX
        if held and fixed > _SHADOW_MATCH and best.support < _MIN_SUPPORT_IN_SHADOW:
            return "fixed_pattern"
        if any(fixed > least and dissent_px > most * self._measure.unit_px for least, most in _DRAGS):
            return "fixed_pattern" if self._measure.at_rest(best) else "ambiguous"
        return None

    def _rivals(self, best: Match, frame: Frame, steady: bool) -> Iterator[Match]:
        """The other matches; then, now and again, one repeat away of a pattern too fine for the search."""
        others = [m for m in self._candidates.found if self._measure.apart(best, m.shift_px, m.factor) > 1]
        yield from others
        if others and self.checks_repeats:
            yield from self._twice_as_far(best, min(others, key=lambda m: abs(m.shift_px - best.shift_px)))
        suspect = self._candidates.repetitive or best.coarse_support < best.support - 0.1
        # A motion that carries on from a trusted one has not slipped by a repeat.
        due = frame.index >= self._check_from or (not steady and (suspect or self._repeats))
        if not (due and self.checks_repeats):
            return
        self._check_from, self._repeats = frame.index + _CHECK_EVERY, False
        height, width = self._crop
        for index in range(self._coarse - 1, max(self._coarse - 3, -1), -1):
            level = frame.levels[index]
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
