"""A gusty descent onto a pad among decoys, from 8 m to touchdown."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from lobula_kernels.jit import U8
from lobula_models.camera import Camera, Direction
from lobula_models.sim.pad_scenes import DECOYS, decoy_picture
from lobula_models.sim.pose import Pose
from lobula_models.sim.render import Optics, Renderer
from lobula_models.sim.world import Sheet, Texture, World, procedural_ground

SIDE_M = 0.7
_START_M, _END_M, _FPS = 8.0, 0.1, 30
_LEAN_RAD = 0.2


@dataclass(frozen=True)
class Truth:
    direction: Direction
    distance_m: float
    heading_rad: float


def truth_of(pad: Sheet, pose: Pose) -> Truth:
    offset_m = pose.world_from_body.T @ (pad.north_m - pose.north_m, pad.east_m - pose.east_m, pose.height_m)
    distance_m = float(np.linalg.norm(offset_m))
    x, y, z = (offset_m / distance_m).tolist()
    return Truth((x, y, z), distance_m, math.remainder(pad.heading_rad - pose.yaw_rad, math.tau))


@cache
def _ground() -> Sheet:
    return Sheet(Texture(procedural_ground(0)), 20.0)


def descend(sheet: Texture, camera: Camera, seed: int, frames: int = 150) -> Iterator[tuple[U8, int, Truth]]:
    """Pictures with their times in nanoseconds. The vehicle snaps from lean to lean at up to 180 degrees a second."""
    rng = np.random.default_rng(seed)
    north, east, yaw, pitch, roll, heading, bearing = rng.uniform(0, math.tau, 7)
    pad = Sheet(sheet, SIDE_M, heading_rad=heading)
    decoys = [
        Sheet(
            Texture.opaque(decoy_picture(DECOYS[(seed + k) % len(DECOYS)], seed)),
            SIDE_M,
            math.cos(at),
            math.sin(at),
        )
        for k, at in enumerate(bearing + np.arange(3) * math.tau / 3)
    ]

    def path(t_s: float) -> Pose:
        height_m = _START_M * (_END_M / _START_M) ** (t_s * _FPS / (frames - 1))
        drift_m = 0.1 * height_m + 0.01
        place = drift_m * math.sin(t_s + north), drift_m * math.sin(1.3 * t_s + east), height_m
        leans = math.sin(9 * t_s + pitch) * math.sin(2 * t_s), math.tanh(4 * math.sin(4 * t_s + roll))
        return Pose(*place, yaw + 0.5 * t_s, _LEAN_RAD * leans[0], _LEAN_RAD * leans[1])

    optics = Optics(exposure_s=0.002, defocus_px=0.5, noise=3, vignette=0.2, gain=0.9, gain_swing=0.1)
    renderer = Renderer(World(_ground(), [*decoys, pad]), camera, optics, seed)
    for index in range(frames):
        yield renderer.render(path, index / _FPS), index * 10**9 // _FPS, truth_of(pad, path(index / _FPS))
