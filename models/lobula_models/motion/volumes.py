"""The steerable energies of a stack of frames, and what is derived from them (Elliott 2017, section 4.4)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lobula_kernels.arrays import C64, F32
from lobula_kernels.motion import energy, volume
from lobula_models.errors import InputError

ENERGY_NAMES = (
    "flicker",
    *("left", "vertical_edges", "right"),
    *("up_left", "rising_edges", "down_right"),
    *("up", "horizontal_edges", "down"),
    *("up_right", "falling_edges", "down_left"),
)
"""Motion is the image's. A rising edge runs from the bottom left to the top right."""
DIRECTIONS = ("right", "down_right", "down", "down_left", "left", "up_left", "up", "up_right")
"""45 degrees apart, from +x towards +y."""
MAX_VOXELS = 20_000_000

_QUADRANT_HALF_ANGLE_RAD = np.radians(35)


@dataclass(frozen=True)
class EnergyVolumes:
    energies: F32
    """Shape (time, 13, height, width), in the order of `ENERGY_NAMES`. Slice t is centred on frame t + 3."""

    @property
    def motion(self) -> F32:
        """The eight energies of motion, in the order of `DIRECTIONS`."""
        return self.energies[:, [ENERGY_NAMES.index(name) for name in DIRECTIONS]]

    @property
    def temporal(self) -> F32:
        return self.energies[:, 0]

    @property
    def direction_rad(self) -> F32:
        """The circular mean of the motion energies."""
        return np.asarray(np.angle(self._resultant()), np.float32)

    @property
    def dispersion(self) -> F32:
        """Towards 1 where the motion energies agree on a direction, and 0 where they cancel."""
        return np.asarray(np.abs(self._resultant()) / (self.motion.sum(axis=1) + 1e-12), np.float32)

    def vectors(self, min_dispersion: float = 0.5) -> tuple[F32, F32]:
        """The x and y volumes: the direction, as long as the temporal energy, where dispersion is enough."""
        length, direction_rad = self.temporal * (self.dispersion >= min_dispersion), self.direction_rad
        return length * np.cos(direction_rad), length * np.sin(direction_rad)

    def quadrant_histograms(self) -> F32:
        """Each direction's share of the motion energy in the right, bottom, left and top, shape (4, 8).

        The strips along the diagonals are left out, since they mix two quadrants' motion.
        """
        height, width = self.energies.shape[2:]
        places = np.linspace(-1, 1, width) + 1j * np.linspace(-1, 1, height)[:, None]
        motion = self.motion.sum(axis=0)
        wedges = [np.abs(np.angle(places / 1j**turn)) < _QUADRANT_HALF_ANGLE_RAD for turn in range(4)]
        sums = np.array([motion[:, wedge].sum(axis=1) for wedge in wedges])
        return np.asarray(sums / (sums.sum(axis=1, keepdims=True) + 1e-12), np.float32)

    def _resultant(self) -> C64:
        units = np.exp(1j * np.pi / 4 * np.arange(len(DIRECTIONS))).astype(np.complex64)
        return np.asarray(np.tensordot(units, self.motion, (0, 1)))


def energy_volumes(frames: ArrayLike, normalise: bool = False) -> EnergyVolumes:
    """Of seven or more evenly spaced grey frames. The filters suit motion of up to two pixels a frame.

    With `normalise`, each pixel's energies add up to 1, whatever its contrast.
    """
    stack = _checked(frames)
    count, height, width = stack.shape
    flat = np.zeros((count, height * width + energy.SPARE), np.float32)
    flat[:, : height * width] = stack.reshape(count, -1)
    weights, scratch = energy.derivative_taps().T.copy(), energy.lines_for(energy.SCRATCH_ROWS, width)
    out = np.empty((count - energy.WINDOW + 1, height, energy.CHANNELS, energy.padded(width)), np.float32)
    for first, into in enumerate(out):
        volume.energies(flat[first : first + energy.WINDOW], width, weights, normalise, scratch, into)
    return EnergyVolumes(out.transpose(0, 2, 1, 3)[:, : energy.ENERGIES, :, :width])


def _checked(frames: ArrayLike) -> F32:
    try:
        stack = np.asarray(frames)
    except ValueError:
        raise InputError("the frames differ in size; give frames of one size") from None
    if stack.ndim != 3 or len(stack) < energy.WINDOW or not stack.size or stack.dtype.kind not in "uif":
        raise InputError(
            f"energies need grey frames of shape (time, height, width), {energy.WINDOW} or more, "
            f"not {stack.dtype} of shape {stack.shape}"
        )
    if stack.size > MAX_VOXELS:
        raise InputError(f"the frames hold over {MAX_VOXELS:,} pixels; scale them down or give fewer at a time")
    return stack
