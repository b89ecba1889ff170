"""The default object detector on 170 overhead pictures (NWPU VHR-10), in three folds that share no ground.

A hit has its centre within a quarter of the box's longer side and its size within a factor of 1.6. Average
precision (AP) is not interpolated, and is pooled over the folds. Every picture is searched, whether it holds
the class or not, unless the column says otherwise. For "turned", each test picture is turned by its own random
angle on a black canvas. For "20 examples", training has only the few pictures that hold them, and the figure
is the mean of two draws. The design was tuned on these same pictures, split another way.
"""

from pathlib import Path

import numpy as np

from bench_arm.aerial import CLASSES, scenes_of, turned, with_few
from bench_arm.harness import Table
from lobula_models.objects.settings import ObjectSettings
from lobula_models.objects.training.scenes import Scene
from lobula_models.objects.training.train import fit, folds

_SEED = 11
_FEW, _DRAWS = 20, 2


def _row(data: Path | None, label: str) -> list[object]:
    rng, upright, spun = np.random.default_rng(_SEED), [], []
    few: list[list] = [[] for _ in range(_DRAWS)]
    for seen, unseen in folds(scenes_of(data, label)):
        model = fit(seen, label, ObjectSettings(), _SEED)
        upright += [(scene, model.find(scene.frame)[0]) for scene in unseen]
        spun += [
            (scene, model.find(scene.frame)[0])
            for scene in (turned(each, rng.uniform(0, 360)) for each in unseen)
        ]
        for results in few:
            model = fit(list(with_few(seen, _FEW, rng)), label, ObjectSettings(), _SEED)
            results += [(scene, model.find(scene.frame)[0]) for scene in unseen]

    def precision(results: list, holders_only: bool = False) -> float:
        return Scene.curve(
            [pair for pair in results if len(pair[0].truth) or not holders_only]
        ).average_precision

    scarce = [np.mean([precision(results, holders_only) for results in few]) for holders_only in (False, True)]
    return [
        label,
        Scene.curve(upright).objects,
        precision(upright),
        precision(spun),
        precision(upright, True),
        *scarce,
    ]


def run(data: Path | None) -> list[Table]:
    header = [
        "class",
        "objects",
        "AP",
        "turned",
        "pictures with the class",
        "20 examples",
        "20 examples, pictures with the class",
    ]
    return [Table("Average precision.", header, [_row(data, label) for label in CLASSES])]
