"""Following pads from frame to frame, and confirming one of them as the target. docs/pad.md has the rules."""

from collections.abc import Callable

import numpy as np

from lobula_kernels.arrays import F32
from lobula_models.camera import Camera
from lobula_models.frame import Frame, Size
from lobula_models.pad.chase import Chaser
from lobula_models.pad.finder import Effort, Match, PadFinder, covers, telling_radius
from lobula_models.pad.fit import moved
from lobula_models.pad.pose import PadPose, PoseSolver
from lobula_models.pad.result import Sighting, Target
from lobula_models.pad.settings import PadSettings
from lobula_models.pad.track import Track

MAX_PADS = 4
_SEARCHING = Effort(candidates=8, fits=2, correlation=0.43)
_LOCKED = Effort(candidates=2, fits=1, correlation=0.55)
_NEARBY = Effort(candidates=1, fits=1, correlation=0.35)


class PadTracker:
    def __init__(self, size: Size, settings: PadSettings, camera: Camera, new_id: Callable[[], int]) -> None:
        self._settings, self._camera, self._new_id = settings, camera, new_id
        self._middle = complex(size[0] - 1, size[1] - 1) / 2
        self._finder, self._chaser = PadFinder(settings), Chaser()
        self._finder.look_through(camera)
        self._solver = None if camera.lens is None else PoseSolver(camera, camera.lens)
        self._tracks: list[Track] = []
        """The target comes first."""
        self._target: Track | None = None
        self._seen: list[Track] = []
        """In this step."""
        self.locked = False
        """The last step gave a target."""

    def step(self, frame: Frame, candidates: F32) -> tuple[list[Sighting], Target | None]:
        """The pads in this frame, the target first. `candidates` are as for `PadFinder.find`."""
        self._seen = []
        self._follow(frame)
        self._forget(frame)
        if len(self._seen) < MAX_PADS:
            effort = _LOCKED if self._target in self._seen else _SEARCHING
            for match in self._finder.search(frame, candidates, effort, [track.match for track in self._seen]):
                self._adopt(frame, match)
        for track in self._tracks:
            track.streak = track.streak if track in self._seen else 0
            track.confirmed |= track.streak >= self._settings.confirm_frames
        if self._target is None and self._seen:
            self._choose()
        return self._report()

    def _follow(self, frame: Frame) -> None:
        """Measure every pad where it is expected, then look further for the first that was not there."""
        missed = []
        for track in self._tracks:
            near = moved(self._finder.plane, track.match.placement, track.expected_px(frame))
            match = (
                self._finder.measure(frame, near, track.confirmed, not track.match.oriented) if near else None
            )
            if not self._update(track, frame, match):
                missed.append(track)
        if missed:
            self._update(missed[0], frame, self._chase(missed[0], frame))

    def _chase(self, track: Track, frame: Frame) -> Match | None:
        pad, jump_px = track.match.placement, self._chaser.jump_px(track.look, frame)
        centre = pad.centre + (jump_px or 0)
        rough = None if jump_px is None else moved(self._finder.plane, pad, centre)
        match = self._finder.settle(frame, rough, track.confirmed) if rough else None
        if match is None:
            here = np.array([(centre.real, centre.imag, telling_radius(frame, pad.radius))], np.float32)
            match = next(iter(self._finder.search(frame, here, _NEARBY)), None)
        return match if match and track.looks_like(match, frame) else None

    def _update(self, track: Track, frame: Frame, match: Match | None) -> bool:
        if match is None or covers([other.match for other in self._seen], match.placement.centre):
            return False
        track.sighted(match, self._chaser.look(frame, match.placement), frame)
        self._seen.append(track)
        return True

    def _forget(self, frame: Frame) -> None:
        self._tracks = [track for track in self._tracks if track.unseen_s(frame) <= self._settings.lose_s]
        if self._target not in self._tracks:
            self._target = None

    def _adopt(self, frame: Frame, match: Match) -> None:
        """Give a pad that the search found to the nearest unseen track that it can be, or to a new one."""
        unseen = [track for track in self._tracks if track not in self._seen]
        if owners := [track for track in unseen if track.could_be(match, frame)]:
            self._update(min(owners, key=lambda track: track.jump_px(match)), frame, match)
            return
        if len(self._tracks) == MAX_PADS:
            if not unseen or unseen[-1] is self._target:
                return
            self._tracks.remove(unseen[-1])
        pad, order = match.placement, self._finder.model.order
        track = Track(
            self._new_id(), order, match, self._chaser.look(frame, pad), frame.t_ns, pad.bearing_rad(0)
        )
        self._tracks.append(track)
        self._seen.append(track)

    def _choose(self) -> None:
        nearest = min(self._seen, key=lambda track: abs(track.match.placement.centre - self._middle))
        if nearest.confirmed:
            self._target = nearest
            self._tracks.sort(key=lambda track: track is not nearest)

    def _report(self) -> tuple[list[Sighting], Target | None]:
        sightings, target = [], None
        for track in self._tracks:
            if track.streak:
                pose = self._solver.solve(track.match.placement) if self._solver else None
                direction = pose.direction if pose and self._camera.complete else None
                sightings.append(self._finder.sighting(track.match, direction, track.id, track.angle_rad))
                if track is self._target and track.confirmed:
                    target = self._as_target(track, sightings[-1], pose)
        self.locked = target is not None
        return sightings, target

    def _as_target(self, track: Track, pad: Sighting, pose: PadPose | None) -> Target:
        size_m, has_top = self._settings.size_m, track.order == 1 and track.match.oriented
        distance_m = pose.distance_sides * size_m if pose and size_m else None
        heading_rad = pose.heading_rad if pose and pad.direction and has_top else None
        return Target(track.id, pad.direction, distance_m, heading_rad, pad.x, pad.y, pad.score)
