"""From a peak of the symmetry search to a rough placement of the pad."""

import math

import numpy as np

from lobula_kernels import pad_guess
from lobula_kernels.pad_guess import OUTER_RADIUS, RING_STEP, SIDE
from lobula_models.frame import Frame
from lobula_models.pad.fit import Placement, cut, place
from lobula_models.pad.model import FIRST_RING, PadModel
from lobula_models.pad.plane import Plane

_SPAN = 1.3
"""The outermost ring's radius, in candidate's radii."""
_MIN_CORRELATION = 0.35


class Guesser:
    def __init__(self) -> None:
        self._patch, self._valid = np.zeros((2, SIDE, SIDE), np.float32)
        self._flat = self._patch.ravel(), self._valid.ravel()
        self._scratch = np.zeros(pad_guess.SCRATCH_SHAPE, np.float32)

    def guesses(
        self, frame: Frame, plane: Plane, model: PadModel, x: float, y: float, radius: float
    ) -> list[tuple[float, Placement]]:
        """Each with its correlation."""
        step_px = _SPAN * radius / OUTER_RADIUS
        cut(frame, x, y, step_px, self._patch, self._valid)
        right, down, a, b = pad_guess.fit_rings(*self._flat, self._scratch)
        if not math.hypot(right, down) < OUTER_RADIUS / 2:
            right = down = a = b = 0.0
        found = []
        # Blur and cover bend the fitted ellipses, so circles get a try as well.
        for dx, dy, axes in ((right, down, _axes(a, b)), (right, down, _axes(0, 0)), (0.0, 0.0, _axes(0, 0))):
            correlation, shift, turn = pad_guess.match_rings(
                *self._flat, dx, dy, axes, *model.rings, self._scratch
            )
            if correlation < _MIN_CORRELATION:
                continue
            px_per_unit = step_px * OUTER_RADIUS / (FIRST_RING * math.exp(-RING_STEP * shift))
            cos, sin, (xx, xy, yy) = math.cos(turn) / px_per_unit, math.sin(turn) / px_per_unit, axes
            pad_from_local = [
                [cos * yy - sin * xy, sin * xx - cos * xy, 0],
                [-sin * yy - cos * xy, cos * xx + sin * xy, 0],
                [0, 0, 1],
            ]
            at = x + dx * step_px, y + dy * step_px
            blur = (min(0.06 * px_per_unit, 0.03 * min(frame.size))) ** 2
            placement = place(plane, pad_from_local @ plane.local_from_plane(*at), *at, (blur, 0.0, blur))
            if placement is not None:
                found.append((correlation, placement))
        return found


def _axes(a: float, b: float) -> tuple[float, float, float]:
    """The symmetric map (xx, xy, yy), of determinant 1, from circles to ellipses of this shape."""
    root = math.sqrt(1 - a * a - b * b)
    scale = 1 / math.sqrt(2 * root * (1 + root))
    return (1 - a + root) * scale, -b * scale, (1 + a + root) * scale
