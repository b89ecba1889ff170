"""Symmetric things in single pictures, of any and varying size."""

from collections.abc import Sequence
from dataclasses import replace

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
from lobula_models.symmetry.search import FULL, Peaks, RingSearch
from lobula_models.symmetry.settings import SymmetrySettings

_PEAKS = 192
_ALIGNED = 24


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
        self._search = RingSearch(FULL, model.proposer, STILL_SHAPE)
        self._peaks = Peaks(_PEAKS)
        self._examiner = Examiner(model.screen, model.verifier, _PEAKS, _ALIGNED)

    def detect(self, frame: Frame, camera: Camera = Camera()) -> list[Detection]:
        """Pads first, then other things, best first."""
        self._peaks.clear()
        self._search.add_peaks(frame, lay_out_whole(frame.size, self._finest), self._peaks)
        pads = self._pads.find(frame, camera, self._peaks.places())
        aligned, found = self._examiner.examine(frame, self._peaks.rows), []
        for finding in findings.distinct(aligned, self._lowest_odds, pads)[: self._settings.max_detections]:
            findings.settle(frame, self._examiner, finding)
            symmetry = findings.describe(frame, self._examiner, finding)
            angle_rad = findings.in_picture(aligned.poses[finding.row].tolist(), symmetry.axis_rad)
            place = (finding.x, finding.y, finding.radius)
            found.append(
                Detection(*place, score_of(finding.odds), symmetry.order, symmetry.mirror_axes_rad, angle_rad)
            )
        return reported(pads, found, camera)
