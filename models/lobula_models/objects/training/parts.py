"""Training the part model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lobula_kernels.jit import F32, I64
from lobula_kernels.objects.parts import signature_length
from lobula_kernels.objects.windows import SIZE, X, Y
from lobula_models.errors import InputError
from lobula_models.frame import still_frame
from lobula_models.objects.classifier import NO_WINDOWS, Classifier
from lobula_models.objects.parts import MAX_SLOTS, PartModel
from lobula_models.objects.scoring import boxes_of, match
from lobula_models.objects.training import fitting
from lobula_models.objects.training.occlusion import occluded
from lobula_models.objects.training.scenes import Scene

_REACH = 0.75
"""A part belongs to the nearest object whose centre is within this share of its size."""
_TRIAL_WINDOWS, _TRIAL_OBJECTS = 6_000_000, 600
_COST = 0.1


def _owners(objects: F32, parts: F32) -> I64:
    """The object of each part, or -1."""
    if not len(objects):
        return np.full(len(parts), -1)
    distances = _apart(parts, objects) / objects[:, SIZE]
    return np.where(distances.min(axis=1) <= _REACH, distances.argmin(axis=1), -1)


def _apart(some: F32, others: F32) -> F32:
    return np.asarray(np.hypot(some[:, X, None] - others[:, X], some[:, Y, None] - others[:, Y]))


def part_scene(scene: Scene, name: str) -> Scene:
    """The scene with this part as the thing to find. Objects on which it is not marked are no background."""
    parts = scene.parts.get(name, NO_WINDOWS)
    bare = np.delete(scene.truth, np.setdiff1d(_owners(scene.truth, parts), -1), axis=0)
    return replace(scene, truth=parts, ignored=np.concatenate([scene.ignored, boxes_of(bare)]), parts={})


def geometry(scenes: Sequence[Scene], names: Sequence[str]) -> tuple[I64, F32, F32]:
    """The slots, and the usual sizes and distances, as `PartModel` holds them."""
    graphs = []
    for scene in scenes:
        parts = [scene.parts.get(name, NO_WINDOWS) for name in names]
        owners = [_owners(scene.truth, some) for some in parts]
        for index, whole in enumerate(scene.truth):
            nodes = [some[owner == index] for some, owner in zip(parts, owners, strict=True)]
            graphs.append([some / whole[SIZE] for some in (*nodes, whole[None])])
    counts, sizes = [], []
    for kind, name in enumerate(names):
        marked = [graph[kind] for graph in graphs if len(graph[kind])]
        if not marked:
            raise InputError(f"no box of the part {name!r} lies on an object; draw parts inside their objects")
        counts.append(int(np.bincount([len(some) for some in marked]).argmax()))
        sizes.append(np.median(np.concatenate(marked)[:, SIZE]))
    if sum(counts) > MAX_SLOTS:
        raise InputError(f"each object has {sum(counts)} parts; give at most {MAX_SLOTS}")
    distances = [[_usual(graphs, a, b) for b in range(len(names) + 1)] for a in range(len(names))]
    return (
        np.repeat(np.arange(len(names)), counts),
        np.array(sizes, np.float32),
        np.array(distances, np.float32),
    )


def _usual(graphs: Sequence[Sequence[F32]], a: int, b: int) -> list[float]:
    """The quartiles of the distance between two kinds of node, which take several values among four wheels."""
    distances = np.concatenate([_apart(graph[a], graph[b]).ravel() for graph in graphs])
    distances = distances[distances > 0] if a == b else distances
    return np.percentile(distances, [25, 50, 75]).tolist() if len(distances) else [0.0] * 3


def train_part_model(
    whole: Classifier, classifiers: Mapping[str, Classifier], scenes: Sequence[Scene], rng: np.random.Generator
) -> PartModel:
    """The classifiers know their training pictures too well, so the join learns from partly hidden objects."""
    slots, sizes, distances = geometry(scenes, list(classifiers))
    nothing = fitting.affine(np.zeros((1, signature_length(len(slots)))), np.zeros(1))
    model = PartModel(tuple(classifiers.values()), (), slots, sizes, distances, nothing)
    trials = [
        (scene, whole.find(scene.frame), model.find(scene.frame)) for scene in _trials(whole, scenes, rng)
    ]
    platts = []
    for kind, name in enumerate(classifiers):
        marked = [(part_scene(scene, name), parts[kind]) for scene, _, parts in trials]
        curve = Scene.curve(marked)
        platts.append(fitting.fit_platt(curve.scores, curve.hits))
    model = replace(model, platts=tuple(platts))
    # Two imagined objects, one sure and one hopeless, keep both classes present on easy data.
    blank = np.eye(1, signature_length(len(slots)), dtype=np.float32)
    positives, negatives = [blank], [-blank]
    for scene, found, parts in trials:
        positives.append(model.join(found[match(found, scene.truth) >= 0], parts).signatures)
        negatives.append(model.join(scene.background(found), parts).signatures)
    return replace(
        model, machine=fitting.fit_linear(np.concatenate(positives), np.concatenate(negatives), _COST)
    )


def _trials(whole: Classifier, scenes: Sequence[Scene], rng: np.random.Generator) -> list[Scene]:
    trials, windows, objects = [], 0, 0
    order = rng.permutation(len(scenes))
    while windows < _TRIAL_WINDOWS and objects < _TRIAL_OBJECTS:
        scene = scenes[order[len(trials) % len(scenes)]]
        hidden = scene.truth[rng.random(len(scene.truth)) < 0.7]
        trials.append(replace(scene, frame=still_frame(occluded(scene.frame.gray, hidden, 0.3, rng))))
        windows, objects = windows + scene.window_count(whole.sizes_px) + 1, objects + len(scene.truth)
    return trials
