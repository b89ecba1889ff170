"""Scoring an object together with its parts."""

from dataclasses import dataclass

import numpy as np

from lobula_kernels.jit import F32, I64
from lobula_kernels.objects import parts
from lobula_kernels.objects.windows import SCORE, SIZE, Y
from lobula_models.frame import Frame
from lobula_models.objects.classifier import Classifier, Mapper
from lobula_models.objects.machines import Affine, Platt

MAX_SLOTS = 8


@dataclass(frozen=True, eq=False)
class Graphs:
    """The parts found in one picture, and those that each object took."""

    parts: F32
    """Windows whose scores are probabilities."""
    kinds: I64
    chosen: I64
    """For each object and slot, a row of `parts`, or -1."""
    signatures: F32


@dataclass(frozen=True, eq=False)
class PartModel:
    classifiers: tuple[Classifier, ...]
    platts: tuple[Platt, ...]
    slots: I64
    """The classifier of each part that an object has; two wings take two slots."""
    sizes: F32
    distances: F32
    """As `lobula_kernels.objects.parts.join` takes them."""
    machine: Affine

    def find(self, frame: Frame, mapper: Mapper = map) -> list[F32]:
        return [classifier.find(frame, mapper) for classifier in self.classifiers]

    def join(self, objects: F32, found_by_kind: list[F32]) -> Graphs:
        found = np.concatenate(found_by_kind)
        found[:, SCORE] = np.concatenate(
            [platt(some[:, SCORE]) for platt, some in zip(self.platts, found_by_kind, strict=True)]
        )
        kinds = np.repeat(np.arange(len(found_by_kind)), [len(some) for some in found_by_kind])
        order = np.argsort(found[:, Y], kind="stable")
        found, kinds = found[order], kinds[order]
        spans = np.searchsorted(found[:, Y], objects[:, Y, None] + objects[:, SIZE, None] * (-1, 1))
        chosen = np.empty((len(objects), len(self.slots)), np.int64)
        signatures = np.empty((len(objects), parts.signature_length(len(self.slots))), np.float32)
        parts.join(objects, found, kinds, spans, self.slots, self.sizes, self.distances, chosen, signatures)
        return Graphs(found, kinds, chosen, signatures)
