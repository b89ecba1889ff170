"""Following pads from frame to frame, and confirming one of them as the target. docs/pad.md has the rules."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lobula_kernels.jit import F32
from lobula_models.camera import Camera
from lobula_models.frame import Frame, Size
from lobula_models.pad.chase import Chaser
from lobula_models.pad.finder import Effort, Match, PadFinder, covers
from lobula_models.pad.fit import moved
from lobula_models.pad.pose import PadPose, PoseSolver
from lobula_models.pad.result import Sighting, Target
from lobula_models.pad.settings import PadSettings

MAX_PADS = 4
_SEARCHING = Effort(candidates=6, fits=2, correlation=0.5)
_LOCKED = Effort(candidates=2, fits=1, correlation=0.55)
_NEARBY = Effort(candidates=1, fits=1, correlation=0.35)
# How far an unseen pad may have changed and still be the same one: at once, and more with every second.
_JUMP_RADII, _JUMP_WIDTHS_S = 2.0, 3.0
_TURN_RAD, _TURN_RAD_S = 0.5, 2.0
_GROWTH, _GROWTH_S = 0.3, 1.5
_MAX_COAST_S = 0.2


@dataclass(eq=False)
class _Track:
    id: int
    match: Match
    frame: Frame
    """The last in which it was seen."""
    angle_rad: float
    velocity_px_s: complex = 0j
    streak: int = 1
    confirmed: bool = False


class PadTracker:
    def __init__(self, size: Size, settings: PadSettings, camera: Camera, new_id: Callable[[], int]) -> None:
        self._size, self._settings, self._camera, self._new_id = size, settings, camera, new_id
        self._finder, self._chaser = PadFinder(settings), Chaser()
        self._finder.look_through(camera)
        self._solver = None if camera.lens is None else PoseSolver(camera, camera.lens)
        self._tracks: list[_Track] = []
        """The target comes first."""
        self._target: _Track | None = None
        self.locked = False
        """The last step saw the target."""

    def step(self, frame: Frame, candidates: F32) -> tuple[list[Sighting], Target | None]:
        """The pads in this frame, the target first. `candidates` are as for `PadFinder.find`."""
        self._forget(frame.t_ns)
        seen: list[_Track] = []
        self._follow(frame, seen)
        if len(seen) < MAX_PADS and len(candidates):
            effort = _LOCKED if seen and seen[0] is self._target else _SEARCHING
            for match in self._finder.search(frame, candidates, effort, [track.match for track in seen]):
                self._adopt(frame, match, seen)
        for track in self._tracks:
            track.streak *= track.frame is frame
            track.confirmed |= track.streak >= self._settings.confirm_frames
        self._choose(seen)
        return self._report([track for track in self._tracks if track.frame is frame])

    def _forget(self, t_ns: int) -> None:
        oldest_ns = t_ns - self._settings.lose_s * 1e9
        self._tracks = [track for track in self._tracks if track.streak or track.frame.t_ns >= oldest_ns]
        if not self._tracks or self._tracks[0] is not self._target:
            self._target = None

    def _follow(self, frame: Frame, seen: list[_Track]) -> None:
        """Measure every pad where it is expected, then look further for the first that was not there."""
        missed = []
        for track in self._tracks:
            pad, elapsed_s = track.match.placement, (frame.t_ns - track.frame.t_ns) / 1e9
            shift = track.velocity_px_s * min(elapsed_s, _MAX_COAST_S)
            expected = moved(self._finder.plane, pad, pad.x + shift.real, pad.y + shift.imag)
            match = expected and self._finder.measure(
                frame, expected, track.confirmed, not track.match.oriented
            )
            if not self._update(track, frame, match, seen):
                missed.append(track)
        if missed:
            self._update(missed[0], frame, self._chase(missed[0], frame), seen)

    def _chase(self, track: _Track, frame: Frame) -> Match | None:
        pad = track.match.placement
        centre = self._chaser.jump(track.frame, pad, frame)
        rough = centre and moved(self._finder.plane, pad, *centre)
        match = self._finder.settle(frame, rough, track.confirmed) if rough else None
        if match is None:
            radius = min(0.8 * pad.radius, 0.35 * min(frame.size))
            here = np.array([(*(centre or (pad.x, pad.y)), radius)], np.float32)
            match = next(iter(self._finder.search(frame, here, _NEARBY)), None)
        return match if match and self._turned_little(track, frame, match) else None

    def _update(self, track: _Track, frame: Frame, match: Match | None, seen: list[_Track]) -> bool:
        if match is None or covers((other.match for other in seen), match.placement.x, match.placement.y):
            return False
        old, new, elapsed_s = track.match.placement, match.placement, (frame.t_ns - track.frame.t_ns) / 1e9
        steady = track.streak and elapsed_s
        track.velocity_px_s = complex(new.x - old.x, new.y - old.y) / elapsed_s if steady else 0j
        track.angle_rad += self._turn_rad(track, match)
        track.match, track.frame, track.streak = match, frame, track.streak + 1
        seen.append(track)
        return True

    def _turn_rad(self, track: _Track, match: Match) -> float:
        """The least turn that explains the pad's new look."""
        order = self._finder.model.order
        return (
            math.remainder(match.placement.bearing_rad(0) - track.angle_rad, math.tau / order) if order else 0.0
        )

    def _turned_little(self, track: _Track, frame: Frame, match: Match) -> bool:
        elapsed_s = (frame.t_ns - track.frame.t_ns) / 1e9
        growth = abs(math.log(match.placement.radius / track.match.placement.radius))
        turn_rad = abs(self._turn_rad(track, match)) if track.match.oriented and match.oriented else 0.0
        return turn_rad <= _TURN_RAD + _TURN_RAD_S * elapsed_s and growth <= _GROWTH + _GROWTH_S * elapsed_s

    def _adopt(self, frame: Frame, match: Match, seen: list[_Track]) -> None:
        """Give a pad that the search found to the nearest unseen track that it can be, or to a new one."""
        new = match.placement
        options = []
        for track in self._tracks:
            old, elapsed_s = track.match.placement, (frame.t_ns - track.frame.t_ns) / 1e9
            jump_px = math.hypot(new.x - old.x, new.y - old.y)
            reach_px = _JUMP_RADII * old.radius + _JUMP_WIDTHS_S * max(self._size) * elapsed_s
            if track.frame is not frame and jump_px <= reach_px and self._turned_little(track, frame, match):
                options.append((jump_px, track))
        if options:
            self._update(min(options, key=lambda option: option[0])[1], frame, match, seen)
            return
        if len(self._tracks) == MAX_PADS:
            spare = [track for track in self._tracks if track.frame is not frame and track is not self._target]
            if not spare:
                return
            self._tracks.remove(spare[0])
        self._tracks.append(_Track(self._new_id(), match, frame, new.bearing_rad(0)))
        seen.append(self._tracks[-1])

    def _choose(self, seen: list[_Track]) -> None:
        if self._target is None and seen:
            middle = (self._size[0] - 1) / 2, (self._size[1] - 1) / 2
            nearest = min(seen, key=lambda t: math.dist((t.match.placement.x, t.match.placement.y), middle))
            if nearest.confirmed:
                self._target = nearest
                self._tracks.sort(key=lambda track: track is not nearest)

    def _report(self, seen: list[_Track]) -> tuple[list[Sighting], Target | None]:
        sightings, target = [], None
        for track in seen:
            pose = self._solver.solve(track.match.placement) if self._solver else None
            direction = pose.direction if pose and self._camera.complete else None
            sightings.append(self._finder.sighting(track.match, direction, track.id, track.angle_rad))
            if track is self._target:
                target = self._as_target(track, sightings[-1], pose)
        self.locked = target is not None
        return sightings, target

    def _as_target(self, track: _Track, pad: Sighting, pose: PadPose | None) -> Target:
        size_m = self._settings.size_m
        distance_m = pose.distance_sides * size_m if pose and size_m else None
        heading_rad = (
            pose.heading_rad if pose and pad.direction and pad.order == 1 and track.match.oriented else None
        )
        return Target(track.id, pad.direction, distance_m, heading_rad, pad.x, pad.y, pad.score)
