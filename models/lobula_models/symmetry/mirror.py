"""Finding things that have mirror symmetry alone: anywhere, at any angle and over a range of sizes.

A coarse sweep over every axis proposes regions, each is aligned and measured at twice the resolution, and an
axis that shows at several scales gains from each. No direction or place is preferred.
"""

import cmath
import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from lobula_kernels import mirror, mirror_field
from lobula_kernels.arrays import F32, F64, U8
from lobula_models.frame import Frame
from lobula_models.symmetry.result import Detection

DEFAULT_THRESHOLD = 0.5
WORK_PIXELS = 280 * 280
"""Every picture is scaled to this area first, so the work is the same at any size."""
LEVELS = 9
"""A factor of the square root of two apart."""
OCTAVE = 2
DIRECTIONS = 24
PEAKS_PER_SWEEP = 4
PROPOSALS = 30
EDGE_SOFTNESS = 6.0
"""The gradient, in grey levels a cell, that counts as half an edge."""
FAINT_ENERGY = 80.0
"""Windows with less edge energy than this are proposed last."""
POOLED_SHARE = 0.7
"""How much of a level's orientation comes from finer levels, which see thin lines and texture."""
RANKING_AREA_POWER = 0.35
CORE_CELLS = 11
"""A core with this radius has room to grow threefold in a patch."""
SIZE_POWER = 0.7
"""A larger thing has had more chances to be asymmetric, so the same match counts for more."""
SUPPORT_WEIGHT = 0.3
"""What an axis gains from showing at another level too."""
HALF_SCORE_STRENGTH = 0.65
_OPPONENT_FROM_BGR = np.array([[0.114, 0.587, 0.299], [0, -1.5, 1.5], [1.5, -0.75, -0.75]], np.float32)


@dataclass(frozen=True)
class _Region:
    """In pixels of the finest level, measured from the picture's corner."""

    middle: complex
    normal_rad: float
    level: int
    strength: float
    radius: float = 0.0


def _cell(level: int) -> float:
    return math.pow(2, level / OCTAVE)


def _shrunk(picture: F32, factor: float) -> F32:
    """Scaled by exactly `factor` on both axes, whatever the rounding of the size, so that angles hold."""
    return np.asarray(cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA))


def _finest(image: U8, zoom: float) -> F32:
    small = cv2.resize(
        image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    )
    bgr = cv2.cvtColor(small, cv2.COLOR_GRAY2BGR) if small.ndim == 2 else small[..., :3]
    return np.asarray(cv2.transform(bgr.astype(np.float32), _OPPONENT_FROM_BGR), np.float32)


def _edge_fields(finest: F32) -> list[F32]:
    pictures = [finest, _shrunk(finest, _cell(1))]
    fields: list[F32] = []
    for level in range(LEVELS):
        if level >= OCTAVE:
            pictures.append(_shrunk(pictures[level - OCTAVE], 2))
        field = np.zeros((*pictures[level].shape[:2], mirror_field.CHANNELS), np.float32)
        mirror_field.edge_field(
            np.asarray(cv2.GaussianBlur(pictures[level], (3, 3), 0.6)), EDGE_SOFTNESS, field
        )
        if level >= OCTAVE:
            mirror_field.pool_orientation(fields[level - OCTAVE], POOLED_SHARE, field)
        fields.append(field)
    return fields


