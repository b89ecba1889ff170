"""From what the image did to what the vehicle does."""

import cmath
import math
from collections import deque
from dataclasses import dataclass

from lobula_models.camera import Camera
from lobula_models.motion.settings import MotionSettings

TRAVEL = (
    "forward",
    "forward_right",
    "right",
    "backward_right",
    "backward",
    "backward_left",
    "left",
    "forward_left",
)
"""Clockwise from the nose."""
STILL, UNKNOWN = "still", "unknown"
LABELS = (*TRAVEL, "yaw_right", "yaw_left", "climb", "descend", STILL)
"""A label's place here is its code over MAVLink, so add only at the end."""

_SECTOR_RAD = 2 * math.pi / len(TRAVEL)
_WINDOW_FRAMES = 8
_WINDOW_S = 0.3
# A new label must be this far inside its own territory, or last this many frames, to replace the old one.
_CLEAR_MARGIN = 0.1
_CLEAR_FRAMES, _MARGINAL_FRAMES = 2, 8
_CHANGE_IN_JITTERS, _GLITCH_IN_JITTERS = 2.5, 5.0


@dataclass(frozen=True)
class Manoeuvre:
    label: str
    margin: float
    """0 on the border with another label, 1 far from any."""
    speed: str | None


NO_MANOEUVRE = Manoeuvre(UNKNOWN, 0.0, None)


class Labeller:
    """Names image motion for one camera. Turn and scale count by how far they move the average pixel."""

    def __init__(
        self, size: tuple[int, int], camera: Camera = Camera(), settings: MotionSettings = MotionSettings()
    ):
        self.width_px = size[0]
        self._radius_widths = math.hypot(*size) / math.sqrt(12) / size[0]
        (forward_x, forward_y), (right_x, right_y) = camera.body_from_camera[:2, :2].tolist()
        self._body_axes = complex(forward_x, right_x), complex(forward_y, right_y)
        self._handedness = -1 if camera.mirrored else 1
        self._settings = settings

    def label(self, flow_px: tuple[float, float], rotation_rad: float, scale: float, dt_s: float) -> Manoeuvre:
        """The label and speed of one interval, with no smoothing."""
        if dt_s <= 0:
            return NO_MANOEUVRE
        travel, spiral = self.movement(flow_px, rotation_rad, scale)
        return self.name(travel / dt_s, spiral / dt_s)

    def to_body(self, shift: tuple[float, float]) -> complex:
        """A shift in the image as forward + right * 1j."""
        return self._body_axes[0] * shift[0] + self._body_axes[1] * shift[1]

    def movement(
        self, flow_px: tuple[float, float], rotation_rad: float, scale: float
    ) -> tuple[complex, complex]:
        """The vehicle's forward + right * 1j and climb + yaw * 1j, both in image widths."""
        spiral = complex(math.log(scale), rotation_rad * self._handedness)
        return -self.to_body(flow_px) / self.width_px, -spiral * self._radius_widths

    def name(self, travel: complex, spiral: complex, doubt: float = 0.0) -> Manoeuvre:
        """Of a `movement` a second. One within `doubt` of `still` is taken for it, up to three times the limit."""
        total, still = math.hypot(abs(travel), abs(spiral)), self._settings.still_widths_s
        still += min(doubt, 2 * still)
        if total < still or not total:
            return Manoeuvre(STILL, min(2 * (1 - total / still), 1.0) if still else 1.0, None)
        climb, yaw, along = abs(spiral.real), abs(spiral.imag), abs(travel)
        _, second, most = sorted((climb, yaw, along))
        margin = 1 - max(second / most, still / total)
        if along == most:
            sectors = cmath.phase(travel) / _SECTOR_RAD
            label = TRAVEL[round(sectors) % len(TRAVEL)]
            margin = min(margin, 1 - 2 * abs(sectors - round(sectors)))
        elif yaw == most:
            label = "yaw_right" if spiral.imag > 0 else "yaw_left"
        else:
            label = "climb" if spiral.real > 0 else "descend"
        return Manoeuvre(label, margin, "fast" if total >= self._settings.fast_widths_s else "slow")


class SteadyLabeller:
    """Averages out vibration, yet follows a real change on its third frame."""

    def __init__(self, labeller: Labeller) -> None:
        self._labeller = labeller
        self._rates: deque[tuple[complex, complex, float]] = deque(maxlen=_WINDOW_FRAMES)
        self._label = self._rival = UNKNOWN
        self._rival_frames = 0

    def reset(self) -> None:
        self._rates.clear()
        self._label = self._rival = UNKNOWN

    def step(
        self,
        flow_px: tuple[float, float],
        rotation_rad: float,
        scale: float,
        dt_s: float,
        error_px: float = 0.0,
    ) -> Manoeuvre:
        if dt_s <= 0:
            return Manoeuvre(self._label, 0.0, None)
        if dt_s > _WINDOW_S:
            self.reset()
        travel, spiral = self._labeller.movement(flow_px, rotation_rad, scale)
        self._rates.append((travel / dt_s, spiral / dt_s, dt_s))
        self._forget_outdated()
        travel = spiral = 0j
        span_s = 0.0
        for travel_s, spiral_s, interval_s in self._rates:
            travel, spiral, span_s = (
                travel + travel_s * interval_s,
                spiral + spiral_s * interval_s,
                span_s + interval_s,
            )
        if span_s > _WINDOW_S:
            self._rates.popleft()
        # Vibration moves the picture to and fro, so its error does not add up over the frames.
        doubt = 2 * error_px / self._labeller.width_px / span_s
        return self._settled(self._labeller.name(travel / span_s, spiral / span_s, doubt))

    def _forget_outdated(self) -> None:
        """Drop what stands apart by much more than the jitter: all before a change, or a single glitch."""
        rates = self._rates
        if len(rates) < 3:
            return
        last, before, old, older = rates[-1], rates[-2], rates[-3], rates[-min(len(rates), 4)]
        step, earlier_step, old_step = _apart(last, before), _apart(before, old), _apart(old, older)
        if min(earlier_step, _apart(last, older)) > _CHANGE_IN_JITTERS * max(step, old_step):
            rates.clear()
            rates.extend((before, last))
        elif min(step, earlier_step) > _GLITCH_IN_JITTERS * max(_apart(last, old), old_step):
            del rates[-2]

    def _settled(self, seen: Manoeuvre) -> Manoeuvre:
        self._rival_frames = self._rival_frames + 1 if seen.label == self._rival else 1
        self._rival = seen.label
        needed = _CLEAR_FRAMES if seen.margin > _CLEAR_MARGIN else _MARGINAL_FRAMES
        if self._label in (UNKNOWN, seen.label) or self._rival_frames >= needed:
            self._label = seen.label
            return seen
        return Manoeuvre(self._label, 0.0, None if self._label == STILL else seen.speed or "slow")


def _apart(one: tuple[complex, complex, float], other: tuple[complex, complex, float]) -> float:
    return abs(one[0] - other[0]) + abs(one[1] - other[1])
