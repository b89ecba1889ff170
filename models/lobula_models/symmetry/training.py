"""Fitting the three networks in turn, each to what the ones before it let through."""

from collections.abc import Iterable, Sequence

import numpy as np

from lobula_kernels import evidence, rings
from lobula_kernels.jit import Array
from lobula_models.frame import still_frame
from lobula_models.symmetry.canvas import STILL_SHAPE, lay_out_whole
from lobula_models.symmetry.examiner import Examiner, Looks
from lobula_models.symmetry.generators.curriculum import Scene
from lobula_models.symmetry.generators.paint import Rng
from lobula_models.symmetry.network import HEADS, Lessons, Network, fit
from lobula_models.symmetry.search import RingSearch

_PEAKS = 48
_ALIGNED = 12


def _untrained(inputs: int) -> Network:
    return Network(np.zeros((1, inputs + 1), np.float32), np.zeros((HEADS, 2), np.float32))


def _joined(parts: Sequence[tuple[Array, Array, Array]]) -> Lessons:
    return Lessons(*(np.concatenate(column, dtype=np.float32) for column in zip(*parts, strict=True)))


def _offsets(scene: Scene, x: Array, y: Array, radius: Array) -> tuple[Array, Array]:
    """For the nearest thing to each place: the distance in that thing's radii, and the log of its relative size."""
    things = np.array([(thing.x, thing.y, thing.seen_radius) for thing in scene.things] or [(-1e6, 0, 1)])
    distances = np.hypot(x[:, None] - things[:, 0], y[:, None] - things[:, 1]) / things[:, 2]
    return distances.min(axis=1), np.log(things[distances.argmin(axis=1), 2] / radius)


def _cell_lessons(scene: Scene, search: RingSearch, earlier: Network, rng: Rng) -> tuple[Array, Array, Array]:
    """Every cell near a thing's centre, those that the `earlier` network likes best, and some at random."""
    frame, answers, places = still_frame(scene.picture), [], []
    for pieces in lay_out_whole(frame.size):
        responses = search.respond(frame, pieces)
        for level, left, top, width, height, canvas_left, canvas_top in pieces:
            window = responses[:, canvas_top : canvas_top + height, canvas_left : canvas_left + width]
            answers.append(np.moveaxis(window, 0, -1).reshape(-1, rings.RESPONSES).copy().view(np.float32))
            rows, cols = np.indices((height, width)).reshape(2, -1)
            places.append(np.stack([cols + left + 0.5, rows + top + 0.5, np.ones(len(rows))]) * 2**level)
    inputs, (x, y, cell_px) = np.concatenate(answers), np.concatenate(places, axis=1)
    distance, size = _offsets(scene, x - 0.5, y - 0.5, cell_px)
    sizes, cells_off = size[:, None] - np.log(rings.RADII_CELLS), (distance * np.exp(size))[:, None]
    wanted = np.exp(-2 * cells_off**2) * (np.abs(sizes) < 0.25)
    # The middle of a thing is symmetric at other sizes too, so it teaches nothing there.
    weights = np.where(np.abs(sizes) < 0.25, 1 + 4 * wanted, (cells_off > 1) | (sizes < -0.6))
    liking = earlier(inputs).max(axis=1) + np.log2(cell_px) * 0.7 + rng.gumbel(size=len(inputs))
    kept = (
        (wanted.max(axis=1) > 0.01) | (liking > np.quantile(liking, 0.99)) | (rng.random(len(inputs)) < 0.003)
    )
    return inputs[kept], wanted[kept], weights[kept]


def fit_proposer(scenes: Sequence[Scene], rng: Rng, units: int = 10) -> Network:
    network = _untrained(2 * rings.RESPONSES)
    search = RingSearch(network, STILL_SHAPE, 1)
    for batch in (scenes[: len(scenes) // 4], scenes):
        lessons = _joined([_cell_lessons(scene, search, network, rng) for scene in batch])
        network = fit(lessons, rng, units, 8 * len(batch), chances=(True, True), decay=0.002)
    return network


def _look_lessons(scene: Scene, looks: Looks, near: float, fitting: float) -> tuple[Array, Array, Array]:
    """A look is right within `near` radii of a centre and a factor of e^`fitting` of its size."""
    x, y, a, b, c, d = looks.poses[: looks.count, :6].T
    distance, size = _offsets(scene, x, y, np.sqrt(a * d - b * c))
    right = (distance < near) & (np.abs(size) < fitting)
    # A thing's middle, and a part that is a small disc itself, are neither right nor wrong.
    unsure = ~right & (((distance < 0.35) & (size > -0.7)) | ((distance < 1) & (size > 0.7)))
    weights = np.column_stack([np.where(unsure, 0, 1), 8 * ((distance < near) & (np.abs(size) < 0.6))])
    used = weights.any(axis=1)
    return looks.features[: looks.count][used], np.column_stack([right, size])[used], weights[used]


def _peaks(scene: Scene, search: RingSearch) -> tuple:
    frame = still_frame(scene.picture)
    return frame, search.find(frame, lay_out_whole(frame.size))


def screen_lessons(scenes: Iterable[Scene], proposer: Network) -> Lessons:
    search, blank = RingSearch(proposer, STILL_SHAPE, _PEAKS), _untrained(evidence.FEATURES)
    examiner = Examiner(blank, blank, _PEAKS, _ALIGNED)
    return _joined(
        [_look_lessons(scene, examiner.glance(*_peaks(scene, search)), 0.22, 0.45) for scene in scenes]
    )


def verifier_lessons(scenes: Iterable[Scene], proposer: Network, screen: Network) -> Lessons:
    search, examiner = RingSearch(proposer, STILL_SHAPE, _PEAKS), Examiner(screen, screen, _PEAKS, _ALIGNED)
    return _joined(
        [_look_lessons(scene, examiner.examine(*_peaks(scene, search)), 0.2, 0.35) for scene in scenes]
    )
