"""The reasons not to believe the best match."""

import cmath

import numpy as np

from lobula_kernels.arrays import F32
from lobula_kernels.motion.search import copied_share
from lobula_models.frame import Frame, Size
from lobula_models.motion.alignment import Aligner, Match
from lobula_models.motion.candidates import Yardstick
from lobula_models.motion.rivals import CLEAR_APERTURE, MIN_APERTURE, Rivals
from lobula_models.motion.search import MAX_LOG_SCALE, MAX_SHIFT_SHARE, MAX_TURN_RAD

# Support that is more than a mover can lend, and than the vehicle's own shadow and legs can.
_SCANT_SUPPORT, _FAIR_SUPPORT = 0.45, 0.65
# These are in pixels of a picture 320 wide.
_MAX_ERROR_PX, _FAIR_ERROR_PX, _HELD_ERROR_PX = 0.33, 0.25, 0.06
_FAKED_PX, _MAX_DRAG_PX, _HELD_PX = 0.22, 0.7, 1.0
_MOVER_PX, _RESTING_SHARE = 0.5, 0.5
# Something may be fixed in the picture if this many patches correlate this well without any motion.
_FIXED_PATCHES, _FIXED_MATCH = 4, 0.9
# Grey levels: what a sensor's pattern leaves on the coarsest level, and what noise or an encoder can hide.
_SENSOR_CONTRAST, _FAINT_CONTRAST = 0.5, 2.5
# White noise keeps a little less than this of its contrast from one level to the next, and ground more.
_WHITE_DECAY = 0.45
_COPIED_SHARE = 0.02


class Objections:
    """Judges the matches of `aligner`, which holds the two `frames`."""

    def __init__(self, size: Size, aligner: Aligner, rivals: Rivals) -> None:
        self._aligner, self._rivals, self._measure = aligner, rivals, Yardstick(size)
        self._reach_px = MAX_SHIFT_SHARE * max(size)

    def is_plain(self, match: Match, frames: tuple[Frame, ...]) -> bool:
        """Whether a match is so good that, if it carries on from a trusted one, it needs no judging."""
        if not (self._measure.is_enough(match) and match.aperture > CLEAR_APERTURE):
            return False
        return not (
            self._may_be_dragged(match) or self._is_beyond_range(match) or self._may_be_faked(match, frames)
        )

    def judge(self, best: Match, frames: tuple[Frame, ...], steady: bool) -> tuple[Match, str | None]:
        """The match to report, and any reason against it. A `steady` match carries on from a trusted one."""
        if self._is_beyond_range(best):
            return best, "out_of_range"
        if max(best.support, best.coarse_support) < _SCANT_SUPPORT:
            return best, "no_match"
        if self._may_be_faked(best, frames):
            return best, "fixed_pattern"
        if best.aperture < MIN_APERTURE or self._rivals.contest(best, frames[-1], steady):
            return best, "ambiguous"
        measure = self._measure
        unmoved = measure.is_loose(best) and abs(best.shift_px) < _HELD_PX * measure.unit_px
        if best.support < _FAIR_SUPPORT and (unmoved or measure.at_rest(best)):
            return best, "fixed_pattern"
        reason = None
        if self._may_be_dragged(best):
            stillness = self._aligner.stillness()
            best, reason = self._without_shadow(best, stillness)
            reason = reason or ("ambiguous" if self._is_a_movers(best, stillness) else None)
        return best, reason or ("weak_texture" if self._is_weak(best, frames) else None)

    def _is_beyond_range(self, match: Match) -> bool:
        spiral, reach_px = cmath.log(match.factor) / 1.1, 1.1 * self._reach_px
        within = abs(match.shift_px.real) <= reach_px and abs(match.shift_px.imag) <= reach_px
        return not (within and abs(spiral.real) <= MAX_LOG_SCALE and abs(spiral.imag) <= MAX_TURN_RAD)

    def _is_weak(self, match: Match, frames: tuple[Frame, ...]) -> bool:
        """An error near the limit must be due to noise, not to foliage, a mover or an encoder."""
        error = match.error_px / self._measure.unit_px
        if error <= _FAIR_ERROR_PX:
            return False
        noisy = match.contrast < _FAINT_CONTRAST and min(match.support, match.coarse_support) > _FAIR_SUPPORT
        return error > _MAX_ERROR_PX or not noisy or _has_copies(frames)

    def _may_be_faked(self, match: Match, frames: tuple[Frame, ...]) -> bool:
        """Rest may be that of the sensor's own pattern, or of blocks that a video encoder has left in place."""
        if self._measure.apart(match) > _FAKED_PX:
            return False
        if match.coarse_contrast < max(_SENSOR_CONTRAST, match.contrast * _WHITE_DECAY**match.depth):
            return True
        return match.contrast < _FAINT_CONTRAST and _has_copies(frames)

    def _may_be_dragged(self, match: Match) -> bool:
        held = match.error_px > _HELD_ERROR_PX * self._measure.unit_px and self._measure.apart(match) < _HELD_PX
        return held or self._measure.is_loose(match)

    def _is_a_movers(self, match: Match, stillness: F32) -> bool:
        """A slow, bold mover can outweigh faint ground, but most of the view then fits rest better."""
        if self._measure.apart(match) < _MOVER_PX:
            return False
        return bool(np.mean(self._aligner.gains(match, stillness) < 1) > _RESTING_SHARE)

    def _without_shadow(self, best: Match, stillness: F32) -> tuple[Match, str | None]:
        """A shadow's sharp edges can outweigh blurred ground, and drag the fit towards rest."""
        measure, ground = self._measure, best
        if np.sort(stillness)[-_FIXED_PATCHES] < _FIXED_MATCH:
            return best, None
        for _ in range(2):
            ground, shadowed = self._aligner.refit(ground, stillness, measure.at_rest(ground))
        gap, error = abs(ground.shift_px - best.shift_px) / measure.unit_px, ground.error_px / measure.unit_px
        bears_out = gap + error < _MAX_DRAG_PX and (gap < 1.5 * error or error > _MAX_ERROR_PX)
        if bears_out and ground.error_px > best.error_px:
            return best, None
        # Ground that moves under a shadow looks like a mover over ground at rest.
        if measure.at_rest(best) and (error > _MAX_ERROR_PX or not measure.at_rest(ground)):
            return ground if measure.apart(ground) < _HELD_PX else best, "fixed_pattern"
        # A drag only shortens a motion. A correction aside from it, or a large and loose one, is a mover's.
        if measure.aside(best, ground) > _MAX_DRAG_PX or (gap > _HELD_PX and error > _FAIR_ERROR_PX):
            return best, "ambiguous"
        if not shadowed:
            return best, "ambiguous" if gap > _MAX_DRAG_PX else None
        return ground, None


def _has_copies(frames: tuple[Frame, ...]) -> bool:
    return copied_share(frames[0].gray, frames[1].gray) > _COPIED_SHARE
