"""Loy and Eklundh's symmetry detector (ECCV 2006): pairs of matching SIFT features vote for centres and axes.

The features are OpenCV's, matching is one matrix product, and mirrored descriptors are the same descriptors
with their bins permuted, which is the faster of the two published ways. One addition is in its favour: larger
features have a larger vote, which keeps fine texture from outvoting a flower.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from lobula_kernels.arrays import F32, F64, I64, U8, Array

MAX_FEATURES = 3000
MIN_SEPARATION_PX = 4.0
MIN_TURN_RAD = np.radians(20)
"""Features that are nearly parallel say nothing about a centre of rotation."""
CENTRE_CELL_PX = 2
CENTRE_BLUR_PX = 8.0
AXIS_CELL_PX = 2
AXIS_ANGLES = 180
AXIS_BLUR_CELLS = 2.0
MAX_ORDER = 12


@dataclass(frozen=True)
class Centre:
    x: float
    y: float
    radius: float
    order: int
    score: float
    """The votes at the peak; it has no upper bound."""


@dataclass(frozen=True)
class Axis:
    x: float
    y: float
    """The middle of the stretch of the axis that its voters span."""
    angle_rad: float
    length: float
    score: float


@dataclass(frozen=True)
class _Features:
    place: Array
    """x + iy."""
    angle_rad: F64
    size: F64
    descriptors: F32

    def pairs(self, others: F32) -> tuple[I64, I64, F64]:
        """Each feature with its nearest among `others`, once a pair, and the weight of the pair's vote."""
        likeness = self.descriptors @ others.T
        np.fill_diagonal(likeness, -1)
        rows, nearest = np.arange(len(likeness)), likeness.argmax(axis=1)
        low, high = np.minimum(rows, nearest), np.maximum(rows, nearest)
        first, second = np.divmod(np.unique(low * len(rows) + high), len(rows))
        apart = np.abs(self.place[first] - self.place[second]) >= MIN_SEPARATION_PX
        first, second = first[apart], second[apart]
        sizes = self.size[first], self.size[second]
        agreement = np.exp(-np.abs(sizes[0] - sizes[1]) / (sizes[0] + sizes[1])) ** 2
        return first, second, agreement * np.sqrt(np.minimum(*sizes))


def _peaks(votes: F32, count: int) -> list[tuple[int, int]]:
    rows, cols = np.nonzero((votes == cv2.dilate(votes, np.ones((9, 9), np.uint8))) & (votes > 0))
    return [(rows[index], cols[index]) for index in np.argsort(-votes[rows, cols])[:count]]


def _tally(rows: Array, cols: Array, weights: F64, shape: tuple[int, int]) -> F32:
    cells = np.rint(rows).astype(int) * shape[1] + np.rint(cols).astype(int)
    return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(np.float32)


def _blur(votes: F32, sigma: float) -> F32:
    """Scaled so that one whole vote peaks at 1."""
    return cv2.GaussianBlur(votes, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT) * (2 * np.pi * sigma**2)


def _order(turns_rad: F64) -> int:
    """The order whose multiples of a turn the voters' angles sit on, rather than between."""
    orders = np.arange(2, MAX_ORDER + 1)
    return int(orders[np.cos(np.outer(orders, turns_rad)).sum(axis=1).argmax()])


class LoyEklundh:
    """Both searches take a grey picture and give up to `count` answers, best first."""

    def __init__(self) -> None:
        self._sift = cv2.SIFT_create(MAX_FEATURES)

    def _features(self, gray: U8) -> _Features | None:
        points, descriptors = self._sift.detectAndCompute(gray, None)
        if len(points) < 2:
            return None
        x, y, angle_deg, size = np.array([(*point.pt, point.angle, point.size) for point in points]).T
        descriptors /= np.linalg.norm(descriptors, axis=1, keepdims=True)
        return _Features(x + 1j * y, np.radians(angle_deg), size, descriptors)

    def rotations(self, gray: U8, count: int = 5) -> list[Centre]:
        features = self._features(gray)
        if features is None:
            return []
        first, second, weight = features.pairs(features.descriptors)
        turn_rad = features.angle_rad[second] - features.angle_rad[first]
        turned = np.cos(turn_rad) < np.cos(MIN_TURN_RAD)
        start, end = features.place[first[turned]], features.place[second[turned]]
        turn_rad, weight = turn_rad[turned], weight[turned]
        centre = (end - np.exp(1j * turn_rad) * start) / (1 - np.exp(1j * turn_rad))
        height, width = gray.shape
        inside = (centre.real >= 0) & (centre.real < width) & (centre.imag >= 0) & (centre.imag < height)
        cell = centre[inside] / CENTRE_CELL_PX
        shape = height // CENTRE_CELL_PX + 2, width // CENTRE_CELL_PX + 2
        votes = _blur(_tally(cell.imag, cell.real, weight[inside], shape), CENTRE_BLUR_PX / CENTRE_CELL_PX)
        found = []
        for row, col in _peaks(votes, count):
            peak = complex(col, row) * CENTRE_CELL_PX
            voters = np.abs(centre - peak) < 3 * CENTRE_BLUR_PX
            radius = float(np.percentile(np.abs(start[voters] - peak), 90))
            found.append(Centre(peak.real, peak.imag, radius, _order(turn_rad[voters]), float(votes[row, col])))
        return found

    def mirrors(self, gray: U8, count: int = 5) -> list[Axis]:
        features = self._features(gray)
        if features is None:
            return []
        # Reflecting a feature about its own orientation reverses its rows of cells and its angle bins.
        mirrored = features.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, 128)
        first, second, weight = features.pairs(mirrored)
        start, end = features.place[first], features.place[second]
        normal_rad = np.angle(end - start) % np.pi
        weight *= np.maximum(
            -np.cos(features.angle_rad[first] + features.angle_rad[second] - 2 * normal_rad), 0
        )
        origin = complex(gray.shape[1], gray.shape[0]) / 2
        middle = (start + end) / 2 - origin
        reach = int(abs(origin) / AXIS_CELL_PX) + 1
        offset = (middle * np.exp(-1j * normal_rad)).real / AXIS_CELL_PX
        rows = np.rint(normal_rad / np.pi * AXIS_ANGLES)
        # Half a turn on, an axis is itself with the opposite offset; the whole turn lets the blur wrap.
        votes = _tally(rows, offset + reach, weight, (2 * AXIS_ANGLES, 2 * reach + 1))
        votes += np.roll(votes[:, ::-1], AXIS_ANGLES, axis=0)
        margin = AXIS_ANGLES // 2
        votes = _blur(np.roll(votes, margin, axis=0), AXIS_BLUR_CELLS)
        found = []
        for row, col in _peaks(votes, 2 * count + 4):
            if not margin <= row < margin + AXIS_ANGLES:
                continue
            peak_rad, across = (row - margin) * np.pi / AXIS_ANGLES, (col - reach) * AXIS_CELL_PX
            local = middle * np.exp(-1j * peak_rad)
            voters = (np.abs(np.sin(normal_rad - peak_rad)) < 0.1) & (np.abs(local.real - across) < 8)
            along = local.imag[voters & (weight > 0)]
            if along.size:
                place = origin + complex(across, (along.min() + along.max()) / 2) * np.exp(1j * peak_rad)
                angle_rad = (peak_rad + np.pi / 2) % np.pi
                found.append(Axis(place.real, place.imag, angle_rad, np.ptp(along), float(votes[row, col])))
        return found[:count]
