"""Where symmetric things may be: ring filters correlated with gradient directions, over the pyramid.

A ring of e^(2i phi) answers the doubled gradient angle with +1 for circles, -1 for spokes and +i or -i for
spirals, whatever their contrast and however they are turned. A ring of e^(i phi) answers the plain angle
with the sign of a light or dark blob. Rings of any other phase sum to nothing round a centre of symmetry,
and so tell it from a corner or a straight edge.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lobula_kernels import rings
from lobula_kernels.arrays import C64, F32, I64
from lobula_kernels.correlation import CorrelationBank
from lobula_kernels.rings import ENERGY, FINE_LINES, LINES, POLARITY
from lobula_models.frame import Frame
from lobula_models.symmetry.canvas import Shape
from lobula_models.symmetry.network import Network

Ring = tuple[int, int, float, float]
"""Channel, turns of phase in one round, and radius and half-width in cells."""


@dataclass(frozen=True)
class Filters:
    matched: tuple[Ring, ...]
    """These answer the same however a thing is turned."""
    vanishing: tuple[Ring, ...]

    @property
    def inputs(self) -> int:
        return 2 * len(self.matched) + len(self.vanishing)

    def templates(self) -> C64:
        """The filters in space, as `CorrelationBank` takes them."""
        offsets, filters = np.arange(-rings.REACH, rings.REACH + 1), self.matched + self.vanishing
        places = offsets + 1j * offsets[:, None]
        templates = np.zeros((len(filters), max(filters)[0] + 1, *places.shape), np.complex64)
        for output, (channel, turns, radius, half_width) in enumerate(filters):
            profile = np.maximum(1 - np.abs(np.abs(places) - radius) / half_width, 0)
            profile[rings.REACH, rings.REACH] *= turns == 0
            templates[output, channel] = profile / profile.sum() * np.exp(1j * turns * np.angle(places))
        return templates

    def inputs_from(self, responses: C64) -> F32:
        """What the kernel gives its network, for responses with the filter as their last axis."""
        matched, vanishing = np.split(responses, [len(self.matched)], axis=-1)
        pairs = np.stack([matched.real, np.abs(matched.imag)], axis=-1).reshape(*matched.shape[:-1], -1)
        return np.concatenate([pairs, np.abs(vanishing)], axis=-1, dtype=np.float32)


FULL = Filters(
    matched=(
        (FINE_LINES, 2, 1.2, 1.0),
        (FINE_LINES, 2, 2.7, 1.3),
        (LINES, 2, 1.8, 1.4),
        (LINES, 2, 3.4, 1.3),
        (POLARITY, 1, 1.3, 1.1),
        (POLARITY, 1, 3.4, 1.4),
        (ENERGY, 0, 0.0, 2.2),
        (ENERGY, 0, 2.5, 1.1),
        (ENERGY, 0, 4.0, 1.0),
    ),
    vanishing=(
        (FINE_LINES, 0, 1.8, 2.2),
        (FINE_LINES, 1, 2.3, 1.8),
        (FINE_LINES, 3, 2.6, 1.6),
        (POLARITY, 0, 0.0, 2.2),
        (POLARITY, 2, 2.6, 1.6),
        (LINES, 1, 2.3, 1.8),
    ),
)
QUICK = Filters(
    matched=(
        (LINES, 2, 1.2, 1.0),
        (LINES, 2, 2.4, 1.2),
        (LINES, 2, 3.6, 1.2),
        (ENERGY, 0, 0.0, 2.4),
        (ENERGY, 0, 3.6, 1.3),
    ),
    vanishing=((LINES, 0, 1.8, 2.2), (LINES, 1, 2.3, 1.8)),
)
"""For the largest levels of video, which hold three quarters of the cells and only the smallest things."""


def lies_within(x: float, y: float, radius: float, whole_x: float, whole_y: float, whole_radius: float) -> bool:
    return math.hypot(x - whole_x, y - whole_y) < 0.9 * whole_radius and radius < 1.6 * whole_radius


class Peaks:
    """`rows` of (x, y, radius, strength), strongest first; unused ones have a radius of 0."""

    def __init__(self, room: int, weakest: float = -7.0) -> None:
        self._none = np.tile(np.array([0, 0, 0, weakest], np.float32), (room, 1))
        self.rows: F32 = self._none.copy()

    def clear(self) -> None:
        self.rows[:] = self._none

    def drop_within(self, x: float, y: float, radius: float) -> None:
        """Forget the peaks that are a known thing or a part of it."""
        kept = [row for row in self.rows.tolist() if not lies_within(row[0], row[1], row[2], x, y, radius)]
        if len(kept) < len(self.rows):
            self.clear()
            self.rows[: len(kept)] = np.reshape(kept, (-1, 4))

    def places(self) -> F32:
        """Rows of (x, y, radius) for the peaks that there are."""
        return self.rows[: np.count_nonzero(self.rows[:, 2]), :3].copy()


class RingSearch:
    def __init__(self, filters: Filters, network: Network, shape: Shape) -> None:
        self._network = network
        self._bank = CorrelationBank(filters.templates(), shape)
        self._fields = self._bank.channels.view(np.float32)
        self._responses = self._bank.responses.view(np.float32)

    def respond(self, frame: Frame, pieces: I64) -> C64:
        """Each filter's answer at every cell of one canvas; overwritten by the next call."""
        rings.direction_fields(frame.gray, frame.pyramid.flat, frame.pyramid.table, pieces, self._fields)
        self._bank.correlate()
        return self._bank.responses

    def add_peaks(self, frame: Frame, canvases: Iterable[I64], peaks: Peaks) -> None:
        hidden, heads = self._network.hidden, self._network.heads
        for pieces in canvases:
            self.respond(frame, pieces)
            rings.strongest_peaks(self._responses, pieces, hidden, heads, peaks.rows)
