"""The published setting (`--preset thesis`) and 24-orientation HOG, on the folds and by the rules of `objects`.

The HOG detector is Dalal and Triggs's, with a linear SVM for each of 24 angles and three rounds of hard
negatives. It has Lobula's scales, stride and suppression, and is given Lobula's estimate of each example's
heading, which the labels lack. The published setting is the thesis's feature and Gaussian SVM on every window,
without parts. It is slow, so it searches only the pictures that hold the class, which favours it. The last
column is what its search chose in each fold.
"""

from pathlib import Path

from bench_arm.aerial import CLASSES, scenes_of
from bench_arm.harness import Table
from bench_arm.peers.hog import train_hog
from lobula_models.objects.settings import THESIS, ObjectSettings
from lobula_models.objects.training.scenes import Scene
from lobula_models.objects.training.train import fit, folds

_SEED = 11


def _row(data: Path | None, label: str) -> list[object]:
    hog, published, chosen = [], [], []
    for seen, unseen in folds(scenes_of(data, label)):
        peer, thesis = train_hog(seen, label, _SEED), fit(seen, label, ObjectSettings(**THESIS), _SEED).whole
        hog += [(scene, peer.find(scene.frame)) for scene in unseen]
        published += [(scene, thesis.find(scene.frame)) for scene in unseen if len(scene.truth)]
        chosen.append(str(thesis.scan.regions.ratio or "halves"))
    holders = [pair for pair in hog if len(pair[0].truth)]
    precisions = [Scene.curve(results).average_precision for results in (hog, holders, published)]
    return [label, *precisions, ", ".join(chosen)]


def run(data: Path | None) -> list[Table]:
    some = "pictures with the class"
    header = ["class", "HOG", f"HOG, {some}", f"published, {some}", "ratio of squares"]
    return [Table("Average precision.", header, [_row(data, label) for label in CLASSES])]
