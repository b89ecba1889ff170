"""Where the flow's patches lie, and the lens in the form that its kernels take."""

import math

import cv2
import numpy as np

from lobula_kernels.arrays import F32, F64, U8, Array
from lobula_kernels.lanes import WIDTH
from lobula_kernels.motion import fit, patches
from lobula_kernels.motion.least_squares import VIEW
from lobula_models.camera import Lens
from lobula_models.errors import InputError
from lobula_models.frame import Size

MIN_SIDE_PX = 64
MAX_ASPECT = 4
COARSE_MAX_PIXELS = 9000

_TABLE_SIDE = 161
_GOLDEN = (math.sqrt(5) - 1) / 2


def coarse_level(size: Size) -> int:
    """The pyramid level of about 80x60 pixels on which the search and the energies start."""
    width, height = size
    if min(size) < MIN_SIDE_PX or max(size) > MAX_ASPECT * min(size):
        raise InputError(
            f"motion cannot be measured at {width}x{height}; give at least {MIN_SIDE_PX} pixels each way, "
            f"and sides within {MAX_ASPECT} to 1"
        )
    return max(1, math.ceil(math.log(width * height / COARSE_MAX_PIXELS, 4)))


def clear_share(mask: U8 | None, size: Size, level: int) -> F32:
    """1 for the pixels of a pyramid level that see nothing of the mask's black, else 0."""
    width, height = size[0] >> level, size[1] >> level
    if mask is None:
        return np.ones((height, width), np.float32)
    if mask.shape != size[::-1]:
        raise InputError(f"the mask has shape {mask.shape}; give a grey picture of {size[0]}x{size[1]}")
    hidden = (mask[: height << level, : width << level] < 128).reshape(height, 1 << level, width, 1 << level)
    near = cv2.dilate(np.asarray(hidden.any(axis=(1, 3)), np.uint8), np.ones((3, 3), np.uint8))
    return np.asarray(near == 0, np.float32)


class Projection:
    """`view` and `table` as the kernels take them. Motion is reported at `centre`."""

    def __init__(self, lens: Lens) -> None:
        self.source = lens
        width, height = lens.size
        extent, self.table = 0.0, np.zeros((2, 2), np.complex64)
        if not lens.ideal:
            corners = lens.rays([(0, 0), (width, 0), (0, height), (width, height)])
            extent = 1.05 * float((np.hypot(corners[:, 0], corners[:, 1]) / (1 + corners[:, 2])).max())
            x, y = np.meshgrid(*[np.linspace(-extent, extent, _TABLE_SIDE)] * 2)
            depth = 1 - x * x - y * y
            rays = np.dstack([2 * x, 2 * y, depth if lens.fisheye else np.maximum(depth, 1e-2)])
            pixels = np.clip(np.nan_to_num(lens.pixels(rays)), -1e6, 1e6)
            self.table = (pixels @ np.array([1, 1j])).reshape(x.shape).astype(np.complex64)
        self.centre = complex(width - 1, height - 1) / 2
        self.view = np.zeros(1, VIEW)
        self.view["lens"] = lens.fx, lens.fy, lens.cx, lens.cy, extent
        self.view["centre_rays"] = self._triads(np.array([[self.centre.real, self.centre.imag]]), width / 32)

    def _triads(self, points_px: F64, step_px: float) -> F32:
        steps = np.array([(0, 0), (step_px, 0), (0, step_px)])
        return self.source.rays(points_px[:, None] + steps).reshape(-1, 3, 3).astype(np.float32)

    def lay_patches(self, clear: F32, level: int, rows: int, count: int) -> Array:
        """About `count` patches spread over a level, where `clear` is 1."""
        height, width = clear.shape
        spacing = math.sqrt(max(float(clear.sum()), 1) / count)
        across = max(min(round(width / spacing), (width - 2) // WIDTH), 1)
        down = max(min(round(height / spacing), (height - 2) // rows), 1)
        col, row = (index.ravel() for index in np.meshgrid(np.arange(across), np.arange(down)))
        corners = np.column_stack([_staggered(col, row, width, WIDTH), _staggered(row, col, height, rows)])
        corners = corners[[bool(clear[top : top + rows, left : left + WIDTH].all()) for left, top in corners]]
        laid = np.zeros(len(corners), patches.PATCH)
        laid["left"], laid["top"] = corners.T
        laid["rays"] = self._triads((corners + np.array([WIDTH, rows]) / 2) * 2**level - 0.5, 2**level)
        rays = laid["rays"][:, 0].astype(np.float64)
        nudge = 1e-4
        for index, generator in enumerate(fit.generators()):
            moved = self.source.pixels(rays + nudge * rays @ generator.T) - self.source.pixels(rays)
            laid["basis"][:, :, index] = moved / (nudge * self.source.fx)
        return laid


def _staggered(index: Array, other: Array, length: int, patch: int) -> Array:
    """Each patch at another place in its cell, so that the grid cannot fall in step with tiles."""
    cell = (length - 2) / (index.max() + 1)
    play = (0.5 + (other + 3 * index) * _GOLDEN) % 1
    return np.asarray(1 + index * cell + play * (cell - patch), np.int32)
