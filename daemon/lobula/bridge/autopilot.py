"""The autopilot as the bridge knows it: who it is, its clock, and what it reports."""

import logging
import math
from collections import Counter, deque

from lobula.bridge.clock import AutopilotClock
from lobula.bridge.pacing import SECOND_NS, Every
from lobula.bridge.profiles import PROFILES, Profile
from lobula.bridge.wire import Packet, Sender, mavlink
from lobula_models.vehicle.attitude import euler_rates
from lobula_models.vehicle.series import Series

log = logging.getLogger(__name__)

_ATTITUDE, _POSITION = mavlink.MAVLINK_MSG_ID_ATTITUDE, mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED
_RANGE = mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR
_RATES_HZ = {_ATTITUDE: 50, _RANGE: 20, _POSITION: 25}
_FULL_RATES_BYTES_PER_S = 11_520
"""115200 baud. A slower link is asked for less in proportion."""
_STREAM_CHECK_S = 2.0
_SILENT_NS = 3 * SECOND_NS
_REBOOT_MS = 1000
_QUALITY_INVALID = 1
_FARTHEST_M = 100_000
# Some of these name an autopilot in their heartbeats although they are none.
_NOT_VEHICLES = {
    mavlink.MAV_TYPE_GCS,
    mavlink.MAV_TYPE_ANTENNA_TRACKER,
    mavlink.MAV_TYPE_ONBOARD_CONTROLLER,
    mavlink.MAV_TYPE_GIMBAL,
    mavlink.MAV_TYPE_ADSB,
    mavlink.MAV_TYPE_CAMERA,
}


class Autopilot:
    def __init__(self, sender: Sender, wants_position: bool, link_bytes_per_s: float) -> None:
        self.address: tuple[int, int] | None = None
        """System and component."""
        self.profile: Profile | None = None
        """None also for an autopilot that is neither ArduPilot nor PX4."""
        self.armed = False
        self.connections = 0
        """Rises when it is found, found again or rebooted."""
        self.clock = AutopilotClock()
        self.attitude_rad = Series(reach_s=0.15, angles=True)
        self.position_m = Series(reach_s=0.3)
        self.range_m = Series(reach_s=0.3)
        self._sender, self._wants_position = sender, wants_position
        self._rate_share = min(link_bytes_per_s / _FULL_RATES_BYTES_PER_S, 1.0)
        self._heard_ns = self._boot_ms = 0
        self._asked_ns: deque[int] = deque(maxlen=4)
        self._counts: Counter[int] = Counter()
        self._timesync, self._streams = Every(1.0), Every(_STREAM_CHECK_S)

    def heard_lately(self, now_ns: int) -> bool:
        return self.address is not None and now_ns - self._heard_ns < _SILENT_NS

    def take(self, packet: Packet, now_ns: int) -> None:
        kind, origin = packet.get_msgId(), (packet.get_srcSystem(), packet.get_srcComponent())
        if kind == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            self._take_heartbeat(packet, origin, now_ns)
        elif kind == mavlink.MAVLINK_MSG_ID_TIMESYNC:
            self._take_timesync(packet, origin, now_ns)
        elif origin == self.address and kind in _RATES_HZ:
            self._take_telemetry(packet, kind, now_ns)

    def keep_up(self, now_ns: int) -> None:
        """Ask for the time, and for any stream that is too slow: a ground station can change the rates."""
        if self.address is None or not self.heard_lately(now_ns):
            return
        if self._timesync.due(now_ns):
            self._asked_ns.append(now_ns)
            self._sender.send(mavlink.MAVLink_timesync_message(0, now_ns))
        if self._streams.due(now_ns):
            with_position = self._wants_position and self.profile is not None and self.profile.takes_position
            for kind, full_rate_hz in _RATES_HZ.items():
                rate_hz = full_rate_hz * self._rate_share
                if self._counts[kind] < rate_hz * _STREAM_CHECK_S / 2 and (kind != _POSITION or with_position):
                    request = (mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, 0, kind, 1e6 / rate_hz, 0, 0, 0, 0, 0)
                    self._sender.send(mavlink.MAVLink_command_long_message(*self.address, *request))
            self._counts.clear()

    def _take_heartbeat(self, packet: Packet, origin: tuple[int, int], now_ns: int) -> None:
        if packet.autopilot == mavlink.MAV_AUTOPILOT_INVALID or packet.type in _NOT_VEHICLES:
            return
        profile, present = PROFILES.get(packet.autopilot), self.heard_lately(now_ns)
        # A shared radio carries other aircraft, and this one may fall silent in flight.
        free = not present and not self.armed
        if origin != self.address and not free and (self.profile is not None or profile is None):
            return
        if not present or (origin, profile) != (self.address, self.profile):
            log.info("found %s, system %d", profile.name if profile else "an unknown autopilot", origin[0])
            self.address, self.profile, self._sender.system = origin, profile, origin[0]
            self._start_afresh()
        self._heard_ns, self.armed = now_ns, bool(packet.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)

    def _start_afresh(self) -> None:
        self.connections += 1
        self.clock, self._boot_ms = AutopilotClock(), 0
        self._timesync, self._streams = Every(1.0), Every(_STREAM_CHECK_S)
        for past in (self.attitude_rad, self.position_m, self.range_m, self._counts, self._asked_ns):
            past.clear()

    def _take_timesync(self, packet: Packet, origin: tuple[int, int], now_ns: int) -> None:
        # Answers name no recipient, so one meant for a ground station could mislead the autopilot.
        if self.address not in (None, origin):
            return
        if packet.tc1 == 0:
            self._sender.send(mavlink.MAVLink_timesync_message(now_ns, packet.ts1))
        elif packet.ts1 in self._asked_ns:
            self.clock.exchanged(packet.ts1, packet.tc1, now_ns)

    def _take_telemetry(self, packet: Packet, kind: int, now_ns: int) -> None:
        if kind == _ATTITUDE:
            if packet.time_boot_ms < self._boot_ms - _REBOOT_MS:
                log.info("the autopilot has rebooted")
                self._start_afresh()
            self._boot_ms = packet.time_boot_ms
            angles = packet.roll, packet.pitch, packet.yaw
            if all(abs(angle) <= math.tau for angle in angles):
                rates = euler_rates(angles, (packet.rollspeed, packet.pitchspeed, packet.yawspeed))
                self.attitude_rad.add(self.clock.stamp(packet.time_boot_ms, now_ns), angles, rates)
        elif kind == _POSITION:
            place, speed = (packet.x, packet.y, packet.z), (packet.vx, packet.vy, packet.vz)
            if math.hypot(*place, *speed) < _FARTHEST_M:
                self.position_m.add(self.clock.stamp(packet.time_boot_ms, now_ns), place, speed)
        elif packet.orientation != mavlink.MAV_SENSOR_ROTATION_PITCH_270:
            return
        elif _valid_range(packet):
            self.range_m.add(self.clock.stamp(packet.time_boot_ms, now_ns), (packet.current_distance / 100,))
        else:
            self.range_m.clear()
        self._counts[kind] += 1


def _valid_range(packet: Packet) -> bool:
    within = max(packet.min_distance, 1) <= packet.current_distance <= packet.max_distance
    return bool(within and packet.signal_quality != _QUALITY_INVALID)
