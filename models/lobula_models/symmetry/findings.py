"""From verified poses to distinct things, each with its order and mirror axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lobula_kernels import harmonics
from lobula_kernels.jit import C64
from lobula_models.frame import Frame
from lobula_models.pad.result import Sighting
from lobula_models.symmetry.examiner import Examiner, Looks

_MAX_GROWTH = 0.3
# A part, such as one dot of a pattern, must be this much likelier than the whole to be reported instead.
_PART_ODDS = 6.0
_LOYALTY_ODDS = 2.0


@dataclass
class Finding:
    row: int
    """In the examiner's aligned looks."""
    x: float
    y: float
    radius: float
    odds: float
    growth: float
    """The factor from the radius of its pose to `radius`."""

    def within(self, other: "Finding | Sighting") -> bool:
        inside = math.hypot(self.x - other.x, self.y - other.y) < 0.9 * other.radius
        return inside and self.radius < 1.6 * other.radius


@dataclass(frozen=True)
class Symmetry:
    order: int
    mirror_axes_rad: tuple[float, ...]
    axis_rad: float
    """The axis that comes nearest to mirroring it, in the coordinates of its pose."""
    spectrum: C64


def distinct(
    aligned: Looks, lowest_odds: float, taken: Sequence[Finding | Sighting], known: int = 0
) -> list[Finding]:
    """One finding for each thing that is not `taken`, best first. The first `known` rows win close calls."""
    found = []
    for row, (odds, log_growth) in enumerate(aligned.verdicts[: aligned.count].tolist()):
        if odds >= lowest_odds:
            x, y, a, b, c, d, _, _ = aligned.poses[row].tolist()
            growth = math.exp(min(max(log_growth, -_MAX_GROWTH), _MAX_GROWTH))
            found.append(Finding(row, x, y, math.sqrt(a * d - b * c) * growth, odds, growth))
    kept: list[Finding] = []
    for new in sorted(found, key=lambda finding: -finding.odds - _LOYALTY_ODDS * (finding.row < known)):
        if any(new.within(other) for other in (*taken, *kept)):
            continue
        parts = [part for part in kept if part.within(new) and part.odds < max(new.odds, 0) + _PART_ODDS]
        if parts and new.odds > 0:
            new.odds = parts[0].odds
            kept = [new if other is parts[0] else other for other in kept if other not in parts[1:]]
        else:
            kept.append(new)
    return kept


def settle(frame: Frame, examiner: Examiner, finding: Finding) -> None:
    """Look again at a new finding, now that its radius is known."""
    pose = examiner.aligned.poses[finding.row]
    pose[2:6] *= finding.growth
    examiner.realign(frame, finding.row)
    finding.x, finding.y, finding.growth = float(pose[0]), float(pose[1]), 1.0


def in_picture(pose: Sequence[float], angle_rad: float) -> float:
    """A direction in a pose's coordinates as the picture shows it, within half a turn of `angle_rad`."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    seen_rad = math.atan2(pose[4] * cos + pose[5] * sin, pose[2] * cos + pose[3] * sin)
    return angle_rad + math.remainder(seen_rad - angle_rad, math.tau)


def describe(frame: Frame, examiner: Examiner, finding: Finding) -> Symmetry:
    aligned, row = examiner.aligned, finding.row
    spectrum = np.empty(harmonics.SPECTRUM_SHAPE, np.complex64)
    order, turned, mirrored, axis_rad = harmonics.describe(aligned.looks[row], spectrum)
    pose, count = aligned.poses[row].tolist(), max(order, 1) if order == 0 or mirrored > 0.85 else 0
    axes_rad = tuple(in_picture(pose, axis_rad + k * math.pi / count) % math.pi for k in range(count))
    return Symmetry(order, axes_rad, axis_rad, spectrum)
