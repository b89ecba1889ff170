"""From ring-filter peaks to verified poses: a glance at each, then a careful look at the best few."""

import math

import numpy as np

from lobula_kernels import evidence, polar
from lobula_kernels.jit import F32
from lobula_models.frame import Frame
from lobula_models.symmetry.network import HEADS, Network

_WORTH_ALIGNING = -5.0


class Looks:
    """Room for a number of poses, the look from each, its measures and a network's verdict on them."""

    def __init__(self, room: int) -> None:
        self.poses: F32 = np.full((room, 8), 0, np.float32)
        self.looks: F32 = np.full((room, polar.PLANES, polar.RINGS, polar.ANGLES), 0, np.float32)
        self.features: F32 = np.full((room, evidence.FEATURES), 0, np.float32)
        self.verdicts: F32 = np.full((room, HEADS), 0, np.float32)
        self.count = 0

    def judge(self, frame: Frame, network: Network) -> None:
        frame_px = math.sqrt(frame.gray.size)
        evidence.judge(
            self.looks,
            self.poses,
            self.count,
            frame_px,
            network.hidden,
            network.heads,
            self.features,
            self.verdicts,
        )


class Examiner:
    """The work of one call is capped by the numbers of `peaks`, of `fresh` poses aligned and of `known` ones."""

    def __init__(self, screen: Network, verifier: Network, peaks: int, fresh: int, known: int = 0) -> None:
        self._screen, self._verifier, self._fresh = screen, verifier, fresh
        self.glanced = Looks(peaks)
        self.aligned = Looks(fresh + known)

    def glance(self, frame: Frame, peaks: F32) -> Looks:
        glanced, pyramid = self.glanced, frame.pyramid
        glanced.count = polar.glance(
            frame.gray, pyramid.flat, pyramid.table, peaks, glanced.poses, glanced.looks
        )
        glanced.judge(frame, self._screen)
        return glanced

    def examine(self, frame: Frame, peaks: F32, known: int = 0) -> Looks:
        """The first `known` of `aligned.poses` are the caller's, and keep their places."""
        glanced, aligned, pyramid = self.glance(frame, peaks), self.aligned, frame.pyramid
        aligned.count = evidence.shortlist(
            glanced.poses, glanced.verdicts, glanced.count, _WORTH_ALIGNING, aligned.poses, known, self._fresh
        )
        if aligned.count:
            polar.align(
                frame.gray, pyramid.flat, pyramid.table, aligned.poses[: aligned.count], known, aligned.looks
            )
            aligned.judge(frame, self._verifier)
        return aligned

    def realign(self, frame: Frame, row: int) -> None:
        """Align one of `aligned` again after its pose was changed. Its verdict stays."""
        poses, looks = self.aligned.poses[row : row + 1], self.aligned.looks[row : row + 1]
        polar.align(frame.gray, frame.pyramid.flat, frame.pyramid.table, poses, 1, looks)
