"""The daemon's own settings, and `Config`, which holds them together with every stage's."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lobula_models.errors import InputError
from lobula_models.motion.settings import MotionSettings
from lobula_models.objects.settings import ObjectSettings
from lobula_models.pad.settings import PadSettings
from lobula_models.setting import Settings, setting
from lobula_models.symmetry.settings import SymmetrySettings

if TYPE_CHECKING:
    from lobula_models.camera import Camera

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5580"
MIN_SIDE_PX = 120
MAX_SIDE_PX = 8192
MAX_FRAME_PIXELS = 16_000_000

StageName = Literal["motion", "symmetry", "objects"]
PixelFormat = Literal["gray", "bgr", "rgb", "yuv420"]


def check_frame_size(size: tuple[int, int]) -> None:
    width, height = size
    if min(size) < MIN_SIDE_PX or max(size) > MAX_SIDE_PX or width * height > MAX_FRAME_PIXELS:
        raise InputError(
            f"size {width}x{height} is outside the limits of {MIN_SIDE_PX} to {MAX_SIDE_PX} px a side and "
            f"{MAX_FRAME_PIXELS // 10**6} megapixels; choose another with --size"
        )


@dataclass(frozen=True)
class SourceSettings(Settings):
    address: str | None = setting(None, "What `lobula run` reads when it is given no SOURCE.")
    size: str | None = setting(
        None, 'Frame size, such as "640x480": asked of a camera, declared for raw:, and files are scaled to it.'
    )
    fps: float | None = setting(
        None,
        "Frame rate: asked of a camera, and replaces a file's own. Folders and raw: have 30.",
        0.01,
        10_000,
    )
    realtime: bool = setting(False, "Pace stored frames like a camera, so that a busy stage skips some.")
    loop: bool = setting(False, "Start a stored source again at its end.")
    live: bool = setting(False, "The pipe or stream is a camera on this vehicle, fit to fly on.")
    format: PixelFormat = setting("gray", "Pixels of raw: frames. Of yuv420 only the grey plane is used.")
    stride: int | None = setting(
        None, "Bytes in a row of a raw: frame, if rows are padded.", 1, 4 * MAX_SIDE_PX
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size_px:
            check_frame_size(self.size_px)

    @property
    def size_px(self) -> tuple[int, int] | None:
        if self.size is None:
            return None
        match = re.fullmatch(r"\s*(\d+)\s*[xX\N{MULTIPLICATION SIGN}]\s*(\d+)\s*", self.size)
        if match is None:
            raise InputError(f"size is {self.size!r}; give width and height, such as 640x480")
        return int(match[1]), int(match[2])


@dataclass(frozen=True)
class CameraSettings(Settings):
    fov_deg: float | None = setting(None, "Horizontal field of view of a lens without distortion.", 1, 170)
    calibration: Path | None = setting(None, "Calibration file. The settings here take precedence over it.")
    mount_deg: float | None = setting(
        None, "Where the picture's top points, clockwise from the nose seen from above.", -360, 360
    )
    mirrored: bool | None = setting(None, "The picture is flipped left to right.")

    def for_size(self, size: tuple[int, int]) -> "Camera":
        from lobula.calibration import camera_for

        return camera_for(self, size)


@dataclass(frozen=True)
class RunSettings(Settings):
    stages: tuple[StageName, ...] = setting(("motion", "symmetry"), "An object model adds its own stage.")
    budget_ms: float = setting(
        10.0, "From a frame's arrival to its result. Later results are marked.", 0.001, 60_000
    )
    hang_s: float = setting(
        3.0,
        "A stage this long on one frame has hung, and the daemon exits. Objects get ten times as long.",
        0.5,
        3600,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.stages:
            raise InputError("stages is empty; name at least one, such as motion")


@dataclass(frozen=True)
class OutputSettings(Settings):
    publish: str | None = setting(
        None, f"ZeroMQ endpoint. Unset, it is {DEFAULT_ENDPOINT}, or none with `jsonl`."
    )
    jsonl: str | None = setting(None, 'File for the messages as JSON lines, replaced; "-" is standard output.')
    name: str | None = setting(None, "The `source` field of messages. Unset, it is the source's own name.")
    keys: Path | None = setting(
        None, "Folder from `lobula keys`. With it, sockets are encrypted and open only to holders of a key."
    )

    @property
    def endpoint(self) -> str | None:
        return self.publish or (None if self.jsonl else DEFAULT_ENDPOINT)


@dataclass(frozen=True)
class SimSettings(Settings):
    seed: int = setting(0, "Chooses the ground, the vehicles and the noise of sim:.", 0, 2**31)
    noise: float = setting(2.0, "Sensor noise, in grey levels.", 0, 100)
    exposure_ms: float = setting(4.0, "Exposure time, which blurs motion.", 0, 100)
    light_swing: float = setting(0.2, "Share by which the light changes.", 0, 1)


@dataclass(frozen=True)
class Config:
    source: SourceSettings = field(default_factory=SourceSettings)
    camera: CameraSettings = field(default_factory=CameraSettings)
    run: RunSettings = field(default_factory=RunSettings)
    output: OutputSettings = field(default_factory=OutputSettings)
    motion: MotionSettings = field(default_factory=MotionSettings)
    symmetry: SymmetrySettings = field(default_factory=SymmetrySettings)
    pad: PadSettings = field(default_factory=PadSettings)
    objects: ObjectSettings = field(default_factory=ObjectSettings)
    sim: SimSettings = field(default_factory=SimSettings)