def _propose(fields: list[F32]) -> list[_Region]:
    peaks = np.zeros((LEVELS, DIRECTIONS, PEAKS_PER_SWEEP, 3), np.float32)
    for level in range(OCTAVE, LEVELS):
        for direction in range(DIRECTIONS):
            mirror.sweep(fields[level], direction * math.pi / DIRECTIONS, FAINT_ENERGY, peaks[level, direction])
        peaks[level, ..., 2] *= _cell(level) ** 0.2
    kept: list[_Region] = []
    for index in np.argsort(-peaks[..., 2], axis=None, kind="stable").tolist():
        level, direction = divmod(index // PEAKS_PER_SWEEP, DIRECTIONS)
        x, y, strength = peaks.reshape(-1, 3)[index].tolist()
        if strength <= 0 or len(kept) == PROPOSALS:
            break
        new = _Region(
            complex(x + 0.5, y + 0.5) * _cell(level), direction * math.pi / DIRECTIONS, level, strength
        )
        if not any(old.level == level and _alike(old, new, 3 * _cell(level)) for old in kept):
            kept.append(new)
    return kept


def _alike(one: _Region, other: _Region, distance: float) -> bool:
    return abs(one.middle - other.middle) < distance and abs(math.sin(one.normal_rad - other.normal_rad)) < 0.2


def _examine(fields: list[F32], start: _Region, level: int, area_power: float) -> _Region:
    cell = _cell(level)
    place = start.middle / cell
    pose = np.array([place.real - 0.5, place.imag - 0.5, start.normal_rad], np.float32)
    strength, half_length, half_width = mirror.examine(fields[level], area_power, pose)
    x, y, normal_rad = pose.tolist()
    radius = cell * math.sqrt(4 * half_length * half_width / math.pi)
    return _Region(complex(x + 0.5, y + 0.5) * cell, normal_rad, level, strength * cell**SIZE_POWER, radius)


def _grown(fields: list[F32], core: _Region) -> _Region:
    """The whole of the thing, of which the ranking saw the most symmetric part. Its axis stays."""
    level = round(OCTAVE * math.log2(core.radius / CORE_CELLS))
    whole = _examine(fields, core, min(max(level, 0), LEVELS - 1), area_power=0.0)
    along = cmath.rect(1, core.normal_rad + math.pi / 2)
    return replace(
        core, middle=core.middle + along * ((whole.middle - core.middle) / along).real, radius=whole.radius
    )


def _supported(regions: list[_Region]) -> F64:
    """Each region's strength, plus a share of the strongest on the same axis at each other level."""
    middle, normal_rad, level, strength = (
        np.array(column)
        for column in zip(*((r.middle, r.normal_rad, r.level, r.strength) for r in regions), strict=True)
    )
    aside = ((middle[:, None] - middle) * np.exp(-1j * normal_rad[:, None])).real
    cell = 2 ** (np.maximum(level[:, None], level) / OCTAVE)
    same_axis = (np.abs(np.sin(normal_rad[:, None] - normal_rad)) < 0.12) & (np.abs(aside) < 2 * cell)
    offered = strength * (same_axis & (level[:, None] != level))
    support = sum(offered[:, level == each].max(axis=1) for each in np.unique(level))
    return np.asarray(strength + SUPPORT_WEIGHT * support, np.float64)


def find_mirrors(frame: Frame, threshold: float | None = None) -> list[Detection]:
    """Mirror-symmetric regions, best first, one for each thing, as detections of order 1."""
    width, height = frame.size
    zoom = math.sqrt(WORK_PIXELS / (width * height))
    if min(width, height) * min(zoom, 1) < 2 * mirror.REACH_CELLS:
        return []
    fields = _edge_fields(_finest(frame.image, zoom))
    regions = [_examine(fields, start, start.level - OCTAVE, RANKING_AREA_POWER) for start in _propose(fields)]
    if not regions:
        return []
    found: list[Detection] = []
    for strength, region in sorted(
        zip(_supported(regions).tolist(), regions, strict=True), key=lambda pair: -pair[0]
    ):
        score = strength / (strength + HALF_SCORE_STRENGTH)
        if score <= (DEFAULT_THRESHOLD if threshold is None else threshold):
            break
        region = _grown(fields, region)
        x, y = region.middle.real / zoom - 0.5, region.middle.imag / zoom - 0.5
        axis_rad = (region.normal_rad + math.pi / 2) % math.pi
        new = Detection(x, y, region.radius / zoom, score, 1, (axis_rad,), axis_rad)
        if 0 <= x < width and 0 <= y < height and not any(_overlap(old, new) for old in found):
            found.append(new)
    return found


def _overlap(one: Detection, other: Detection) -> bool:
    return math.hypot(one.x - other.x, one.y - other.y) < 0.8 * max(one.radius, other.radius)
