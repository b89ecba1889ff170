"""One seeded flight: a pad among round decoys, the weather, and how the camera is fitted."""

import cmath
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lobula_kernels.arrays import U8
from lobula_models.camera import Camera, Lens
from lobula_models.sim.pad_scenes import DECOYS, decoy_picture
from lobula_models.sim.pose import Pose
from lobula_models.sim.world import Sheet, Texture, World, procedural_ground

FOV_DEG = 70.0
_GROUND_WIDTH_M = 14.0
_DECOY_COUNT = 3
_FARTHEST_START_M = 2.0
_STRONGEST_WIND_M_S = 4.0


@dataclass(frozen=True)
class FlightPlan:
    """The pad is at the origin."""

    seed: int
    autopilot: Literal["ArduPilot", "PX4"]
    start: Pose
    latency_s: float
    """From the middle of an exposure until the frame reaches the daemon."""
    delay_error_s: float
    """By how much the autopilot's delay parameters are off."""
    wind_m_s: complex
    mount_deg: float
    mirrored: bool
    gust_m_s: float = 1.0
    pad_size_m: float = 1.0
    size: tuple[int, int] = (320, 240)
    fps: float = 30.0
    hover_s: float | None = None
    """Hold the starting place this long, in place of landing."""
    old_ardupilot: bool = False

    @classmethod
    def seeded(cls, seed: int, height_m: float = 8.0) -> "FlightPlan":
        """Even seeds fly ArduPilot, and odd ones PX4."""
        rng = np.random.default_rng([seed, 1])
        place_m, wind_m_s = (
            cmath.rect(most * math.sqrt(rng.random()), rng.uniform(0, math.tau))
            for most in (_FARTHEST_START_M, _STRONGEST_WIND_M_S)
        )
        return cls(
            seed,
            "PX4" if seed % 2 else "ArduPilot",
            Pose(place_m.real, place_m.imag, height_m, rng.uniform(-math.pi, math.pi)),
            latency_s=rng.uniform(0.03, 0.08),
            delay_error_s=rng.uniform(-0.01, 0.01),
            wind_m_s=wind_m_s,
            mount_deg=90.0 * int(rng.integers(4)),
            mirrored=bool(rng.random() < 0.25),
        )

    @property
    def camera(self) -> Camera:
        return Camera(Lens.from_fov(self.size, FOV_DEG), self.mount_deg, self.mirrored)

    def world(self, pad: U8 | None, ground: U8 | None = None) -> World:
        """With no `pad` picture, bare ground."""
        rng = np.random.default_rng([self.seed, 2])
        field = Sheet(Texture(procedural_ground(self.seed) if ground is None else ground), _GROUND_WIDTH_M)
        if pad is None:
            return World(field)
        things = [Sheet(Texture.opaque(pad), self.pad_size_m, heading_rad=rng.uniform(0, math.tau))]
        for index in range(_DECOY_COUNT):
            bearing_rad = math.tau * (index + rng.uniform(0, 0.6)) / _DECOY_COUNT
            place_m = cmath.rect(self.pad_size_m * rng.uniform(1.6, 2.5), bearing_rad)
            kind = DECOYS[rng.integers(len(DECOYS))] if index else "rings"
            texture = Texture.opaque(decoy_picture(kind, int(rng.integers(2**31))))
            things.append(Sheet(texture, self.pad_size_m * rng.uniform(0.7, 1.2), place_m.real, place_m.imag))
        return World(field, things)
