"""How the ground moved in the picture between two frames. Points are complex numbers, x + iy."""

import cmath
from collections.abc import Iterable
from typing import NamedTuple

from lobula_models.motion.result import MotionResult


class Registration(NamedTuple):
    """A point p of the earlier frame is at factor * p + shift in the later one."""

    factor: complex = 1 + 0j
    shift: complex = 0j

    def carry(self, point: complex) -> complex:
        return self.factor * point + self.shift

    @property
    def inverse(self) -> "Registration":
        return Registration(1 / self.factor, -self.shift / self.factor)

    def then(self, later: "Registration") -> "Registration":
        return Registration(later.factor * self.factor, later.carry(self.shift))


def composed(motions: Iterable[MotionResult | None], size: tuple[int, int]) -> Registration | None:
    """Successive results of the motion stage as one. None if there are none, or if any is unknown."""
    centre = complex(size[0] - 1, size[1] - 1) / 2
    whole = None
    for motion in motions:
        if motion is None or motion.flow_px is None or motion.scale is None or motion.rotation_rad is None:
            return None
        factor = cmath.rect(motion.scale, motion.rotation_rad)
        step = Registration(factor, centre * (1 - factor) + complex(*motion.flow_px))
        whole = step if whole is None else whole.then(step)
    return whole
