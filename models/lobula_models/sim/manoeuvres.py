"""Short clips of one steady manoeuvre each, with their truth, for training and scoring the motion stage."""

import cmath
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lobula_kernels.arrays import U8
from lobula_models.camera import Camera, Lens
from lobula_models.frame import Size
from lobula_models.motion.labels import LABELS, TRAVEL, rms_radius_px
from lobula_models.sim import disturbances
from lobula_models.sim.disturbances import Disturbance, Random
from lobula_models.sim.pose import ImageMotion, Pose, View, image_motion
from lobula_models.sim.render import Optics, Renderer
from lobula_models.sim.world import Sheet, Texture, World, procedural_ground

FPS = 30
SIZE = (320, 240)
SPEEDS_PX = (0.5, 28.0)
"""Of the average pixel in a frame, at a width of 320."""

_FOV_DEG = 60.0
_HEIGHT_M = 5.0
_MAX_LOG_SCALE = 0.15
_HEADING_SCATTER_RAD = math.radians(8)

Setup = Callable[[Random, Size], Disturbance]


@dataclass(frozen=True)
class Rates:
    """What the vehicle does in one frame."""

    travel_px: complex = 0j
    """Forward + right * 1j, in the pixels that the ground moves."""
    yaw_rad: float = 0.0
    log_climb: float = 0.0

    @classmethod
    def of(cls, label: str, speed_px: float, size: Size, rng: Random) -> "Rates":
        spiral = speed_px / rms_radius_px(size)
        if label in TRAVEL:
            heading_rad = TRAVEL.index(label) * math.pi / 4 + rng.uniform(-1, 1) * _HEADING_SCATTER_RAD
            return cls(cmath.rect(speed_px, heading_rad))
        turn = {"yaw_right": 1, "yaw_left": -1}.get(label, 0)
        rise = {"climb": 1, "descend": -1}.get(label, 0)
        return cls(0j, turn * spiral, rise * min(spiral, _MAX_LOG_SCALE))


class Flight:
    """Flies `rates` over a ground picture, and `then` after frame `middle`, where the height is 5 m."""

    def __init__(
        self,
        ground: Texture,
        rates: Rates,
        rng: Random,
        *,
        middle: float = 0.0,
        then: Rates | None = None,
        optics: Optics | None = None,
        setups: Sequence[Setup] = (),
        lens: Lens | None = None,
    ) -> None:
        lens = lens or Lens.from_fov(SIZE, _FOV_DEG)
        self.camera, self.size = Camera(lens, 0.0), lens.size
        self._rates, self._then, self._middle = rates, then or rates, middle
        self._metres_per_px = _HEIGHT_M / lens.fx
        width_m = ground.width_px * self._metres_per_px * rng.uniform(0.7, 1.2) * self.size[0] / SIZE[0]
        north_m, east_m = rng.uniform(-0.2, 0.2, 2) * width_m
        world = World(Sheet(ground, width_m, north_m, east_m, rng.uniform(0, 2 * math.pi)))
        self._renderer = Renderer(world, self.camera, optics or Optics(), int(rng.integers(2**31)))
        self._disturbances = [setup(rng, self.size) for setup in setups]

    def pose(self, t_s: float) -> Pose:
        frames = t_s * FPS - self._middle
        rates = self._then if frames > 0 else self._rates
        place = rates.travel_px * frames * self._metres_per_px
        return Pose(
            place.real, place.imag, _HEIGHT_M * math.exp(rates.log_climb * frames), rates.yaw_rad * frames
        )

    def picture(self, index: int) -> U8:
        t_s = index / FPS
        light = self._renderer.expose(self.pose, t_s)
        for disturb in self._disturbances:
            light = np.asarray(disturb(light, t_s), np.float32)
        return self._renderer.develop(light, t_s)

    def frames(self, indices: Iterable[int]) -> Iterator[tuple[U8, int]]:
        """Pictures with their times in nanoseconds."""
        return ((self.picture(index), round(index * 1e9 / FPS)) for index in indices)

    def truth(self, before: int, after: int) -> ImageMotion:
        return image_motion(*(View(self.camera, self.pose(index / FPS)) for index in (before, after)))


def random_optics(rng: Random) -> Optics:
    """A usable camera: some blur, noise, vignetting and hunting exposure."""
    return Optics(
        exposure_s=rng.uniform(0, 0.15) / FPS,
        noise=rng.uniform(1, 2.5),
        vignette=rng.uniform(0, 0.3),
        gain=rng.uniform(0.8, 1.1),
        gain_swing=rng.uniform(0, 0.1),
    )


def random_speed_px(rng: Random) -> float:
    """Each doubling of speed is equally likely."""
    return math.exp(rng.uniform(*np.log(SPEEDS_PX)))


def procedural_grounds(rng: Random, count: int = 8) -> list[Texture]:
    return [Texture(procedural_ground(int(rng.integers(2**31)))) for _ in range(count)]


def labelled_flights(
    rng: Random, grounds: Sequence[Texture], per_class: int, frames: int, labels: Sequence[str] = LABELS
) -> Iterator[tuple[str, Flight]]:
    """Every label in turn, at random speeds; a fifth of the flights have a mover over a sixth of the view."""
    for _ in range(per_class):
        for label in labels:
            rates = Rates.of(label, random_speed_px(rng), SIZE, rng)
            setups = [disturbances.mover] if rng.random() < 0.2 else []
            ground = grounds[int(rng.integers(len(grounds)))]
            yield label, Flight(ground, rates, rng, middle=frames / 2, optics=random_optics(rng), setups=setups)
