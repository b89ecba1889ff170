"""OpenCV's CSRT, KCF and MOSSE trackers, with the library's defaults. They are in its contrib build only."""

import cv2

from bench_arm.harness import MissingDataError
from lobula_kernels.arrays import U8
from lobula_models.tracks.commands import Box

NAMES = ("CSRT", "KCF", "MOSSE")


def available() -> bool:
    return hasattr(cv2, "legacy")


def require_contrib() -> None:
    if not available():
        raise MissingDataError("it needs OpenCV's contrib build, which `make bench` installs")


class OpenCVTracker:
    """`step` gives the target's centre and whether the tracker claims to have it."""

    def __init__(self, name: str, box: Box) -> None:
        require_contrib()
        self._tracker = getattr(cv2.legacy if name == "MOSSE" else cv2, f"Tracker{name}_create")()
        self._box, self._started = tuple(round(value) for value in box), False

    def step(self, image: U8, t_ns: int) -> tuple[complex, bool]:
        found = True
        if self._started:
            found, box = self._tracker.update(image)
            # A tracker that gives up is scored where it last saw the target, which can only help it.
            self._box = box if found else self._box
        else:
            self._tracker.init(image, self._box)
            self._started = True
        x, y, w, h = self._box
        return complex(x + w / 2, y + h / 2), bool(found)
