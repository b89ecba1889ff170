"""Making a model: the shipped one from the generators alone, or one for the user's own kind of thing."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np

from lobula_kernels.jit import U8
from lobula_models.errors import InputError
from lobula_models.frame import still_frame, to_gray
from lobula_models.symmetry import training
from lobula_models.symmetry.generators.clutter import draw_clutter
from lobula_models.symmetry.generators.curriculum import GENERAL, SCENE_SIZE, Subject, scenes
from lobula_models.symmetry.generators.paint import Rng, disc, sprite
from lobula_models.symmetry.generators.scenes import photograph
from lobula_models.symmetry.model import SymmetryModel
from lobula_models.symmetry.network import fit
from lobula_models.symmetry.result import Detection
from lobula_models.symmetry.search import FULL, QUICK
from lobula_models.symmetry.settings import SymmetrySettings
from lobula_models.symmetry.still import RingDetector

Progress = Callable[[str], None]

FALSE_SHARE = 0.05
"""A learnt threshold lets this share of the pictures without the thing have a detection."""
MAX_PICTURES = 2000
MIN_NEGATIVES = 40
_GENERATED_FALSE_SHARE = 0.05
_CROP_PX = 256
_USUAL_SHARE = 0.85
_ODDS_AND_SIZE = (True, False)


def _best(detector: RingDetector, picture: U8) -> list[Detection]:
    frame = still_frame(picture)
    detector.search(frame)
    return detector.verify(frame)


def learn_threshold(model: SymmetryModel, negatives: Iterable[U8], false_share: float = FALSE_SHARE) -> float:
    detector = RingDetector(SymmetrySettings(threshold=0, max_detections=1), model)
    scores = [max((each.score for each in _best(detector, picture)), default=0) for picture in negatives]
    return float(np.quantile(scores, 1 - false_share))


def _with_generated_threshold(model: SymmetryModel, rng: Rng, count: int) -> SymmetryModel:
    negatives = (photograph(rng, draw_clutter(rng, SCENE_SIZE)) for _ in range(count))
    return replace(model, threshold=learn_threshold(model, negatives, _GENERATED_FALSE_SHARE))


def train_general(seed: int = 0, progress: Progress = lambda _: None, effort: float = 1.0) -> SymmetryModel:
    """The shipped model is that of seed 0. `effort` scales the number of scenes."""
    rng, thousand = np.random.default_rng(seed), math.ceil(1000 * effort)
    progress("drawing backgrounds")
    stream = scenes(rng, GENERAL, [draw_clutter(rng, SCENE_SIZE) for _ in range(3 * thousand)])
    progress("learning where to look (1 of 3)")
    proposer = training.fit_proposer(stream, 4 * thousand, FULL, 20, rng)
    quick_proposer = training.fit_proposer(stream, 2 * thousand, QUICK, 8, rng)
    progress("learning what is worth a closer look (2 of 3)")
    lessons = training.screen_lessons(islice(stream, 7 * thousand), proposer)
    screen = fit(lessons, rng, 32, 20 * thousand, _ODDS_AND_SIZE, noise=0.2)
    progress("learning to verify (3 of 3)")
    lessons = training.verifier_lessons(islice(stream, 14 * thousand), proposer, screen)
    verifier = fit(lessons, rng, 64, 20 * thousand, _ODDS_AND_SIZE, noise=0.4)
    progress("setting the threshold")
    return _with_generated_threshold(
        SymmetryModel(proposer, quick_proposer, screen, verifier, 0.5), rng, thousand
    )


def _cut_out(picture: U8, detector: RingDetector) -> tuple[U8, float]:
    """A crop as a round sprite with a soft rim, and the share of it that its thing fills."""
    side = min(picture.shape[:2])
    top, left = (picture.shape[0] - side) // 2, (picture.shape[1] - side) // 2
    square = to_gray(picture[top : top + side, left : left + side])
    square = np.asarray(cv2.resize(square, (_CROP_PX, _CROP_PX), interpolation=cv2.INTER_AREA), np.uint8)
    half = _CROP_PX / 2
    shares = (
        each.radius / half
        for each in _best(detector, square)
        if math.hypot(each.x - half, each.y - half) < 0.3 * half and each.radius > 0.5 * half
    )
    return sprite(square, disc(_CROP_PX, 1, fade=0.06)), min(next(shares, _USUAL_SHARE), 1)


def _as_background(picture: U8) -> U8:
    return np.asarray(cv2.resize(to_gray(picture), SCENE_SIZE, interpolation=cv2.INTER_AREA), np.uint8)


def train_on_crops(
    crops: Iterable[U8],
    negatives: Sequence[U8] = (),
    seed: int = 0,
    progress: Progress = lambda _: None,
    effort: float = 1.0,
) -> SymmetryModel:
    """The shipped model, taught further with `crops`, each of one centred thing.

    Half of the `negatives`, which do not show the thing, are learnt from, and the rest set the threshold.
    """
    if 0 < len(negatives) < MIN_NEGATIVES:
        raise InputError(
            f"{len(negatives)} negatives are too few to set a threshold; give {MIN_NEGATIVES} or more, or none"
        )
    rng, thousand, model = np.random.default_rng(seed), math.ceil(1000 * effort), SymmetryModel.load()
    detector = RingDetector(SymmetrySettings(threshold=0.3), model)
    cut_outs = [_cut_out(crop, detector) for crop in crops]
    if not cut_outs:
        raise InputError("there are no crops to learn from; give at least one")
    own = Subject(lambda rng: cut_outs[rng.integers(len(cut_outs))], 1.0, (30, 150), 35)
    backgrounds = [draw_clutter(rng, SCENE_SIZE) for _ in range(thousand // 2 + 1)]
    backgrounds += [_as_background(picture) for picture in negatives[::2]]
    stream = scenes(rng, (*GENERAL, own), [backgrounds[index] for index in rng.permutation(len(backgrounds))])
    progress(f"learning from {len(cut_outs)} crops what is worth a closer look (1 of 2)")
    lessons = training.screen_lessons(islice(stream, thousand), model.proposer)
    screen = fit(lessons, rng, 0, thousand, _ODDS_AND_SIZE, noise=0.2, start=model.screen)
    progress("learning to verify (2 of 2)")
    lessons = training.verifier_lessons(islice(stream, 2 * thousand), model.proposer, screen)
    model = replace(
        model,
        screen=screen,
        verifier=fit(lessons, rng, 0, thousand, _ODDS_AND_SIZE, noise=0.4, start=model.verifier),
    )
    progress("setting the threshold")
    if negatives:
        return replace(model, threshold=learn_threshold(model, negatives[1::2]))
    return _with_generated_threshold(model, rng, thousand // 2 + 1)
