"""The thesis's experiment (Elliott 2017, tables 4 to 8) on the single, round and radial Oxford flowers.

Each bloom is cropped to 128x128 about its marked centre, spanning 80% of the crop. A seeded half trains, with
quarter turns, and the other half is tested against one random square from each background photograph. The
published figures are in brackets; G, S, E and B are grey, segmented, edge and binary. The last table searches
the same test flowers as whole pictures, where a hit is the best detection within 0.35 radii of the truth, at
the threshold where 5% of the whole backgrounds have a detection. See
[the thesis's method](symmetry-thesis.md) for the differences.
"""

import csv
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from bench_arm.harness import Table, dataset
from bench_arm.peers.loy_eklundh import LoyEklundh
from lobula.pictures import list_pictures, read_picture
from lobula_kernels.jit import U8
from lobula_models.frame import still_frame, to_gray
from lobula_models.symmetry.abstractions import ABSTRACTIONS
from lobula_models.symmetry.roc import Roc
from lobula_models.symmetry.thesis_model import THING_SHARE, ThesisModel
from lobula_models.symmetry.thesis_search import FilterSearch
from lobula_models.symmetry.thesis_table import PUBLISHED_AUC, graded_scores, mean_complexity, split
from lobula_models.symmetry.thesis_training import FALSE_SHARE, FILTERS, as_crop, synthesise

SEED = 5
PUBLISHED_COMPLEXITY = (0.9640, 0.9103, 0.8622, 0.4902)


class _Bloom(NamedTuple):
    picture: U8
    x: float
    y: float
    radius: float


def _blooms(folder: Path) -> list[_Bloom]:
    images, regions = (
        list(csv.DictReader((folder / name).read_text().splitlines())) for name in ("images.csv", "regions.csv")
    )
    wanted = {row["file"] for row in images if row["single_round"] == "1" and row["symmetry"] == "radial"}
    return [
        _Bloom(
            to_gray(read_picture(folder / row["file"])), *(float(row[key]) for key in ("cx", "cy", "radius"))
        )
        for row in regions
        if row["file"] in wanted and row["rank"] == "0"
    ]


def _crop(picture: U8, x: float, y: float, side: float) -> U8:
    return as_crop(cv2.getRectSubPix(picture, (round(side),) * 2, (x, y)))


def _random_crop(rng: np.random.Generator, picture: U8) -> U8:
    side = rng.uniform(0.5, 1) * min(picture.shape)
    return _crop(picture, *rng.uniform(side / 2, np.array(picture.shape[::-1]) - side / 2), side)


def _auc_table(training: Sequence[U8], positives: Sequence[U8], negatives: Sequence[U8]) -> Table:
    scores, rows = graded_scores(training, [*positives, *negatives]), []
    for name, trained in product(FILTERS, ABSTRACTIONS):
        trials = [(name, trained, tested) for tested in ABSTRACTIONS]
        aucs = {trial: Roc.of(*np.split(scores[trial], [len(positives)])).auc for trial in trials}
        rows.append(
            [name.upper(), trained[0].upper(), *(f"{aucs[t]:.2f} ({PUBLISHED_AUC[t]:.2f})" for t in trials)]
        )
    caption = (
        f"AUC on {len(positives)} flowers and {len(negatives)} negatives, trained on {len(training)} flowers."
    )
    return Table(caption, ["filter", "trained on", "tested on G", "S", "E", "B"], rows)


def _found(search: Callable[[U8], Sequence], blooms: Sequence[_Bloom], grounds: Sequence[U8]) -> str:
    def hit_score(bloom: _Bloom) -> float:
        best = search(bloom.picture)[:1]
        near = best and np.hypot(best[0].x - bloom.x, best[0].y - bloom.y) <= 0.35 * bloom.radius
        return best[0].score if near else -1.0

    false = [max((each.score for each in search(ground)), default=0.0) for ground in grounds]
    return f"{Roc.of([hit_score(bloom) for bloom in blooms], false).at(FALSE_SHARE)[1]:.0%}"


def _published(model: ThesisModel) -> Callable[[U8], Sequence]:
    search = FilterSearch(model)
    return lambda picture: search.peaks(still_frame(picture))


def run(data: Path | None) -> list[Table]:
    blooms, rng = _blooms(dataset(data, "flowers")), np.random.default_rng(SEED)
    grounds = [to_gray(read_picture(path)) for path in list_pictures(dataset(data, "backgrounds/images"))]
    crops = [_crop(picture, x, y, 2 * radius / THING_SHARE) for picture, x, y, radius in blooms]
    trained, tested = split(len(blooms), SEED)
    training = [crops[index] for index in trained]
    searches = {
        "MACH, trained on the other flowers": _published(
            ThesisModel(synthesise(training, "mach", "grey"), "grey", 0)
        ),
        "MACH, as shipped (generated flowers)": _published(ThesisModel.load()),
        "Loy and Eklundh": LoyEklundh().rotations,
    }
    complexity = zip(mean_complexity(crops).items(), PUBLISHED_COMPLEXITY, strict=True)
    return [
        _auc_table(training, [crops[index] for index in tested], [_random_crop(rng, each) for each in grounds]),
        Table(
            "Haralick correlation.",
            ["abstraction", "mean of the crops", "the thesis's one example"],
            [[name, ours, theirs] for (name, ours), theirs in complexity],
        ),
        Table(
            "Whole pictures. The thesis found 90% of centred crops at 5% false.",
            ["detector", "flowers found"],
            [
                [name, _found(search, [blooms[index] for index in tested], grounds)]
                for name, search in searches.items()
            ],
        ),
    ]
