"""A simulated autopilot's estimate of where it is, from its accelerometer and from flow."""

import numpy as np

from lobula_models.sim.multirotor import STEP_S, Senses
from lobula_models.vehicle.attitude import to_world
from lobula_models.vehicle.series import Series

_ACCELERATION_NOISE_M_S2 = 0.35
_BIAS_WALK_M_S2 = 0.015
"""In a second."""
_GATE_SIGMAS = 3.0
"""Flow that is further than this from what was expected is not fused."""
_START_SIGMAS = (0.0, 0.1, 0.05)


class Navigation:
    """A Kalman filter of position, velocity and accelerometer bias, as north + east * 1j from the start."""

    def __init__(self, senses: Senses) -> None:
        self.t_s = 0.0
        self.senses = senses
        self.position_m = self.velocity_m_s = self.bias_m_s2 = 0j
        self._gained_m_s = 0j
        """The accelerometer's sum, which tells how the velocity has changed since a late measurement."""
        self._covariance, self._covariance_s = np.diag(np.square(_START_SIGMAS)), 0.0
        self._attitudes, self._past = Series(reach_s=1.0, angles=True), Series(reach_s=1.0)
        self.turned_rad = 0j
        """The gyro's sum about x + y * 1j."""
        self._remember()

    def step(self, senses: Senses) -> None:
        self.t_s, self.senses = self.t_s + STEP_S, senses
        gain_m_s = (senses.acceleration_m_s2 - self.bias_m_s2) * STEP_S
        self._gained_m_s += gain_m_s
        self.velocity_m_s += gain_m_s
        self.position_m += self.velocity_m_s * STEP_S
        self.turned_rad += complex(*senses.gyro_rad_s[:2]) * STEP_S
        self._remember()

    def _remember(self) -> None:
        t_ns, gained, turned = round(self.t_s * 1e9), self._gained_m_s, self.turned_rad
        self._attitudes.add(t_ns, self.senses.attitude_rad)
        self._past.add(t_ns, (gained.real, gained.imag, turned.real, turned.imag, self.senses.range_m))

    def _ago(self, ago_s: float) -> tuple[complex, complex, float]:
        past = self._past.at(round((self.t_s - ago_s) * 1e9)) or (0.0,) * 5
        return complex(*past[:2]), complex(*past[2:4]), past[4]

    def attitude_rad(self, ago_s: float) -> tuple[float, ...]:
        return self._attitudes.at(round((self.t_s - ago_s) * 1e9)) or self.senses.attitude_rad

    def gyro_rad_s(self, span_s: float, ago_s: float = 0.0) -> complex:
        """The mean over a span that ended `ago_s` ago."""
        return (self._ago(ago_s)[1] - self._ago(ago_s + span_s)[1]) / span_s

    def fuse_flow(self, travel_rad_s: complex, noise_rad_s: float, ago_s: float) -> None:
        """`travel_rad_s` is flow less gyro, about x + y * 1j."""
        (gained_m_s, _, range_m), attitude_rad = self._ago(ago_s), self.attitude_rad(ago_s)
        across = to_world(attitude_rad, (travel_rad_s.imag * range_m, -travel_rad_s.real * range_m, 0))
        # Flow does not show motion along the view; the known rate of descent settles that part.
        view = to_world(attitude_rad, (0, 0, 1))
        measured_m_s = complex(*across[:2]) + complex(*view[:2]) * (self.senses.down_m_s - across[2]) / view[2]
        surprise_m_s = measured_m_s - (self.velocity_m_s - (self._gained_m_s - gained_m_s))
        self._grow_covariance()
        variance = self._covariance[1, 1] + (noise_rad_s * range_m) ** 2
        if max(abs(surprise_m_s.real), abs(surprise_m_s.imag)) > _GATE_SIGMAS * variance**0.5:
            return
        gains = self._covariance[1] / variance
        self._covariance = self._covariance - np.outer(gains, self._covariance[1])
        to_position, to_velocity, to_bias = gains.tolist()
        self.position_m += to_position * surprise_m_s
        self.velocity_m_s += to_velocity * surprise_m_s
        self.bias_m_s2 += to_bias * surprise_m_s

    def _grow_covariance(self) -> None:
        dt_s, self._covariance_s = self.t_s - self._covariance_s, self.t_s
        motion = np.array([[1, dt_s, -(dt_s**2) / 2], [0, 1, -dt_s], [0, 0, 1]])
        growth = np.diag([0, _ACCELERATION_NOISE_M_S2**2 * STEP_S, _BIAS_WALK_M_S2**2]) * dt_s
        self._covariance = motion @ self._covariance @ motion.T + growth
