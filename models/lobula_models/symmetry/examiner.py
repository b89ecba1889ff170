"""From ring-filter peaks to verified poses: a glance at each, then a careful look at the best few."""

import math

import numpy as np

from lobula_kernels import evidence, polar
from lobula_kernels.arrays import F32, I64
from lobula_models.frame import Frame
from lobula_models.symmetry.network import HEADS, Network

_WORTH_ALIGNING = -5.0


class Looks:
    """Room for a number of poses, the look from each, its measures and a network's verdict on them."""

    def __init__(self, room: int, network: Network) -> None:
        self._network = network
        self.poses: F32 = np.full((room, 8), 0, np.float32)
        self.plans: I64 = np.full(room, polar.FOLLOW, np.int64)
        self.looks: F32 = np.full((room, polar.PLANES, polar.RINGS, polar.ANGLES), 0, np.float32)
        self.features: F32 = np.full((room, evidence.FEATURES), 0, np.float32)
        self.verdicts: F32 = np.full((room, HEADS), 0, np.float32)
        self.count = 0

    def glance(self, frame: Frame, peaks: F32) -> "Looks":
        """Look squarely at rows of (x, y, radius, ...) and judge."""
        pyramid = frame.pyramid
        self.count = polar.glance(frame.gray, pyramid.flat, pyramid.table, peaks, self.poses, self.looks)
        return self.judge(frame)

    def align(self, frame: Frame, count: int) -> "Looks":
        """Carry out the plans of the first `count` poses."""
        self.count, pyramid = count, frame.pyramid
        polar.align(frame.gray, pyramid.flat, pyramid.table, self.poses[:count], self.plans, self.looks)
        return self

    def judge(self, frame: Frame) -> "Looks":
        frame_px, layers = math.sqrt(frame.gray.size), (self._network.hidden, self._network.heads)
        evidence.judge(self.looks, self.poses, self.count, frame_px, *layers, self.features, self.verdicts)
        return self


class Examiner:
    """One call's work is capped by the numbers of `peaks`, of `fresh` poses aligned and of `known` ones."""

    def __init__(self, screen: Network, verifier: Network, peaks: int, fresh: int, known: int = 0) -> None:
        self._fresh = fresh
        self._glanced = Looks(peaks, screen)
        self.aligned = Looks(fresh + known, verifier)

    def examine(self, frame: Frame, peaks: F32, known: int = 0) -> Looks:
        """The first `known` of `aligned.poses` and their plans are the caller's, and keep their places."""
        glanced, aligned = self._glanced.glance(frame, peaks), self.aligned
        aligned.count = evidence.shortlist(
            glanced.poses, glanced.verdicts, glanced.count, _WORTH_ALIGNING, aligned.poses, known, self._fresh
        )
        if not aligned.count:
            return aligned
        aligned.plans[known:] = polar.GUESS
        return aligned.align(frame, aligned.count).judge(frame)
