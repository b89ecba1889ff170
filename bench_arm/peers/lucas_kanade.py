"""OpenCV's pyramidal Lucas-Kanade on a 10x8 grid, then a RANSAC similarity, with the library's defaults."""

import math

import cv2
import numpy as np

from lobula_kernels.arrays import F32, U8
from lobula_models.frame import Size, to_gray
from lobula_models.sim.pose import ImageMotion


def grid(size: Size, columns: int = 10, rows: int = 8) -> F32:
    """The middles of equal cells, shape (n, 2)."""
    across, down = np.meshgrid((np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows)
    return (np.column_stack([across.ravel(), down.ravel()]) * size - 0.5).astype(np.float32)


def similarity(before: F32, after: F32, size: Size) -> ImageMotion | None:
    """The shift at the centre, turn and scale that most of these point pairs agree on."""
    matrix = cv2.estimateAffinePartial2D(before, after)[0] if len(before) >= 3 else None
    if matrix is None:
        return None
    (a, _, right), (b, _, down) = matrix.tolist()
    centre = complex(size[0] - 1, size[1] - 1) / 2
    shift = complex(a - 1, b) * centre + complex(right, down)
    return ImageMotion((shift.real, shift.imag), math.atan2(b, a), math.hypot(a, b))


class LucasKanade:
    """`step(picture)` gives the motion since the last picture, or None."""

    def __init__(self, size: Size) -> None:
        self._size, self._points = size, grid(size)
        self._previous: U8 | None = None

    def track(self, before: U8, after: U8) -> tuple[F32, F32]:
        """The grid points that were followed, and where they went."""
        moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, self._points, None)
        kept = found.ravel() == 1
        return self._points[kept], moved[kept]

    def step(self, image: U8) -> ImageMotion | None:
        gray = image if image.ndim == 2 else to_gray(image)
        previous, self._previous = self._previous, gray
        return None if previous is None else similarity(*self.track(previous, gray), self._size)
