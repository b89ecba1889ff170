"""How ArduPilot and PX4 take in flow and a landing target, as far as their sources say.

These model the receiving end, so they share nothing with the bridge. Messages are anything with MAVLink's
field names as attributes.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

from lobula_models.sim.navigation import Navigation
from lobula_models.vehicle.attitude import Vector, to_world

_BODY_FRD, _LOCAL_NED = 12, 1
_TARGET_SMOOTHING = 0.25


class Intake(ABC):
    """`delay_s` is what the user has set the flow delay and the landing lag to."""

    lost_s: float
    acquiring_s: float

    def __init__(self, navigation: Navigation, delay_s: float) -> None:
        self.pad_m: complex | None = None
        """In the navigation's frame."""
        self.flow_fused = 0
        self._navigation, self._delay_s = navigation, delay_s
        self._first_seen_s = self._seen_s = -math.inf
        self._acquired = False

    @abstractmethod
    def take(self, kind: str, message: Any) -> None: ...

    @property
    def has_target(self) -> bool:
        return self._acquired and self._navigation.t_s - self._seen_s < self.lost_s

    def _see(self, pad_m: complex, smoothing: float) -> None:
        now_s = self._navigation.t_s
        if not self.has_target and now_s - self._seen_s > 0.5:
            self._first_seen_s, self.pad_m, self._acquired = now_s, None, False
        self.pad_m = pad_m if self.pad_m is None else self.pad_m + smoothing * (pad_m - self.pad_m)
        self._seen_s, self._acquired = now_s, now_s - self._first_seen_s >= self.acquiring_s

    def _see_along(self, ray: Vector, distance_m: float, lag_s: float) -> None:
        navigation = self._navigation
        attitude_rad = navigation.attitude_rad(lag_s)
        north, east, down = to_world(attitude_rad, ray)
        height_m = navigation.senses.range_m * to_world(attitude_rad, (0, 0, 1))[2]
        reach = distance_m / math.hypot(*ray) if distance_m > 0 else height_m / down
        then_m = navigation.position_m - navigation.velocity_m_s * lag_s
        self._see(then_m + complex(north, east) * reach, _TARGET_SMOOTHING)


class ArduPilotIntake(Intake):
    """`whole_numbers` is firmware from before the flow rate fields."""

    lost_s = acquiring_s = 2.0

    def __init__(self, navigation: Navigation, delay_s: float, whole_numbers: bool = False) -> None:
        super().__init__(navigation, delay_s)
        self._whole_numbers = whole_numbers
        self._arrived_s = self._fused_s = -math.inf

    def take(self, kind: str, message: Any) -> None:
        if kind == "OPTICAL_FLOW":
            self._take_flow(message)
        elif kind == "LANDING_TARGET" and message.frame == _BODY_FRD:
            lag_s = min(max(self._delay_s, 0.02), 0.25)
            if not message.position_valid:
                self._see_along(
                    (-math.tan(message.angle_y), math.tan(message.angle_x), 1), message.distance, lag_s
                )
            elif message.distance > 0:
                self._see_along(
                    (message.x, message.y, message.z), math.hypot(message.x, message.y, message.z), lag_s
                )

    def _take_flow(self, message: Any) -> None:
        navigation = self._navigation
        dt_s, self._arrived_s = navigation.t_s - self._arrived_s, navigation.t_s
        flow_rad_s = gyro_rad_s = 0j
        if 0 < dt_s < 0.5:
            counts, rates = (
                complex(message.flow_x, message.flow_y),
                complex(message.flow_rate_x, message.flow_rate_y),
            )
            # The gyro is the present one, however late the flow is.
            flow_rad_s, gyro_rad_s = (
                counts * dt_s if self._whole_numbers else rates,
                navigation.gyro_rad_s(dt_s),
            )
        if message.quality > 0 and abs(flow_rad_s) < 2.5 and navigation.t_s - self._fused_s >= 0.05:
            self._fused_s, self.flow_fused = navigation.t_s, self.flow_fused + 1
            navigation.fuse_flow(flow_rad_s - gyro_rad_s, 0.25, min(self._delay_s, 0.127) + min(dt_s, 0.1) / 2)


class Px4Intake(Intake):
    """`delayed_gyro` is EKF2_OF_GYR_SRC = 1."""

    lost_s, acquiring_s = 5.0, 0.0

    def __init__(self, navigation: Navigation, delay_s: float, delayed_gyro: bool = True) -> None:
        super().__init__(navigation, delay_s)
        self._delayed_gyro = delayed_gyro

    def take(self, kind: str, message: Any) -> None:
        if kind == "OPTICAL_FLOW_RAD":
            self._take_flow(message)
        elif kind == "LANDING_TARGET" and not message.position_valid:
            self._see_along((-message.angle_y, message.angle_x, 1), 0, 0)
        elif kind == "LANDING_TARGET" and message.frame == _LOCAL_NED:
            self._see(complex(message.x, message.y), 1.0)

    def _take_flow(self, message: Any) -> None:
        navigation, span_s = self._navigation, message.integration_time_us / 1e6
        flow_rad_s = complex(message.integrated_x, message.integrated_y) / span_s
        given = message.integrated_xgyro, message.integrated_ygyro, message.integrated_zgyro
        if math.isfinite(sum(given)) and not self._delayed_gyro:
            gyro_rad_s = complex(*given[:2]) / span_s
        else:
            gyro_rad_s = navigation.gyro_rad_s(span_s, self._delay_s if self._delayed_gyro else 0.0)
        if message.quality >= 60 and abs(flow_rad_s) < 8:
            self.flow_fused += 1
            noise_rad_s = 0.5 - 0.35 * (message.quality - 60) / 195
            navigation.fuse_flow(flow_rad_s - gyro_rad_s, noise_rad_s, self._delay_s + span_s / 2)
