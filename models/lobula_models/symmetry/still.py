"""Symmetric things in single pictures, of any and varying size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lobula_kernels.jit import F32
from lobula_models.camera import Camera
from lobula_models.frame import Frame
from lobula_models.pad.finder import PadFinder
from lobula_models.pad.result import Sighting
from lobula_models.pad.settings import PadSettings
from lobula_models.symmetry import findings
from lobula_models.symmetry.canvas import SMALLEST_PX, STILL_SHAPE, finest_level, lay_out_whole
from lobula_models.symmetry.examiner import Examiner
from lobula_models.symmetry.model import SymmetryModel, odds_of, score_of
from lobula_models.symmetry.result import Detection
from lobula_models.symmetry.search import RingSearch
from lobula_models.symmetry.settings import SymmetrySettings

_PEAKS = 192
_ALIGNED = 24


def candidates_of(peaks: F32) -> F32:
    """Rows of (x, y, radius), as the pad's recogniser takes them."""
    return np.ascontiguousarray(peaks[: np.count_nonzero(peaks[:, 2]), :3])


def reported(pads: Sequence[Sighting], others: list[Detection], camera: Camera) -> list[Detection]:
    """Pads first, since they are what a vehicle acts on, and everything with its direction."""
    if others and camera.complete:
        directions = camera.directions([(other.x, other.y) for other in others])
        others = [replace(other, direction=way) for other, way in zip(others, directions, strict=True)]
    return [Detection(**vars(pad), label="pad") for pad in pads] + others


class SymmetryDetector:
    def __init__(
        self, settings: SymmetrySettings = SymmetrySettings(), pad: PadSettings = PadSettings()
    ) -> None:
        self._settings, self._pads = settings, PadFinder(pad)
        model = SymmetryModel.load(settings.model)
        self._lowest_odds = odds_of(model.threshold if settings.threshold is None else settings.threshold)
        self._finest = finest_level(settings.smallest_px or SMALLEST_PX)
        self._search = RingSearch(model.proposer, STILL_SHAPE, _PEAKS)
        self._examiner = Examiner(model.screen, model.verifier, _PEAKS, _ALIGNED)

    def detect(self, frame: Frame, camera: Camera = Camera()) -> list[Detection]:
        """Pads first, then other things, best first."""
        peaks = self._search.find(frame, lay_out_whole(frame.size, self._finest))
        pads = self._pads.find(frame, camera, candidates_of(peaks))
        aligned, found = self._examiner.examine(frame, peaks), []
        for finding in findings.distinct(aligned, self._lowest_odds, pads)[: self._settings.max_detections]:
            findings.settle(frame, self._examiner, finding)
            symmetry = findings.describe(frame, self._examiner, finding)
            angle_rad = findings.in_picture(aligned.poses[finding.row].tolist(), symmetry.axis_rad)
            place = (finding.x, finding.y, finding.radius)
            found.append(
                Detection(*place, score_of(finding.odds), symmetry.order, symmetry.mirror_axes_rad, angle_rad)
            )
        return reported(pads, found, camera)
