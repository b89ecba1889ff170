"""A simulated autopilot's steering: hold a place, or move over the pad and descend."""

import cmath

from lobula_models.sim.intake import Intake
from lobula_models.sim.multirotor import GRAVITY_M_S2, STEP_S
from lobula_models.sim.navigation import Navigation
from lobula_models.vehicle.attitude import to_world

_POSITION_PER_S, _VELOCITY_PER_S = 1.4, 3.5
_MOST_SPEED_M_S = 1.5
_WIND_LAG_S = 0.15
_SEARCH_S = 6.0
_FAST_M_S, _FINAL_M_S, _CREEP_M_S = 1.0, 0.4, 0.1
_SLOWING_PER_S = 0.5
_TOLERATED_M, _TOLERATED_SHARE = 0.15, 0.3


class Guidance:
    """Without a target after a short wait, or once it is lost, it lands where it was last heading."""

    def __init__(self, navigation: Navigation, intake: Intake, land: bool) -> None:
        self._navigation, self._intake, self._land = navigation, intake, land
        self._goal_m = 0j
        self._wind_m_s2 = 0j
        self._descending = False

    def steer(self) -> tuple[complex, float]:
        """The horizontal acceleration and the rate of descent that it wants."""
        navigation, intake, senses = self._navigation, self._intake, self._navigation.senses
        if self._land and intake.has_target and intake.pad_m is not None:
            self._goal_m, self._descending = intake.pad_m, True
        self._descending |= self._land and navigation.t_s > _SEARCH_S
        # What the accelerometer feels beyond the tilted thrust is the wind, and is leant against.
        north, east, down = to_world(senses.attitude_rad, (0, 0, 1))
        pushed_m_s2 = senses.acceleration_m_s2 + GRAVITY_M_S2 * complex(north, east) / down
        self._wind_m_s2 += (pushed_m_s2 - self._wind_m_s2) * STEP_S / _WIND_LAG_S
        error_m = self._goal_m - navigation.position_m
        wanted_m_s = cmath.rect(min(_POSITION_PER_S * abs(error_m), _MOST_SPEED_M_S), cmath.phase(error_m))
        wanted_m_s2 = _VELOCITY_PER_S * (wanted_m_s - navigation.velocity_m_s) - self._wind_m_s2
        return wanted_m_s2, self._descent_m_s(abs(error_m)) if self._descending else 0.0

    def _descent_m_s(self, error_m: float) -> float:
        range_m = self._navigation.senses.range_m
        centred = 1 - (error_m / max(_TOLERATED_M, _TOLERATED_SHARE * range_m)) ** 2
        return max(min(max(_SLOWING_PER_S * range_m, _FINAL_M_S), _FAST_M_S) * centred, _CREEP_M_S)
