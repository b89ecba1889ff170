"""Following symmetric things from frame to frame: where to look next, which id, and how far each has turned."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from lobula_kernels import harmonics
from lobula_kernels.jit import C64
from lobula_models.symmetry.findings import Finding, Symmetry, in_picture
from lobula_models.symmetry.result import Detection

PATIENCE_STEPS = 9
"""A track outlives this many steps without a sighting, which is two whole searches."""
_RADIUS_GAIN = 0.7
_RATE_GAIN = 0.7
# How far a thing may be from where it was expected and still be the same, in radii and in frames' widths.
_GATE_RADII = 0.8
_GATE_PER_STEP = 0.03


@dataclass
class Track:
    """Rates are for each frame of the source, so that skipped frames count."""

    id: int
    pose: list[float]
    frame_index: int
    reference: C64
    """The spectrum at a `turn_rad` of 0, when `zero_rad` was its angle."""
    zero_rad: float
    odds: float = 0.0
    velocity_px: complex | None = None
    turn_rad: float = 0.0
    spin_rad: float = 0.0
    missed: int = 0

    @property
    def radius(self) -> float:
        return math.sqrt(self.pose[2] * self.pose[5] - self.pose[3] * self.pose[4])

    def expected_px(self, frame_index: int) -> complex:
        return complex(self.pose[0], self.pose[1]) + (self.velocity_px or 0) * (frame_index - self.frame_index)

    def could_be(self, finding: Finding, frame_index: int, width_px: int) -> bool:
        gate_px = _GATE_RADII * self.radius + _GATE_PER_STEP * width_px * min(self.missed + 1, 5)
        near = abs(complex(finding.x, finding.y) - self.expected_px(frame_index)) < gate_px
        return near and 0.5 < finding.radius / self.radius < 2

    def follow(self, finding: Finding, pose: list[float], symmetry: Symmetry, frame_index: int) -> float:
        """Take in a sighting, and return the thing's angle in the picture."""
        frames = frame_index - self.frame_index
        expected_rad = self.turn_rad + self.spin_rad * frames
        turn_rad = harmonics.turn_from(symmetry.spectrum, self.reference, symmetry.order, expected_rad)
        if math.isnan(turn_rad):
            turn_rad, self.spin_rad = self.turn_rad, 0.0
        if frames > 0:
            velocity_px = complex(pose[0] - self.pose[0], pose[1] - self.pose[1]) / frames
            known_px = velocity_px if self.velocity_px is None else self.velocity_px
            self.velocity_px = known_px + _RATE_GAIN * (velocity_px - known_px)
            self.spin_rad += _RATE_GAIN * ((turn_rad - self.turn_rad) / frames - self.spin_rad)
        growth = finding.growth**_RADIUS_GAIN
        self.pose = [*pose[:2], *(term * growth for term in pose[2:6]), *pose[6:]]
        self.frame_index, self.turn_rad, self.odds, self.missed = frame_index, turn_rad, finding.odds, 0
        return in_picture(pose, self.zero_rad + turn_rad)


class Namer:
    """Ids and continuous angles for detections that are made afresh in every frame."""

    def __init__(self, new_id: Callable[[], int]) -> None:
        self._new_id = new_id
        self._recent: list[tuple[Detection, int]] = []

    def name(self, detections: Sequence[Detection]) -> list[Detection]:
        unclaimed, named = dict(self._recent), []
        for new in detections:
            distances = {old: math.hypot(new.x - old.x, new.y - old.y) / old.radius for old in unclaimed}
            old = min(distances, key=distances.__getitem__, default=None)
            if old is None or distances[old] > _GATE_RADII:
                named.append(replace(new, id=self._new_id()))
                continue
            del unclaimed[old]
            turn_rad = math.remainder(new.angle_rad - old.angle_rad, math.pi / max(new.order, 1))
            named.append(replace(new, id=old.id, angle_rad=old.angle_rad + turn_rad))
        waiting = [(old, missed + 1) for old, missed in unclaimed.items() if missed < PATIENCE_STEPS]
        self._recent = [(new, 0) for new in named] + waiting
        return named
