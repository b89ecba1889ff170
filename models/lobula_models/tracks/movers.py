"""What still moves once the vehicle's own motion is taken out."""

import math
from dataclasses import dataclass

import numpy as np

from lobula_kernels.jit import Array
from lobula_models.frame import Frame, Size
from lobula_models.tracks.blobs import ChangeFinder, steady_velocity
from lobula_models.tracks.ground import GroundHistory, Snapshot
from lobula_models.tracks.pose import Pose
from lobula_models.tracks.registration import Registration

ROUND_S = 0.09

_ALIKE = 0.4
_PARALLAX = 0.1
_SLOW_PX = 1.0
_GAP = 1.0


@dataclass(frozen=True)
class Mover:
    pose: Pose
    velocity_px_s: complex
    rounds: int = 1
    """In how many rounds in a row it has been seen."""


def alike(first: complex, second: complex) -> bool:
    """Whether two velocities could be one thing's."""
    return abs(first - second) < _ALIKE * max(abs(first), abs(second))


@dataclass
class _Group:
    """Changed pixels of the coarse picture that move together."""

    points: Array
    velocity: complex

    def __post_init__(self) -> None:
        heading = self.velocity / abs(self.velocity)
        turned = self.points / heading
        low, high = complex(turned.real.min(), turned.imag.min()), complex(turned.real.max(), turned.imag.max())
        self.outline = Pose((low + high) / 2 * heading, (high - low).real + 1, (high - low).imag + 1, heading)

    def adjoins(self, other: "_Group") -> bool:
        """A plain vehicle changes only at its ends, so the gap along the motion may be as long as it is wide."""
        own, other_box = self.outline, other.outline
        offset, across = (other_box.centre - own.centre) / own.heading, max(own.height, other_box.height)
        gap = abs(offset.real) - (own.width + other_box.width) / 2
        return (
            gap < 1 + _GAP * across
            and abs(offset.imag) < 1 + across / 2
            and alike(self.velocity, other.velocity)
        )


def _is_parallax(group: _Group, now: Snapshot, far: Snapshot) -> bool:
    """What stands above the ground slides the same way as the ground does, a little faster."""
    centre = group.outline.centre
    x, y, z = (far.then_from_now @ (centre.real, centre.imag, 1)).tolist()
    ground = (centre - complex(x, y) / z) / ((now.t_ns - far.t_ns) / 1e9)
    return abs(group.velocity - _PARALLAX * ground) < 1.2 * _PARALLAX * abs(ground)


class MoverFinder:
    """In rounds, about ten a second, compares the frame with two earlier ones."""

    def __init__(self, size: Size) -> None:
        self._history = GroundHistory(size)
        self._changes = ChangeFinder(self._history.shape)
        self._since_round: Registration | None = None
        self._seen: list[Mover] = []

    def step(self, frame: Frame, registration: Registration | None) -> list[Mover]:
        """The movers that this frame confirms. A mover is given again in every round that sees it."""
        since = self._since_round = self._since_round and registration and self._since_round.then(registration)
        snapshots = self._history.snapshots
        elapsed_s = (frame.t_ns - snapshots[0].t_ns) / 1e9 if snapshots else math.inf
        if elapsed_s < ROUND_S:
            return []
        self._history.add(frame, since)
        self._since_round, before, self._seen = Registration(), self._seen, []
        if since is None or len(snapshots) < 3:
            return []
        expected = [
            Mover(
                old.pose.at(since.carry(old.pose.centre + old.velocity_px_s * elapsed_s)),
                old.velocity_px_s * since.factor,
                old.rounds,
            )
            for old in before
        ]
        self._seen = [self._mover(group, expected) for group in self._groups(*snapshots[:2], snapshots[-1])]
        # Aliasing can make a standing thing seem to creep, but not for long.
        slow_px_s = _SLOW_PX * 2 ** (self._history.level - 1) / elapsed_s
        return [mover for mover in self._seen if mover.rounds >= 2 + (abs(mover.velocity_px_s) < slow_px_s)]

    def _groups(self, now: Snapshot, near: Snapshot, far: Snapshot) -> list[_Group]:
        groups: list[_Group] = []
        for blob in self._changes.blobs(now, near, far):
            velocity = steady_velocity(blob, now, near, far)
            if velocity is None:
                continue
            part = _Group(blob.points, velocity)
            for index, whole in enumerate(groups):
                if whole.adjoins(part):
                    groups[index] = _Group(np.concatenate([whole.points, part.points]), whole.velocity)
                    break
            else:
                groups.append(part)
        return [group for group in groups if not _is_parallax(group, now, far)]

    def _mover(self, group: _Group, expected: list[Mover]) -> Mover:
        outline, scale = group.outline, 2**self._history.level
        centre, velocity = self._history.to_source(outline.centre), group.velocity * scale
        pose = Pose(centre, outline.width * scale, outline.height * scale, outline.heading)
        rounds = [
            old.rounds
            for old in expected
            if alike(velocity, old.velocity_px_s)
            and (pose.covers(old.pose.centre, 1.5) or old.pose.covers(centre, 1.5))
        ]
        return Mover(pose, velocity, 1 + max(rounds, default=0))
