"""Recognising the configured pad in one picture."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lobula_kernels.jit import F32
from lobula_models.camera import Camera, Direction
from lobula_models.frame import Frame
from lobula_models.pad.fit import Fitter, Placement
from lobula_models.pad.guess import Guess, Guesser
from lobula_models.pad.model import load_pad
from lobula_models.pad.plane import plane_of
from lobula_models.pad.result import Sighting
from lobula_models.pad.settings import PadSettings


class Match(NamedTuple):
    placement: Placement
    score: float


class Effort(NamedTuple):
    """A cap on one search."""

    candidates: int
    fits: int
    correlation: float
    """The least that a guess needs to be worth a fit."""


STILL = Effort(candidates=128, fits=8, correlation=0.33)
_FIRST_SLANT = 0.7


def covers(matches: Iterable[Match], x: float, y: float) -> bool:
    return any(math.hypot(x - pad.x, y - pad.y) < pad.radius for pad, _ in matches)


class PadFinder:
    def __init__(self, settings: PadSettings) -> None:
        self._upright = load_pad(settings.model)
        self._guesser, self._fitter = Guesser(), Fitter()
        self.look_through(Camera())

    def look_through(self, camera: Camera) -> None:
        self.plane = plane_of(camera.lens)
        self.model = self._upright.mirrored if camera.mirrored else self._upright
        _ = self.model.rings

    def find(self, frame: Frame, camera: Camera, candidates: F32) -> list[Sighting]:
        """The pads at `candidates`, rows that start with x, y and radius, the likeliest first."""
        self.look_through(camera)
        matches = sorted(self.search(frame, candidates, STILL), key=lambda match: -match.score)
        directions = camera.directions([(pad.x, pad.y) for pad, _ in matches]) if matches else []
        return [self.sighting(match, ray) for match, ray in zip(matches, directions, strict=True)]

    def search(self, frame: Frame, candidates: F32, effort: Effort, known: Sequence[Match] = ()) -> list[Match]:
        """The pads other than those `known`."""
        fresh = [row[:3] for row in candidates.tolist() if not covers(known, row[0], row[1])]
        guesses = [
            self._guesser.guess(frame, self.model, *row, _FIRST_SLANT) for row in fresh[: effort.candidates]
        ]
        found: list[Match] = []
        fits_left = effort.fits
        for guess in sorted(guesses, reverse=True):
            if not fits_left or guess.correlation < effort.correlation:
                break
            if not covers(found, guess.x, guess.y):
                match = self._pursue(frame, guess)
                fits_left -= 1
                if match and not covers([*known, *found], match.placement.x, match.placement.y):
                    found.append(match)
        return found

    def _pursue(self, frame: Frame, first: Guess) -> Match | None:
        """Guess again from the better centre and size, and fit the best guess."""
        radius = min(0.8 * first.radius, 0.4 * min(frame.size))
        again = (
            self._guesser.guess(frame, self.model, first.x, first.y, radius, slant) for slant in (0.3, 1.0)
        )
        rough = max(first, *again).placement(frame, self.plane)
        return rough and self.settle(frame, rough)

    def settle(self, frame: Frame, rough: Placement) -> Match | None:
        """The pad, if it lies roughly so."""
        placement = self._fitter.refine(
            frame, self.plane, self.model, rough, self.model.samples - 8, 8, 0.2, 0.5
        )
        return self.measure(frame, placement) if placement and self._fitter.matched > 0.4 else None

    def measure(self, frame: Frame, near: Placement) -> Match | None:
        """The pad, if it lies very nearly so."""
        placement = self._fitter.refine(frame, self.plane, self.model, near, self.model.samples, 8, 0.08, 0.002)
        if placement is None:
            return None
        e = self._fitter.evidence()
        return Match(placement, e.matched) if e.edges > 60 and e.exact > 0.45 and e.spokes > 0.5 else None

    def sighting(
        self,
        match: Match,
        direction: Direction | None,
        number: int | None = None,
        angle_rad: float | None = None,
    ) -> Sighting:
        pad = match.placement
        axes_rad = tuple(pad.bearing_rad(axis) % math.pi for axis in self.model.mirror_axes_rad)
        angle_rad = pad.bearing_rad(0) if angle_rad is None else angle_rad
        return Sighting(
            pad.x, pad.y, pad.radius, match.score, self.model.order, axes_rad, angle_rad, number, direction
        )
