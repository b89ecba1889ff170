"""The ring detector on video: a quarter of the search in each step, and a fresh look at all that is known."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from lobula_models.frame import Frame, Size
from lobula_models.pad.result import Sighting
from lobula_models.symmetry import findings
from lobula_models.symmetry.canvas import SMALLEST_PX, finest_level, lay_out_quarters, level_shapes
from lobula_models.symmetry.examiner import Examiner
from lobula_models.symmetry.findings import Finding
from lobula_models.symmetry.model import SymmetryModel, odds_of, score_of
from lobula_models.symmetry.result import Detection
from lobula_models.symmetry.search import FULL, QUICK, Peaks, RingSearch
from lobula_models.symmetry.settings import SymmetrySettings
from lobula_models.symmetry.tracks import PATIENCE_STEPS, Track

PEAKS = 20
ALIGNED = 3
_FULL_DETAIL_PIXELS = 800 * 600
_FULL_FILTER_CELLS = 100 * 75
# A thing this far over the threshold does not just fade: if it is missed, it has jumped.
_SURE_ODDS = 1.5
# Where to look for it then, in radii: a hexagonal grid about as fine as alignment can make up for.
_NEARBY = np.array(
    [
        reach * np.exp(1j * math.tau * (k + half) / 6)
        for reach, half in ((0.3, 0), (0.52, 0.5), (0.6, 0))
        for k in range(6)
    ]
)


def _affordable_px(size: Size) -> int:
    """The smallest thing that can be searched for without more work than at 800x600."""
    halvings = math.ceil(math.log(size[0] * size[1] / _FULL_DETAIL_PIXELS, 4))
    return SMALLEST_PX << max(halvings, 0)


class RingFollower:
    """Call `search`, then `follow`, once for each frame."""

    def __init__(
        self, size: Size, settings: SymmetrySettings, model: SymmetryModel, new_id: Callable[[], int]
    ) -> None:
        self._most, self._new_id = settings.max_detections, new_id
        self._lowest_odds = odds_of(model.threshold if settings.threshold is None else settings.threshold)
        levels = level_shapes(size, finest_level(settings.smallest_px or _affordable_px(size)))
        large = {level: shape for level, shape in levels.items() if shape[0] * shape[1] > _FULL_FILTER_CELLS}
        small = {level: shape for level, shape in levels.items() if level not in large}
        self._searches = []
        for filters, network, its_levels in ((FULL, model.proposer, small), (QUICK, model.quick_proposer, large)):
            if its_levels:
                shape, quarters = lay_out_quarters(its_levels)
                self._searches.append((RingSearch(filters, network, shape), quarters))
        self._peaks = Peaks(PEAKS)
        self._examiner = Examiner(model.screen, model.verifier, PEAKS, ALIGNED, known=self._most)
        self._second_try = Examiner(model.screen, model.verifier, len(_NEARBY), fresh=2)
        self._tracks: list[Track] = []
        self._steps = 0

    def search(self, frame: Frame) -> Peaks:
        self._steps += 1
        self._peaks.clear()
        for search, quarters in self._searches:
            search.add_peaks(frame, quarters[self._steps % len(quarters)], self._peaks)
        return self._peaks

    def follow(self, frame: Frame, pads: Sequence[Sighting]) -> list[Detection]:
        """Everything in view but the `pads`, best first."""
        tracks, poses = self._tracks, self._examiner.aligned.poses
        for row, track in enumerate(tracks):
            place_px = track.expected_px(frame.index)
            poses[row] = (place_px.real, place_px.imag, *track.pose[2:])
        aligned = self._examiner.examine(frame, self._peaks.rows, len(tracks))
        found = findings.distinct(aligned, self._lowest_odds, pads, len(tracks))[: self._most]
        if not found and not tracks:
            return []
        owners = {finding.row: tracks[finding.row] for finding in found if finding.row < len(tracks)}
        unseen = [track for row, track in enumerate(tracks) if row not in owners]
        self._tracks = []
        seen = [
            self._sighted(frame, self._examiner, finding, owners.get(finding.row), unseen) for finding in found
        ]
        if len(seen) < self._most:
            seen += self._look_nearby(frame, unseen, [*pads, *found])
        for track in unseen:
            track.missed += 1
        self._tracks += [track for track in unseen if track.missed <= PATIENCE_STEPS]
        del self._tracks[self._most :]
        return sorted(seen, key=lambda detection: -detection.score)

    def _look_nearby(
        self, frame: Frame, unseen: list[Track], taken: Sequence[Finding | Sighting]
    ) -> list[Detection]:
        """Search round where one track was expected, rather than wait for its quarter's turn."""
        sure_odds = self._lowest_odds + _SURE_ODDS
        track = next((track for track in unseen if not track.missed and track.odds > sure_odds), None)
        if track is None:
            return []
        places_px = track.expected_px(frame.index) + _NEARBY * track.radius
        peaks = np.full((len(places_px), 3), track.radius, np.float32)
        peaks[:, 0], peaks[:, 1] = places_px.real, places_px.imag
        found = findings.distinct(self._second_try.examine(frame, peaks), self._lowest_odds, taken)
        return [self._sighted(frame, self._second_try, finding, None, unseen) for finding in found[:1]]

    def _sighted(
        self, frame: Frame, examiner: Examiner, finding: Finding, track: Track | None, unseen: list[Track]
    ) -> Detection:
        """A finding without a `track` takes one out of `unseen` or starts one."""
        if track is None:
            findings.settle(frame, examiner, finding)
            track = min(
                (old for old in unseen if old.could_be(finding, frame.index, frame.size[0])),
                key=lambda old: abs(complex(finding.x, finding.y) - old.expected_px(frame.index)),
                default=None,
            )
            unseen[:] = [old for old in unseen if old is not track]
        pose, symmetry = (
            examiner.aligned.poses[finding.row].tolist(),
            findings.describe(frame, examiner, finding),
        )
        if track is None:
            track = Track(self._new_id(), pose, frame.index, symmetry.spectrum.copy(), symmetry.axis_rad)
        angle_rad = track.follow(finding, pose, symmetry, frame.index)
        self._tracks.append(track)
        place, axes_rad = (finding.x, finding.y, finding.radius), symmetry.mirror_axes_rad
        return Detection(*place, score_of(finding.odds), symmetry.order, axes_rad, angle_rad, track.id)
