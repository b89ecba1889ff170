"""USB and other Video4Linux cameras."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import cv2

from lobula.settings import SourceSettings
from lobula.sources.base import CameraError, Shot
from lobula.sources.files import capture_images

# Drivers choose their own clock. A stamp further back than this is on some other one.
_OLDEST_STAMP_NS = 500_000_000


def v4l2_shots(device: str, settings: SourceSettings) -> Iterator[Shot]:
    if not Path(device).exists():
        raise CameraError("there is no such device; plug the camera in, or see `ls /dev/video*`")
    if not os.access(device, os.R_OK | os.W_OK):
        raise CameraError("permission denied; add this user to the group `video`")
    capture = cv2.VideoCapture(device, cv2.CAP_V4L2)
    if settings.size_px:
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.size_px[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.size_px[1])
    if settings.fps:
        capture.set(cv2.CAP_PROP_FPS, settings.fps)
    trusted, worked = True, False
    for image in capture_images(capture):
        now_ns, stamp_ns = time.monotonic_ns(), round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
        trusted = trusted and now_ns - _OLDEST_STAMP_NS < stamp_ns <= now_ns
        worked = True
        yield Shot(image, stamp_ns, "driver") if trusted else Shot(image, now_ns, "arrival")
    raise CameraError(
        "it stopped sending frames" if worked else "it gives no frames; is another program using it?"
    )
