"""All the tracks of one camera: starting them, stepping them, and ending those that nobody asked for."""

import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from lobula_models.camera import Camera
from lobula_models.frame import Frame, Size
from lobula_models.objects.result import ObjectDetection
from lobula_models.tracks.appearance import Workspace
from lobula_models.tracks.commands import FIRST_REQUESTED_ID, SMALLEST_SIDE_PX, Command, StartTrack, check_box
from lobula_models.tracks.concentric import Scanner
from lobula_models.tracks.pose import Pose
from lobula_models.tracks.registration import Registration
from lobula_models.tracks.result import Track, TracksResult
from lobula_models.tracks.settings import TrackSettings
from lobula_models.tracks.target import Target
from lobula_models.tracks.thesis import HistogramTarget

# A camera's first few frames may be skipped. A stage built later than this is a restart, and the boxes are stale.
_LAST_STARTING_FRAME = 15
_REMEMBERED_FRAMES = 256
_GUESSED_S = 0.15
# These bound the work of one frame.
_OFFERS_A_FRAME, _SEARCHES_A_FRAME = 3, 2
_SEARCH_EVERY_S = 0.045
_LOST_KEPT_S, _STANDING_KEPT_S = 1.0, 3.0
_STANDING_SIZES_S = 0.1
_STILL_CLAIMED_S = 0.4


@dataclass
class _Entry:
    id: int
    origin: str
    label: str | None
    target: Target | HistogramTarget
    unsearched_s: float = 0.0
    standing_s: float = 0.0

    @property
    def offered(self) -> bool:
        """The stage started it, and so may end it."""
        return self.origin in ("mover", "detection")


@dataclass(frozen=True)
class _Offer:
    origin: str
    pose: Pose
    velocity_px_s: complex | None = None
    label: str | None = None


