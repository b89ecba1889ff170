"""Where symmetric things may be: ring filters correlated with gradient directions, over the pyramid.

A ring of e^(2i phi) answers the doubled gradient angle with +1 for circles, -1 for spokes and +i or -i for
spirals, whatever their contrast and however they are turned. A ring of e^(i phi) answers the plain angle
with the sign of a light or dark blob.
"""

from collections.abc import Iterable

import numpy as np

from lobula_kernels import rings
from lobula_kernels.correlation import CorrelationBank
from lobula_kernels.jit import C64, F32, I64
from lobula_models.frame import Frame
from lobula_models.symmetry.canvas import Shape
from lobula_models.symmetry.network import Network

# Channel, turns of phase in one round, radius and half-width in cells.
_FILTERS = (
    (rings.FINE, 2, 1.2, 1.0),
    (rings.FINE, 2, 2.5, 1.1),
    (rings.FINE, 2, 3.7, 1.1),
    (rings.COARSE, 2, 1.8, 1.4),
    (rings.COARSE, 2, 3.4, 1.3),
    (rings.POLARITY, 1, 2.1, 1.4),
    (rings.POLARITY, 1, 3.6, 1.2),
)
_WEAKEST = -6.0


def ring_templates() -> C64:
    """The filters in space, as `CorrelationBank` takes them."""
    offsets = np.arange(-rings.REACH, rings.REACH + 1)
    places = offsets + 1j * offsets[:, None]
    templates = np.zeros((rings.RESPONSES, 3, *places.shape), np.complex64)
    for output, (channel, turns, radius, half_width) in enumerate(_FILTERS):
        profile = np.maximum(1 - np.abs(np.abs(places) - radius) / half_width, 0) * (places != 0)
        templates[output, channel] = profile / profile.sum() * np.exp(1j * turns * np.angle(places))
    return templates


class RingSearch:
    """`peaks` has room for `most` rows of (x, y, radius, strength), strongest first; unused ones have radius 0."""

    def __init__(self, network: Network, shape: Shape, most: int) -> None:
        self._network = network
        self._bank = CorrelationBank(ring_templates(), shape)
        self._fields = self._bank.channels.view(np.float32)
        self._responses = self._bank.responses.view(np.float32)
        self._none = np.tile(np.array([0, 0, 0, _WEAKEST], np.float32), (most, 1))
        self.peaks = self._none.copy()

    def respond(self, frame: Frame, pieces: I64) -> C64:
        """Each filter's answer at every cell of one canvas; overwritten by the next call."""
        rings.direction_fields(frame.gray, frame.pyramid.flat, frame.pyramid.table, pieces, self._fields)
        self._bank.correlate()
        return self._bank.responses

    def find(self, frame: Frame, canvases: Iterable[I64]) -> F32:
        self.peaks[:] = self._none
        for pieces in canvases:
            self.respond(frame, pieces)
            rings.strongest_peaks(
                self._responses, pieces, self._network.hidden, self._network.heads, self.peaks
            )
        return self.peaks
