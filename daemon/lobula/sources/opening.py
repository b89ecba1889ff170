"""From what the user typed as SOURCE to a `Source`."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from lobula.settings import Config, check_frame_size
from lobula.sources.base import ImagePool, Shot, Source, frame_time_ns
from lobula.sources.files import file_shots
from lobula.sources.raw import raw_source
from lobula.sources.v4l2 import v4l2_shots
from lobula_models.errors import InputError


def open_source(config: Config) -> Source:
    """A stored source has its first frame read here, so that a bad one is refused before anything starts."""
    settings = config.source
    if not settings.address:
        raise InputError("no source; name a video, a folder of pictures, a camera such as /dev/video0, or sim:")
    source = _by_address(settings.address, config)
    if settings.live and source.stored:
        raise InputError(f"{source.name} is not a camera; --live is only for a pipe or stream, so leave it out")
    if settings.loop and not source.stored:
        raise InputError(
            f"{source.name} cannot start again; --loop is only for a stored source, so leave it out"
        )
    return _started(source, config) if source.stored else source


def _by_address(address: str, config: Config) -> Source:
    settings = config.source
    scheme, _, rest = address.partition(":")
    if scheme == "sim":
        from lobula.sources.sim import sim_source

        return sim_source(rest, config)
    if scheme == "raw":
        return raw_source(rest, settings)
    path = Path(address)
    if address.startswith(("/dev/video", "/dev/v4l/")) or path.is_char_device():
        return Source(address, lambda: v4l2_shots(address, settings), sets_pace=True, live=True)
    name = path.absolute().name
    return Source(name, lambda: _scaled(file_shots(path, settings.fps), settings.size_px), stored=True)


def _scaled(shots: Iterator[Shot], size: tuple[int, int] | None) -> Iterator[Shot]:
    pools = {2: ImagePool(size[::-1]), 3: ImagePool((*size[::-1], 3))} if size else {}
    for shot in shots:
        if size and shot.image.shape[1::-1] != size:
            scaled = cv2.resize(shot.image, size, pools[shot.image.ndim].lend(), interpolation=cv2.INTER_AREA)
            shot.image = np.asarray(scaled, np.uint8)
        yield shot


def _started(source: Source, config: Config) -> Source:
    shots = _looped(source, config.source.fps) if config.source.loop else source.shots()
    waiting = [next(shots)]
    height, width = waiting[0].image.shape[:2]
    check_frame_size((width, height))
    config.camera.for_size((width, height))
    return dataclasses.replace(
        source, shots=lambda: itertools.chain([waiting.pop()], shots), size=(width, height)
    )


def _looped(source: Source, fps: float | None) -> Iterator[Shot]:
    start_ns, step_ns = 0, frame_time_ns(1, fps)
    while True:
        last_ns = None
        for shot in source.shots():
            shot.t_ns += start_ns
            step_ns = step_ns if last_ns is None else shot.t_ns - last_ns
            last_ns = shot.t_ns
            yield shot
        start_ns = (last_ns or 0) + step_ns
