"""The symmetry stage: symmetric things and the landing pad, followed from frame to frame."""

import itertools

from lobula_models.camera import Camera
from lobula_models.errors import InputError
from lobula_models.frame import Frame, Size
from lobula_models.pad.settings import PadSettings
from lobula_models.pad.tracker import PadTracker
from lobula_models.symmetry.follower import RingFollower
from lobula_models.symmetry.model import SymmetryModel
from lobula_models.symmetry.result import SymmetryResult
from lobula_models.symmetry.settings import SymmetrySettings
from lobula_models.symmetry.still import reported


class SymmetryStage:
    def __init__(
        self,
        size: Size,
        settings: SymmetrySettings = SymmetrySettings(),
        pad: PadSettings = PadSettings(),
        camera: Camera = Camera(),
    ) -> None:
        new_id = itertools.count().__next__
        self._size, self._camera = size, camera
        self._rings = RingFollower(size, settings, SymmetryModel.load(settings.model), new_id)
        self._pads = PadTracker(size, pad, camera, new_id)

    def step(self, frame: Frame) -> SymmetryResult:
        if frame.size != self._size:
            raise InputError(
                f"this stage was made for frames of size {self._size}, not {frame.size}; make another"
            )
        pads, target = self._pads.step(frame, self._rings.search(frame).places())
        return SymmetryResult(tuple(reported(pads, self._rings.follow(frame, pads), self._camera)), target)
