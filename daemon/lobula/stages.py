"""The stages that the daemon knows: how each is built and what it needs."""

import importlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from lobula.pictures import read_picture
from lobula.settings import Config
from lobula_kernels.jit import U8
from lobula_models.camera import Camera
from lobula_models.errors import InputError
from lobula_models.store import load_model

if TYPE_CHECKING:
    from lobula_models.frame import Size

# Bounds what waits for a stage that has stopped taking frames.
_MAX_WAITING_INPUTS = 4096


@dataclass(frozen=True)
class Input:
    """Something a stage is told besides the frame: another stage's result, or a request."""

    origin: str
    frame: int
    value: Any
    """None when the stage it comes from failed on that frame."""


@dataclass(frozen=True)
class StageSpec:
    name: str
    module: str
    """Importing it compiles the stage's kernels."""
    build: Callable[[Any, Config, "Size", Camera], Any]
    """From that module, an object with `step(frame)`, or `step(frame, inputs)` if it follows or hears."""
    follows: str | None = None
    """It takes a frame only after this stage has, and is told all its results up to that frame's."""
    hears: tuple[str, ...] = ()
    """It is told these stages' results for earlier frames, without waiting for them."""
    background: bool = False
    """It runs at its own pace, outside the latency budget."""

    def load(self) -> Any:
        return importlib.import_module(self.module)

    def create(self, config: Config, size: "Size", camera: Camera) -> Any:
        return self.build(self.load(), config, size, camera)


class Inbox:
    """The inputs of one stage. Other threads add to it."""

    def __init__(self, spec: StageSpec) -> None:
        self._follows = spec.follows
        origins = (*spec.hears, *([spec.follows] if spec.follows else []))
        self._waiting: dict[str, deque[Input]] = {name: deque(maxlen=_MAX_WAITING_INPUTS) for name in origins}

    def add(self, item: Input) -> None:
        if item.origin in self._waiting:
            self._waiting[item.origin].append(item)

    def arguments(self, frame: int) -> tuple[list[Input], ...]:
        """What to pass to `step` after this frame. The choice does not depend on which thread was quicker."""
        due = []
        for origin, waiting in self._waiting.items():
            newest = frame if origin == self._follows else frame - 1
            while waiting and waiting[0].frame <= newest:
                due.append(waiting.popleft())
        return (due,) if self._waiting else ()


def _read_mask(path: Path | None, size: "Size") -> U8 | None:
    if path is None:
        return None
    mask = read_picture(path)
    gray = mask if mask.ndim == 2 else mask.max(axis=2)
    # Halfway, since a mask saved as JPEG has no exact black.
    usable = cv2.resize(gray, size, interpolation=cv2.INTER_AREA) > gray.max() / 2
    if not usable.any():
        raise InputError(f"the mask {path} is all black; paint the part of the view to use white")
    return np.asarray(usable * 255, np.uint8)


SPECS = (
    StageSpec(
        "motion",
        "lobula_models.motion.stage",
        lambda module, config, size, camera: module.MotionStage(
            size, config.motion, camera, _read_mask(config.motion.mask, size)
        ),
    ),
    StageSpec(
        "symmetry",
        "lobula_models.symmetry.stage",
        lambda module, config, size, camera: module.SymmetryStage(size, config.symmetry, config.pad, camera),
    ),
    StageSpec(
        "objects",
        "lobula_models.objects.stage",
        lambda module, config, size, camera: module.ObjectStage(size, config.objects, camera),
        background=True,
    ),
)


def chosen_specs(config: Config) -> list[StageSpec]:
    """The stages that this configuration runs. Its files are tried now, ahead of any compiling."""
    names: set[str] = {*config.run.stages}
    if config.objects.models:
        names.add("objects")
    elif "objects" in names:
        raise InputError("the objects stage needs a model; give --model a file made by `lobula train object`")
    for path in (config.motion.model, config.symmetry.model, config.pad.model, *config.objects.models):
        if path is not None:
            load_model(path)
    if config.motion.mask is not None:
        read_picture(config.motion.mask)
    return [spec for spec in SPECS if spec.name in names]
