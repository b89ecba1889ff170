"""The thirteen steerable energies composed from OpenCV and NumPy calls, sharing every pass they can."""

import math

import cv2
import numpy as np

from lobula_kernels.arrays import F32
from lobula_kernels.motion.energy import derivative_taps

_TAPS = derivative_taps()


def _steering(order: int) -> tuple[list[tuple[int, int, int]], F32]:
    """The derivatives (x, y, t) of one order, and each direction's weights on them."""
    half = math.sqrt(0.5)
    normals = [(0.0, 0.0, 1.0)]
    for angle_rad in np.radians([0, 45, 90, 135]):
        cos, sin = math.cos(angle_rad), math.sin(angle_rad)
        normals += [(half * cos, half * sin, half), (cos, sin, 0.0), (half * cos, half * sin, -half)]
    powers = [(x, y, order - x - y) for x in range(order + 1) for y in range(order + 1 - x)]
    counts = [math.factorial(order) / math.prod(map(math.factorial, power)) for power in powers]
    return powers, (np.prod(np.array(normals)[:, None] ** np.array(powers), axis=2) * counts).astype(np.float32)


_EVEN, _ODD = _steering(2), _steering(3)


class ComposedEnergy:
    """Called with seven frames, it gives shape (13, height, width). Its buffers are allocated once."""

    def __init__(self, height: int, width: int) -> None:
        def planes(count: int) -> F32:
            return np.zeros((count, height, width), np.float32)

        self._in_time, self._basis, self._even, self._odd = planes(4), planes(10), planes(13), planes(13)
        self._down = dict(zip([(y, t) for t in range(4) for y in range(4 - t)], planes(10), strict=True))

    def __call__(self, frames: F32) -> F32:
        np.matmul(_TAPS, frames.reshape(len(frames), -1), out=self._in_time.reshape(4, -1))
        for (y, t), into in self._down.items():
            cv2.filter2D(self._in_time[t], -1, _TAPS[y][:, None], dst=into, borderType=cv2.BORDER_REPLICATE)
        for (powers, weights), steered in ((_EVEN, self._even), (_ODD, self._odd)):
            for (x, y, t), into in zip(powers, self._basis, strict=False):
                cv2.filter2D(self._down[y, t], -1, _TAPS[x][None], dst=into, borderType=cv2.BORDER_REPLICATE)
            np.matmul(weights, self._basis[: len(powers)].reshape(len(powers), -1), out=steered.reshape(13, -1))
            np.square(steered, out=steered)
        return np.add(self._even, self._odd, out=self._even)
