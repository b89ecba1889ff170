"""Noticing a live camera that has begun to repeat one frame."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from lobula_models.frame import Frame

# A source that has changed this many frames running has noise or motion, so it cannot repeat by chance. One
# that never has is a test picture.
_CHANGES_OF_A_CAMERA = 3


class FreezeWatch:
    def __init__(self) -> None:
        self.frozen_s = 0.0
        self._changes = 0

    def is_frozen(self, frame: "Frame") -> bool:
        if len(frame.history) < 2:
            return False
        before, now = frame.history[-2:]
        # One coarse pixel nearly always settles it.
        if before.flat.item(-1) != now.flat.item(-1) or not np.array_equal(before.flat, now.flat):
            self._changes, self.frozen_s = self._changes + 1, 0.0
            return False
        if self._changes < _CHANGES_OF_A_CAMERA:
            self._changes = 0
            return False
        self.frozen_s += (now.t_ns - before.t_ns) / 1e9
        return True
