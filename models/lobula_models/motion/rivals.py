"""Other motions that explain the view about as well as the best one, as on stripes and tiles."""

from collections.abc import Iterator

import numpy as np

from lobula_models.frame import Frame, Size
from lobula_models.motion.alignment import Aligner, Match
from lobula_models.motion.candidates import Candidates, Yardstick
from lobula_models.motion.geometry import coarse_level
from lobula_models.motion.search import CoarseSearch

# Apertures that stripes do not reach, that noise does not, and that only a bold pattern does.
MIN_APERTURE, CLEAR_APERTURE, _BOLD_APERTURE = 1.3, 2.6, 10.0
# The lead a match needs over a rival, over several, and where more than the ground's motion may favour it.
_MIN_LEAD, _LATTICE_LEAD, _CLEAR_LEAD = 0.15, 0.4, 0.5
# A rival's support over the best match's.
_SHADED_REPEAT, _NEAR_REPEAT, _FULL_REPEAT = 0.6, 0.7, 0.95
# Frames between looks for a fine pattern, while nothing hints at one.
_CHECK_EVERY = 8
# In pixels of a picture 320 wide.
_NEAR_REST_PX = 3.0


class Rivals:
    """Of the matches that `candidates` last found."""

    def __init__(self, size: Size, aligner: Aligner, candidates: Candidates) -> None:
        self._aligner, self._candidates, self._measure = aligner, candidates, Yardstick(size)
        self._coarse = coarse_level(size)
        self._crop = size[1] >> self._coarse, size[0] >> self._coarse
        self._close_up = CoarseSearch(np.ones(self._crop, np.float32))
        self._repeats, self._check_from = False, 0
        self.checks_repeats = True

    def lose_track(self) -> None:
        """The next match may be of other ground."""
        self._check_from = 0

    def contest(self, best: Match, frame: Frame, steady: bool) -> bool:
        """Whether any comes too close to `best`. A `steady` match carries on from a trusted one."""
        full_leads, near_leads = [], []
        for rival in self._rivals(best, frame, steady):
            lead = self._measure.lead(best, rival)
            # A fine pattern that the large shapes contradict may be the sensor's, not the ground's.
            if lead < self._least_lead(best, rival) or rival.coarse_support > best.coarse_support + 0.2:
                return True
            if rival.aperture > CLEAR_APERTURE and rival.support > _NEAR_REPEAT * best.support:
                near_leads.append(lead)
                if min(rival.support, rival.coarse_support) > _FULL_REPEAT:
                    full_leads.append(lead)
        # Tiles that nearly repeat offer more motions than were tried, so the best of those proves little.
        lattices = (full_leads, _CLEAR_LEAD), (near_leads, _LATTICE_LEAD)
        return any(len(leads) > 1 and min(leads) < least for leads, least in lattices)

    def _least_lead(self, best: Match, rival: Match) -> float:
        """Of a pattern's repeats, the vehicle's own shadow favours the one nearest to no motion."""
        favoured = self._measure.is_loose(best) and self._measure.apart(best) < _NEAR_REST_PX
        return _CLEAR_LEAD if favoured and rival.support > _SHADED_REPEAT * best.support else _MIN_LEAD

    def _rivals(self, best: Match, frame: Frame, steady: bool) -> Iterator[Match]:
        """The other matches; then, now and again, one repeat away of a pattern that the search missed."""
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
        for index in range(self._coarse - (best.aperture < _BOLD_APERTURE), max(self._coarse - 3, -1), -1):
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
