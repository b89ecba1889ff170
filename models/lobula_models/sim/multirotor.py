"""A multirotor that must tilt to move, in gusty wind. Horizontal vectors are north + east * 1j."""

import cmath
import math
import random
from dataclasses import dataclass

from lobula_models.sim.pose import Pose
from lobula_models.vehicle.attitude import Vector, body_turn
from lobula_models.vehicle.series import Series

GRAVITY_M_S2 = 9.81
STEP_S = 0.01
LANDED_HEIGHT_M = 0.12
"""Of the camera, with the legs on the ground."""

_DRAG_PER_S = 0.25
_GUST_S = 2.0
_TILT_RAD_S, _TILT_DAMPING, _MOST_TILT_RAD = 12.0, 0.8, math.radians(25)
_BUFFET_RAD_S2, _BUFFET_S = 2.0, 0.1
"""For each metre a second of gust."""
_CLIMB_LAG_S = 0.3
_YAW_SWAY_RAD, _YAW_SWAY_HZ = 0.03, 0.2

_ACCELEROMETER_NOISE_M_S2 = 0.3
_ACCELEROMETER_BIAS_M_S2, _BIAS_S = 0.04, 30.0
_GYRO_NOISE_RAD_S, _GYRO_BIAS_RAD_S = 0.005, 0.0002
_RANGE_NOISE = 0.01


@dataclass(frozen=True)
class Senses:
    """What the autopilot's own sensors tell it. Nothing here gives position or horizontal velocity."""

    attitude_rad: Vector
    gyro_rad_s: Vector
    acceleration_m_s2: complex
    range_m: float
    down_m_s: float


class Multirotor:
    """Starts at rest, leaning into the wind. Gusts have `gust_m_s` as their standard deviation on each axis."""

    def __init__(self, seed: int, start: Pose, wind_m_s: complex, gust_m_s: float) -> None:
        self.t_s = 0.0
        self.position_m, self.velocity_m_s = complex(start.north_m, start.east_m), 0j
        self.height_m, self._down_m_s = start.height_m, 0.0
        self._rng, self._heading_rad = random.Random(seed), start.yaw_rad
        self._wind_m_s, self._gust_size_m_s = wind_m_s, gust_m_s
        self._lean_rad = -_DRAG_PER_S * wind_m_s / GRAVITY_M_S2
        self._lean_rad_s = self._gust_m_s = self._buffet_rad_s2 = 0j
        self._bias_m_s2 = _ACCELEROMETER_BIAS_M_S2 * self._noise()
        self._gyro_bias_rad_s = _GYRO_BIAS_RAD_S * self._noise()
        self._attitude_rad = self._attitude()
        self._past = Series(reach_s=1.0)
        self._remember()

    def pose(self, t_s: float) -> Pose:
        """At any time in the last two seconds."""
        return Pose(*self._past.at(round(t_s * 1e9)) or ())

    def step(self, wanted_m_s2: complex, wanted_down_m_s: float) -> Senses:
        self.t_s += STEP_S
        self._gust_m_s = self._wander(self._gust_m_s, self._gust_size_m_s, _GUST_S)
        self._buffet_rad_s2 = self._wander(self._buffet_rad_s2, _BUFFET_RAD_S2 * self._gust_size_m_s, _BUFFET_S)
        wanted_rad = cmath.rect(
            min(math.atan(abs(wanted_m_s2) / GRAVITY_M_S2), _MOST_TILT_RAD), cmath.phase(wanted_m_s2)
        )
        spring = _TILT_RAD_S * (
            _TILT_RAD_S * (wanted_rad - self._lean_rad) - 2 * _TILT_DAMPING * self._lean_rad_s
        )
        self._lean_rad_s += (spring + self._buffet_rad_s2) * STEP_S
        self._lean_rad += self._lean_rad_s * STEP_S
        thrust_m_s2 = cmath.rect(GRAVITY_M_S2 * math.tan(abs(self._lean_rad)), cmath.phase(self._lean_rad))
        acceleration_m_s2 = thrust_m_s2 + _DRAG_PER_S * (self._wind_m_s + self._gust_m_s - self.velocity_m_s)
        self.velocity_m_s += acceleration_m_s2 * STEP_S
        self.position_m += self.velocity_m_s * STEP_S
        self._down_m_s += (wanted_down_m_s - self._down_m_s) * STEP_S / _CLIMB_LAG_S
        self.height_m -= self._down_m_s * STEP_S
        before_rad, self._attitude_rad = self._attitude_rad, self._attitude()
        self._remember()
        return self._sense(body_turn(before_rad, self._attitude_rad), acceleration_m_s2)

    def _attitude(self) -> Vector:
        yaw_rad = self._heading_rad + _YAW_SWAY_RAD * math.sin(math.tau * _YAW_SWAY_HZ * self.t_s)
        lean_rad = self._lean_rad * cmath.rect(1, -yaw_rad)
        return lean_rad.imag, -lean_rad.real, yaw_rad

    def _remember(self) -> None:
        place = self.position_m.real, self.position_m.imag, self.height_m
        self._past.add(round(self.t_s * 1e9), (*place, *self._attitude_rad[::-1]))

    def _sense(self, turn_rad: Vector, acceleration_m_s2: complex) -> Senses:
        roll, pitch, yaw = self._attitude_rad
        self._bias_m_s2 = self._wander(self._bias_m_s2, _ACCELEROMETER_BIAS_M_S2, _BIAS_S)
        # An autopilot takes such a bias for a tilt, so its attitude is wrong to match.
        tilt_error = self._bias_m_s2 * cmath.rect(1, -yaw) / GRAVITY_M_S2
        gyro_error = self._gyro_bias_rad_s + _GYRO_NOISE_RAD_S * self._noise()
        return Senses(
            (roll + tilt_error.imag, pitch - tilt_error.real, math.remainder(yaw, math.tau)),
            (
                turn_rad[0] / STEP_S + gyro_error.real,
                turn_rad[1] / STEP_S + gyro_error.imag,
                turn_rad[2] / STEP_S,
            ),
            acceleration_m_s2 + self._bias_m_s2 + _ACCELEROMETER_NOISE_M_S2 * self._noise(),
            self.height_m / (math.cos(roll) * math.cos(pitch)) * self._rng.gauss(1, _RANGE_NOISE),
            self._down_m_s,
        )

    def _noise(self) -> complex:
        return complex(self._rng.gauss(0, 1), self._rng.gauss(0, 1))

    def _wander(self, value: complex, size: float, lasting_s: float) -> complex:
        return value * (1 - STEP_S / lasting_s) + size * math.sqrt(2 * STEP_S / lasting_s) * self._noise()
