"""The calibration file, and the camera that it and the settings describe."""

import math
from dataclasses import dataclass
from pathlib import Path

from lobula.config import read_toml
from lobula.settings import CameraSettings
from lobula.typed import Reader
from lobula_models.camera import Camera, Lens
from lobula_models.errors import InputError

CALIBRATION_VERSION = 1


@dataclass(frozen=True)
class Calibration:
    lens: Lens | None = None
    mount_deg: float | None = None
    mirrored: bool = False


def load_calibration(path: Path) -> Calibration:
    values = read_toml(path, CALIBRATION_VERSION)
    try:
        return Reader().read(Calibration, values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def camera_for(settings: CameraSettings, size: tuple[int, int]) -> Camera:
    stored = load_calibration(settings.calibration) if settings.calibration else Calibration()
    lens = stored.lens if settings.fov_deg is None else Lens.from_fov(size, settings.fov_deg)
    if lens is not None:
        if not all(map(math.isfinite, (lens.fx, lens.fy, lens.cx, lens.cy))) or min(lens.fx, lens.fy) <= 0:
            raise InputError(f"{settings.calibration}: the focal lengths must be positive; calibrate again")
        # Another size may be another sensor mode, which crops, so the focal length cannot be scaled to it.
        if lens.size != size:
            raise InputError(
                f"{settings.calibration} is for {lens.size[0]}x{lens.size[1]} but the frames are "
                f"{size[0]}x{size[1]}; calibrate at the size you fly"
            )
    return Camera(
        lens,
        stored.mount_deg if settings.mount_deg is None else settings.mount_deg,
        stored.mirrored if settings.mirrored is None else settings.mirrored,
    )
