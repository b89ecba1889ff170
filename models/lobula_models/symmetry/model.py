"""The detector's learnt parts, and their file."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lobula_kernels.evidence import FEATURES
from lobula_kernels.rings import RESPONSES
from lobula_models.errors import InputError
from lobula_models.store import SHIPPED, load_model, save_model
from lobula_models.symmetry.network import Network

KIND = "symmetry"
VERSION = 1
# Scores stay short of 1 over the whole range of log odds, so that they still rank when rounded.
_ODDS_PER_UNIT = 4.0


def score_of(odds: float) -> float:
    """A score from 0 to 1 for log odds."""
    return 0.5 + 0.5 * math.tanh(odds / _ODDS_PER_UNIT / 2)


def odds_of(score: float) -> float:
    """Undo `score_of`."""
    return 2 * _ODDS_PER_UNIT * math.atanh(min(max(2 * score - 1, -1 + 1e-12), 1 - 1e-12))


@dataclass(frozen=True)
class SymmetryModel:
    proposer: Network
    """From the ring filters' answers at a cell: the log odds of a thing centred there, for two sizes."""
    screen: Network
    """From a first look at a peak: the log odds that it is worth aligning, and the log of its radius's error."""
    verifier: Network
    """The same from an aligned look: the log odds that are reported."""
    threshold: float

    @classmethod
    def load(cls, path: Path | None = None) -> "SymmetryModel":
        """By default the shipped model."""
        file = load_model(path or SHIPPED / "symmetry.npz").expect(KIND, VERSION)
        if "template" in file.arrays:
            raise InputError(f"{path} was trained for the thesis's method; add --preset thesis")
        threshold = float(file.array("threshold", np.float64))
        if not 0 <= threshold <= 1:
            raise file.damaged("threshold")
        return cls(
            Network.read(file, "proposer", 2 * RESPONSES),
            Network.read(file, "screen", FEATURES),
            Network.read(file, "verifier", FEATURES),
            threshold,
        )

    def save(self, path: Path) -> None:
        layers = (
            self.proposer.arrays("proposer") | self.screen.arrays("screen") | self.verifier.arrays("verifier")
        )
        save_model(path, KIND, VERSION, {**layers, "threshold": self.threshold})