class Tracker:
    def __init__(
        self, size: Size, settings: TrackSettings = TrackSettings(), camera: Camera = Camera()
    ) -> None:
        for box in settings.start:
            check_box(box, size)
        self._size, self._settings, self._camera = size, settings, camera
        self._workspace, self._scanner = Workspace(), Scanner()
        self._movers = None
        if settings.movers:
            from lobula_models.tracks.movers import MoverFinder

            self._movers = MoverFinder(size)
        self._entries: list[_Entry] = []
        self._offers: list[_Offer] = []
        self._ids = itertools.count()
        self._steps: deque[tuple[int, Registration | None]] = deque(maxlen=_REMEMBERED_FRAMES)
        self._known: tuple[int, Registration] | None = None
        self._previous_ns: int | None = None

    def step(
        self,
        frame: Frame,
        registration: Registration | None,
        commands: Sequence[Command] = (),
        detections: Sequence[tuple[int, ObjectDetection]] = (),
    ) -> TracksResult:
        """`registration` leads from the frame given last. Each detection comes with the index of its frame."""
        if frame.size != self._size:
            raise ValueError(f"this frame is {frame.size} but the tracker was set up for {self._size}")
        if self._previous_ns is not None:
            self._advance(
                frame, self._known_or_recent(frame, registration), (frame.t_ns - self._previous_ns) / 1e9
            )
        elif frame.index <= _LAST_STARTING_FRAME:
            for box in self._settings.start:
                self._start(frame, next(self._ids), _Offer("start", Pose.of(box)))
        self._previous_ns = frame.t_ns
        self._steps.append((frame.index, registration))
        for command in commands:
            self._obey(frame, command)
        if self._movers and (movers := self._movers.step(frame, registration)):
            self._offers = [_Offer("mover", mover.pose, mover.velocity_px_s) for mover in movers]
        if detections and self._settings.from_detections:
            self._offers += self._offers_from(detections)
        if self._offers:
            self._take_offers(frame)
        return self._result()

    def _known_or_recent(self, frame: Frame, registration: Registration | None) -> Registration | None:
        """Over a blurred frame or two, the camera most likely kept moving as it did."""
        if registration:
            self._known = frame.t_ns, registration
        recent = self._known and frame.t_ns - self._known[0] < _GUESSED_S * 1e9
        return self._known[1] if self._known and recent else None

    def _advance(self, frame: Frame, registration: Registration | None, dt_s: float) -> None:
        hidden = [
            entry
            for entry in self._entries
            if not entry.target.seen and entry.unsearched_s > _SEARCH_EVERY_S - dt_s
        ]
        searching = {
            entry.id for entry in sorted(hidden, key=lambda entry: -entry.unsearched_s)[:_SEARCHES_A_FRAME]
        }
        for entry in self._entries:
            entry.target.step(frame, registration, dt_s, entry.id in searching)
            entry.unsearched_s = 0.0 if entry.id in searching else entry.unsearched_s + dt_s
            standing = entry.target.course.pace_sizes_s < _STANDING_SIZES_S
            entry.standing_s = entry.standing_s + dt_s if standing else 0.0
        self._entries = [entry for entry in self._entries if not (entry.offered and self._is_over(entry))]
        self._offers = [
            _Offer(
                offer.origin,
                pose.at(pose.centre + (offer.velocity_px_s or 0) * dt_s),
                offer.velocity_px_s,
                offer.label,
            )
            for offer in self._offers
            if registration and (pose := offer.pose.carried(registration))
        ]

    def _is_over(self, entry: _Entry) -> bool:
        course = entry.target.course
        if course.unseen_s > self._settings.coast_s + _LOST_KEPT_S:
            return True
        if entry.origin == "mover" and entry.standing_s > _STANDING_KEPT_S:
            return True
        older = itertools.takewhile(lambda other: other is not entry, self._entries)
        return any(
            other.target.seen and _same_thing(other, course.pose, course.velocity_px_s, 0.6) for other in older
        )

    def _obey(self, frame: Frame, command: Command) -> None:
        self._entries = [entry for entry in self._entries if command.id not in (entry.id, None)]
        if isinstance(command, StartTrack):
            if len(self._entries) >= self._settings.max_tracks:
                # What was asked for last wins: over an offer first, then the longest unseen, then the oldest.
                self._entries.remove(
                    max(self._entries, key=lambda entry: (entry.offered, entry.target.course.unseen_s))
                )
            self._start(frame, command.id, _Offer("request", Pose.of(command.box)))

    def _offers_from(self, detections: Sequence[tuple[int, ObjectDetection]]) -> list[_Offer]:
        offers = []
        for index, found in detections[: self._settings.max_tracks]:
            since = [registration for later, registration in self._steps if later > index]
            if index + 1 < self._steps[0][0] or None in since:
                continue
            side = max(2 * found.radius, SMALLEST_SIDE_PX)
            pose = Pose(complex(found.x, found.y), side, side)
            for registration in filter(None, since):
                pose = pose.carried(registration)
            offers.append(_Offer("detection", pose, label=found.label))
        return offers

    def _take_offers(self, frame: Frame) -> None:
        started = 0
        while self._offers and started < _OFFERS_A_FRAME:
            offer = self._offers.pop(0)
            rivals = [entry for entry in self._entries if entry.target.course.unseen_s < _STILL_CLAIMED_S]
            if not offer.pose.in_view(self._size) or any(
                _same_thing(entry, offer.pose, offer.velocity_px_s, 1.2) for entry in rivals
            ):
                continue
            # A track that only supposes its target to be there gives way.
            self._entries = [
                entry
                for entry in self._entries
                if not (
                    entry.offered
                    and not entry.target.seen
                    and _same_thing(entry, offer.pose, offer.velocity_px_s, 2.0)
                )
            ]
            if len(self._entries) < self._settings.max_tracks:
                self._start(frame, next(self._ids) % FIRST_REQUESTED_ID, offer)
                started += 1

    def _start(self, frame: Frame, track_id: int, offer: _Offer) -> None:
        method = self._settings.method
        target: Target | HistogramTarget
        if method == "histograms":
            target = HistogramTarget(self._scanner, frame, offer.pose, offer.velocity_px_s)
        else:
            scanner = self._scanner if method == "both" else None
            target = Target(self._workspace, scanner, frame, offer.pose, offer.velocity_px_s)
        self._entries.append(_Entry(track_id, offer.origin, offer.label, target))

    def _result(self) -> TracksResult:
        centres = [entry.target.course.pose.centre for entry in self._entries]
        directions = [None] * len(centres)
        if self._camera.complete and centres:
            directions = self._camera.directions([(centre.real, centre.imag) for centre in centres])
        tracks = []
        for entry, direction in zip(self._entries, directions, strict=True):
            course = entry.target.course
            pose, velocity = course.pose, course.velocity_px_s
            coasting = course.unseen_s <= self._settings.coast_s and pose.in_view(self._size)
            state = "tracking" if entry.target.seen else "coasting" if coasting else "lost"
            score, direction = (0.0, None) if state == "lost" else (entry.target.score, direction)
            tracks.append(
                Track(
                    entry.id,
                    pose.centre.real,
                    pose.centre.imag,
                    *pose.extent,
                    state,
                    score,
                    direction,
                    entry.origin,
                    entry.label,
                    (velocity.real, velocity.imag),
                )
            )
        return TracksResult(tuple(tracks))


def _same_thing(entry: _Entry, pose: Pose, velocity_px_s: complex | None, margin: float) -> bool:
    """Whether a track is at this pose, and not merely passing it."""
    course = entry.target.course
    if not (course.pose.covers(pose.centre, margin) or pose.covers(course.pose.centre, margin)):
        return False
    if velocity_px_s is None:
        return True
    apart = abs(course.velocity_px_s - velocity_px_s)
    return apart < 0.6 * max(abs(course.velocity_px_s), abs(velocity_px_s), pose.size / 2)
