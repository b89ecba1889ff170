"""Seeded flights over a pad among decoys, each with a camera of its own and the truth about the target."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from lobula_kernels.arrays import U8
from lobula_models.camera import Camera, Direction, Lens
from lobula_models.frame import Size
from lobula_models.sim.pad_scenes import DECOYS, decoy_picture
from lobula_models.sim.pose import Path, Pose, View
from lobula_models.sim.render import Optics, Renderer
from lobula_models.sim.world import Sheet, Texture, World, procedural_ground

SIDE_M = 0.7
_START_M, _END_M, _FPS = 8.0, 0.1, 30
_LEAN_RAD = 0.2
_OPTICS = Optics(exposure_s=0.002, defocus_px=0.5, noise=3, vignette=0.2, gain=0.9, gain_swing=0.1)


@dataclass(frozen=True)
class Truth:
    direction: Direction
    distance_m: float
    heading_rad: float


Flight = tuple[Camera, Iterator[tuple[U8, int, Truth]]]
"""The camera, and its pictures with their times in nanoseconds."""


def truth_of(pad: Sheet, pose: Pose) -> Truth:
    offset_m = pose.world_from_body.T @ (pad.north_m - pose.north_m, pad.east_m - pose.east_m, pose.height_m)
    distance_m = float(np.linalg.norm(offset_m))
    x, y, z = (offset_m / distance_m).tolist()
    return Truth((x, y, z), distance_m, math.remainder(pad.heading_rad - pose.yaw_rad, math.tau))


@cache
def _ground() -> Sheet:
    return Sheet(Texture(procedural_ground(0)), 20.0)


def _camera(size: Size, seed: int) -> Camera:
    """Any mounting. Every second one is mirrored, and every second pair has an off-centre barrel lens."""
    lens = Lens.from_fov(size, 62)
    if seed // 2 % 2:
        lens = replace(lens, cx=lens.cx + 5, cy=lens.cy - 3, distortion=(-0.25, 0.07, 0.001, 0.001))
    return Camera(lens, np.random.default_rng(seed).uniform(0, 360), mirrored=seed % 2 == 1)


def _fly(sheet: Texture, camera: Camera, path: Path, frames: int, seed: int) -> Iterator[tuple[U8, int, Truth]]:
    heading_rad, bearing_rad = np.random.default_rng([seed, 1]).uniform(0, math.tau, 2)
    things = []
    for place in range(3):
        decoy = Texture.opaque(decoy_picture(DECOYS[(seed + place) % len(DECOYS)], seed))
        at_rad = bearing_rad + place * math.tau / 3
        things.append(Sheet(decoy, SIDE_M, math.cos(at_rad), math.sin(at_rad)))
    pad = Sheet(sheet, SIDE_M, heading_rad=heading_rad)
    renderer = Renderer(World(_ground(), [*things, pad]), camera, _OPTICS, seed)
    for index in range(frames):
        yield renderer.render(path, index / _FPS), index * 10**9 // _FPS, truth_of(pad, path(index / _FPS))


def descend(sheet: Texture, size: Size, seed: int, frames: int = 150) -> Flight:
    """From 8 m to 0.1 m, snapping from lean to lean at up to 180 degrees a second."""
    north, east, yaw, pitch, roll = np.random.default_rng([seed, 2]).uniform(0, math.tau, 5)

    def path(t_s: float) -> Pose:
        height_m = _START_M * (_END_M / _START_M) ** (t_s * _FPS / (frames - 1))
        drift_m = 0.1 * height_m + 0.01
        place = drift_m * math.sin(t_s + north), drift_m * math.sin(1.3 * t_s + east), height_m
        leans = math.sin(9 * t_s + pitch) * math.sin(2 * t_s), math.tanh(4 * math.sin(4 * t_s + roll))
        return Pose(*place, yaw + 0.5 * t_s, _LEAN_RAD * leans[0], _LEAN_RAD * leans[1])

    camera = _camera(size, seed)
    return camera, _fly(sheet, camera, path, frames, seed)


def hover(sheet: Texture, size: Size, seed: int, lean_rad: float, frames: int = 8) -> Flight:
    """Leaning any way, with the pad 60 to 200 px across and anywhere in view up to 50 degrees off."""
    rng, camera = np.random.default_rng([seed, 3]), _camera(size, seed)
    lens = View(camera, Pose()).lens
    yaw_rad, way_rad = rng.uniform(0, math.tau, 2)
    attitude = Pose(0, 0, 0, yaw_rad, lean_rad * math.cos(way_rad), lean_rad * math.sin(way_rad))
    pixels = rng.uniform(0.15, 0.85, (64, 2)) * size
    rays = lens.rays(pixels) @ (attitude.world_from_body @ camera.body_from_camera).T
    ray = rays[np.argmax(rays[:, 2] > math.cos(math.radians(50)))]
    north_m, east_m, height_m = ray * lens.fx * SIDE_M / math.exp(rng.uniform(math.log(60), math.log(200)))
    pose = replace(attitude, north_m=-north_m, east_m=-east_m, height_m=height_m)
    return camera, _fly(sheet, camera, lambda _: pose, frames, seed)
