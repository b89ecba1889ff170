"""Every motion that much of the view agrees with, and which of them explains it best."""

import math
from collections.abc import Iterator

import numpy as np

from lobula_models.frame import Size
from lobula_models.motion.alignment import MIN_SUPPORT, Aligner, Match
from lobula_models.motion.geometry import coarse_level
from lobula_models.motion.labels import rms_radius_px
from lobula_models.motion.search import CoarseSearch

# Chance seldom gives a peak of the coarse search this high. Lower ones wait until all else has failed.
_CLEAR_PEAK, _FAINT_PEAK = 5.0, 4.0
_RIVAL_PEAK = 0.6
_TURN_GUESSES, _FAINT_GUESSES, _MAX_GUESSES = 3, 3, 8
# Support that ends the search. The vehicle's own shadow and legs can lend much to no motion at all.
_ENOUGH, _ENOUGH_AT_REST = 0.6, 0.85
# These are in pixels of a picture 320 wide.
_AT_REST_PX = 0.5
_DOUBTFUL_PX = 0.09

Motion = tuple[complex, complex]
"""A shift in pixels, and a scale and turn as one factor."""
_Guess = tuple[float, complex, complex]
"""A peak's height, its shift and its factor."""


class Yardstick:
    """Measures of matches, in pixels of a picture 320 wide."""

    def __init__(self, size: Size) -> None:
        self.unit_px = max(size) / 320
        self._radius_px = rms_radius_px(size)

    def apart(self, match: Match, shift_px: complex = 0j, factor: complex = 1) -> float:
        """From a motion, or from rest."""
        turned_px = abs(match.factor - factor) * self._radius_px / 2
        return (abs(match.shift_px - shift_px) + turned_px) / self.unit_px

    def aside(self, match: Match, other: Match) -> float:
        """How far `match` is from the nearest multiple of `other`."""
        one, way = (np.array([m.shift_px, (m.factor - 1) * self._radius_px]) for m in (match, other))
        share = np.vdot(way, one).real / (np.vdot(way, way).real + 1e-9)
        return float(np.linalg.norm(one - share * way)) / self.unit_px

    def at_rest(self, match: Match) -> bool:
        return self.apart(match) < _AT_REST_PX

    def is_loose(self, match: Match) -> bool:
        return match.error_px > _DOUBTFUL_PX * self.unit_px

    def is_enough(self, match: Match) -> bool:
        """Too little of the view is left for another motion to matter."""
        return match.support > _ENOUGH_AT_REST or (match.support > _ENOUGH and not self.at_rest(match))

    def lead(self, one: Match, other: Match) -> float:
        """By how well each explains the patches, and by how well the patches agree among themselves."""
        floor_px = _DOUBTFUL_PX * self.unit_px / 2
        tighter = max(other.error_px, floor_px) / max(one.error_px, floor_px)
        return float(one.leads(other).mean()) + 0.1 * math.log(min(max(tighter, 0.25), 4))


class Candidates:
    """`search` and `aligner` must hold the two frames."""

    def __init__(self, size: Size, search: CoarseSearch, aligner: Aligner) -> None:
        self._search, self._aligner, self._measure = search, aligner, Yardstick(size)
        self._coarse_px: int = 2 ** coarse_level(size)
        self._guesses = 0
        self.found: list[Match] = []
        self.repetitive = False
        """Whether the search met a peak nearly as high as its best."""

    def best(self, expected: Motion | None) -> Match | None:
        """The match that explains the view best. What is fixed in the picture yields to moving ground."""
        self._look(expected)
        measure, best = self._measure, None
        moving = [m for m in self.found if not measure.at_rest(m)]
        self.found = moving + [m for m in self.found if measure.at_rest(m) and not _yields(m, moving)]
        for match in self.found:
            if best is None or measure.lead(match, best) > 0:
                best = match
        return best

    def _look(self, expected: Motion | None) -> None:
        """Fill `found` at as little cost as will do."""
        self.found, self._guesses, self.repetitive = [], 0, False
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
            self.repetitive |= rank > 0 and is_rival
            if satisfied and not is_rival and not (height > _FAINT_PEAK and self._doubtful()):
                break
            shift_px = complex(x, y) * self._coarse_px
            if satisfied or height > _CLEAR_PEAK:
                self._try(shift_px, factor)
            else:
                faint.append((height, shift_px, factor))
        return faint

    def _factors(self, expected: Motion | None) -> Iterator[complex]:
        """Turns and scales to search under. One search tolerates about 3 degrees or 5%."""
        if expected and abs(expected[1] - 1) > 0.025:
            yield expected[1]
        yield 1
        yield from (factor for factor in self._search.factors(_TURN_GUESSES) if abs(factor - 1) > 0.01)

    def _satisfied(self) -> bool:
        return any(map(self._measure.is_enough, self.found))

    def _doubtful(self) -> bool:
        return all(map(self._measure.is_loose, self.found))

    def _try(self, shift_px: complex, factor: complex) -> None:
        if self._guesses == _MAX_GUESSES or self._is_found(shift_px, factor):
            return
        self._guesses += 1
        match = self._aligner.start(shift_px, factor)
        if self.found:
            behind = max(m.coarse_support for m in self.found) - match.coarse_support
            if behind > 0.35 or self._is_found(match.shift_px, match.factor):
                return
        match = self._aligner.finish(match)
        if match.support > MIN_SUPPORT and not self._is_found(match.shift_px, match.factor):
            self.found.append(match)

    def _is_found(self, shift_px: complex, factor: complex) -> bool:
        near = 0.3 * self._coarse_px / self._measure.unit_px
        return any(self._measure.apart(match, shift_px, factor) < near for match in self.found)


def _yields(fixed: Match, moving: list[Match]) -> bool:
    """To a motion that more of the view supports, or that is clearly better in over a third of it."""
    return any(
        other.support > fixed.support + 0.05 or np.mean(other.leads(fixed) > 0.3) > 0.35 for other in moving
    )
