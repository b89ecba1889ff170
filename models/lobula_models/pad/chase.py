"""Catching a pad that has jumped across the picture, as it does when the vehicle tilts."""

import cv2
import numpy as np

from lobula_kernels.jit import F32
from lobula_models.frame import Frame
from lobula_models.pad.fit import Placement, cut

_LOOK_SIDE = 16
_FIELD_SIDE = 96
_REACH_WIDTHS = 0.3
"""No jump is sought that is longer than this share of the frame's longer side."""
_MIN_CORRELATION = 0.4
_FAR_PENALTY = 0.15
"""Of two like pads, the nearer is taken."""


class Chaser:
    """Correlates the last look of a pad with the neighbourhood of its place."""

    def __init__(self) -> None:
        self._field, self._valid = np.zeros((2, _FIELD_SIDE**2), np.float32)
        offsets = np.arange(_FIELD_SIDE - _LOOK_SIDE + 1) - (_FIELD_SIDE - _LOOK_SIDE) // 2
        self._distance = np.hypot(offsets, offsets[:, None]).astype(np.float32)

    def jump(self, before: Frame, pad: Placement, frame: Frame) -> tuple[float, float] | None:
        """Where in `frame` the centre has gone of a pad that lay so in the frame `before`."""
        half_px = min(0.9 * pad.radius, 0.3 * min(frame.size))
        x, y = (
            min(max(at, half_px), end - half_px) for at, end in zip((pad.x, pad.y), frame.size, strict=True)
        )
        step_px = 2 * half_px / _LOOK_SIDE
        reach = min(round(_REACH_WIDTHS * max(frame.size) / step_px), (_FIELD_SIDE - _LOOK_SIDE) // 2)
        look = self._cut(before, x, y, step_px, _LOOK_SIDE).copy()
        field = self._cut(frame, x, y, step_px, _LOOK_SIDE + 2 * reach)
        scores = cv2.matchTemplate(field, look, cv2.TM_CCOEFF_NORMED)
        middle = slice(len(self._distance) // 2 - reach, len(self._distance) // 2 + reach + 1)
        _, best, _, (col, row) = cv2.minMaxLoc(scores - _FAR_PENALTY / reach * self._distance[middle, middle])
        if best < _MIN_CORRELATION:
            return None
        return pad.x + (col - reach) * step_px, pad.y + (row - reach) * step_px

    def _cut(self, frame: Frame, x: float, y: float, step_px: float, side: int) -> F32:
        patch, valid = (buffer[: side * side].reshape(side, side) for buffer in (self._field, self._valid))
        cut(frame, x, y, step_px, patch, valid)
        return patch
