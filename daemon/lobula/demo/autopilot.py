"""The simulated autopilot's MAVLink port. It learns of the pad and of its velocity only here."""

import contextlib
import socket
from typing import Any

from lobula.bridge.pacing import Every
from lobula.bridge.wire import Packet, Parser, Sender, mavlink
from lobula_models.sim.airfield import FlightPlan
from lobula_models.sim.guidance import Guidance
from lobula_models.sim.intake import ArduPilotIntake, Intake, Px4Intake
from lobula_models.sim.multirotor import Senses
from lobula_models.sim.navigation import Navigation

_SYSTEM = 7
_BOOTED_S = 30.0
"""How long it has been on when the flight starts."""
_RANGES_CM = (10, 1200)


class SimulatedAutopilot:
    """On a free UDP port of loopback. It streams only what it is asked for."""

    def __init__(self, plan: FlightPlan, senses: Senses, gyro_in_message: bool = False) -> None:
        self.navigation = Navigation(senses)
        delay_s = plan.latency_s + plan.delay_error_s
        self.intake: Intake = (
            Px4Intake(self.navigation, delay_s, delayed_gyro=not gyro_in_message)
            if plan.autopilot == "PX4"
            else ArduPilotIntake(self.navigation, delay_s, plan.old_ardupilot)
        )
        self.guidance = Guidance(self.navigation, self.intake, land=plan.hover_s is None)
        self.texts: list[str] = []
        self._kind = (
            mavlink.MAV_AUTOPILOT_PX4 if plan.autopilot == "PX4" else mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
        )
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.bind(("127.0.0.1", 0))
        self.link = f"udpout:127.0.0.1:{self._socket.getsockname()[1]}"
        self._peer: Any = None
        self._parser, self._sender = Parser(), Sender(mavlink.MAV_COMP_ID_AUTOPILOT1, self._write, _SYSTEM)
        self._streams = {mavlink.MAVLINK_MSG_ID_HEARTBEAT: Every(1.0)}

    @property
    def _boot_ns(self) -> int:
        return round((_BOOTED_S + self.navigation.t_s) * 1e9)

    def close(self) -> None:
        self._socket.close()

    def _write(self, _: Packet, data: bytes) -> bool:
        return bool(self._socket.sendto(data, self._peer))

    def listen(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                data, self._peer = self._socket.recvfrom(4096)
                for packet in self._parser.feed(data):
                    self._take(packet)

    def _take(self, packet: Packet) -> None:
        kind = packet.get_type()
        if kind == "TIMESYNC" and packet.tc1 == 0:
            self._sender.send(mavlink.MAVLink_timesync_message(self._boot_ns, packet.ts1))
        elif kind == "COMMAND_LONG" and packet.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
            self._streams[round(packet.param1)] = Every(packet.param2 / 1e6)
        elif kind == "STATUSTEXT":
            self.texts.append(packet.text)
        else:
            self.intake.take(kind, packet)

    def report(self) -> None:
        for kind, stream in self._streams.items():
            if self._peer and stream.due(self._boot_ns):
                self._sender.send(self._packet(kind))

    def _packet(self, kind: int) -> Packet:
        navigation, senses, boot_ms = self.navigation, self.navigation.senses, self._boot_ns // 1_000_000
        if kind == mavlink.MAVLINK_MSG_ID_ATTITUDE:
            return mavlink.MAVLink_attitude_message(boot_ms, *senses.attitude_rad, *senses.gyro_rad_s)
        if kind == mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR:
            range_cm, down = max(round(100 * senses.range_m), 0), mavlink.MAV_SENSOR_ROTATION_PITCH_270
            return mavlink.MAVLink_distance_sensor_message(boot_ms, *_RANGES_CM, range_cm, 0, 0, down, 0)
        if kind == mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED:
            place, speed = navigation.position_m, navigation.velocity_m_s
            return mavlink.MAVLink_local_position_ned_message(
                boot_ms, place.real, place.imag, -senses.range_m, speed.real, speed.imag, senses.down_m_s
            )
        armed, active = mavlink.MAV_MODE_FLAG_SAFETY_ARMED, mavlink.MAV_STATE_ACTIVE
        return mavlink.MAVLink_heartbeat_message(mavlink.MAV_TYPE_QUADROTOR, self._kind, armed, 0, active, 3)
