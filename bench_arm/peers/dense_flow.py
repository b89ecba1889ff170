"""OpenCV's other two ways to a global motion: DIS optical flow and phase correlation."""

import cv2
import numpy as np

from bench_arm.peers.lucas_kanade import grid, similarity
from lobula_kernels.arrays import F32, U8
from lobula_models.frame import Size
from lobula_models.sim.pose import ImageMotion


class Dis:
    """The ultrafast preset, read on Lucas-Kanade's grid and fitted by the same RANSAC."""

    def __init__(self, size: Size) -> None:
        self._size, self._points = size, grid(size).round()
        self._cols, self._rows = self._points.astype(int).T
        self._dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._previous: U8 | None = None

    def step(self, gray: U8) -> ImageMotion | None:
        previous, self._previous = self._previous, gray
        if previous is None:
            return None
        flow = self._dis.calc(previous, gray, None)
        return similarity(self._points, self._points + flow[self._rows, self._cols], self._size)


class PhaseCorrelate:
    """With a Hann window. It knows nothing of turn or scale."""

    def __init__(self, size: Size) -> None:
        self._window = cv2.createHanningWindow(size, cv2.CV_32F)
        self._previous: F32 | None = None

    def step(self, gray: U8) -> ImageMotion | None:
        # The window is applied here, once a frame: given one, OpenCV may multiply its inputs in place.
        previous, self._previous = self._previous, gray * self._window
        if previous is None:
            return None
        return ImageMotion(cv2.phaseCorrelate(previous, np.asarray(self._previous))[0], 0.0, 1.0)
