"""Frames of a fixed size with nothing between them, from a file or a pipe."""

import contextlib
import io
import logging
import os
import select
import stat
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2

from lobula.settings import PixelFormat, SourceSettings
from lobula.sources.base import CameraError, ImagePool, Shot, Source, frame_time_ns
from lobula_kernels.jit import U8
from lobula_models.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RawLayout:
    size: tuple[int, int]
    format: PixelFormat = "gray"
    stride: int | None = None

    @property
    def row_bytes(self) -> int:
        return self.size[0] * (3 if self.format in ("bgr", "rgb") else 1)

    @property
    def frame_bytes(self) -> int:
        stride, height = self.stride or self.row_bytes, self.size[1]
        chroma = 2 * ((stride + 1) // 2) * ((height + 1) // 2) if self.format == "yuv420" else 0
        return stride * height + chroma

    def picture(self, data: U8) -> U8:
        width, height = self.size
        rows = data[: (self.stride or self.row_bytes) * height].reshape(height, -1)[:, : self.row_bytes]
        if self.format in ("gray", "yuv420"):
            return rows
        colour = rows.reshape(height, width, 3)
        if self.format == "rgb":
            cv2.cvtColor(colour, cv2.COLOR_RGB2BGR, dst=colour)
        return colour


def fill(stream: io.FileIO, data: U8, patience_s: float | None = None) -> int:
    """Read until `data` is full or the stream ends, and give the number of bytes."""
    filled, view = 0, data.data
    while filled < data.size:
        if patience_s is not None and not select.select([stream], [], [], patience_s)[0]:
            raise CameraError(f"no data for {patience_s:g} s")
        got = stream.readinto(view[filled:])
        if not got:
            break
        filled += got
    return filled


def widen_pipe(stream: io.FileIO, frame_bytes: int) -> None:
    """Let a whole frame cross in one write; in 64 KiB pieces it takes a context switch for each."""
    if sys.platform == "linux" and stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode):
        import fcntl

        # 1 MiB is what Linux allows an ordinary user, unless the user's pipes already hold too much.
        with contextlib.suppress(PermissionError):
            fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, min(max(frame_bytes, 2**16), 2**20))


def raw_source(path: str, settings: SourceSettings) -> Source:
    if settings.size_px is None:
        raise InputError("raw frames do not say their size; add --size, such as --size 640x480")
    layout = RawLayout(settings.size_px, settings.format, settings.stride)
    if layout.stride is not None and layout.stride < layout.row_bytes:
        raise InputError(
            f"source.stride is {layout.stride}; a row of these frames has {layout.row_bytes} bytes"
        )
    try:
        mode = (os.fstat(0) if path == "-" else Path(path).stat()).st_mode
    except OSError as error:
        raise InputError(f"cannot read raw:{path}: {error.strerror}; give a file, a pipe or raw:-") from None
    name = "stdin" if path == "-" else Path(path).name
    return Source(
        name,
        lambda: _raw_shots(path, name, layout, settings, restarts=path != "-" and stat.S_ISFIFO(mode)),
        layout.size,
        sets_pace=settings.live,
        live=settings.live,
        stored=stat.S_ISREG(mode) or stat.S_ISDIR(mode),
    )


def _raw_shots(
    path: str, name: str, layout: RawLayout, settings: SourceSettings, restarts: bool
) -> Iterator[Shot]:
    try:
        stream = io.FileIO(0, closefd=False) if path == "-" else io.FileIO(path)
    except OSError as error:
        raise InputError(
            f"cannot read raw:{path}: {error.strerror}; check the path and its permissions"
        ) from None
    pool, count = ImagePool((layout.frame_bytes,)), 0
    with stream:
        if path == "-" and stream.seekable() and settings.loop:
            stream.seek(0)
        widen_pipe(stream, layout.frame_bytes)
        while (got := fill(stream, data := pool.lend())) == data.size:
            if settings.live:
                yield Shot(layout.picture(data), time.monotonic_ns(), "arrival")
            else:
                yield Shot(layout.picture(data), frame_time_ns(count, settings.fps))
            count += 1
    if settings.live and restarts:
        raise CameraError("the pipe's writer has gone")
    wanted = f"{layout.size[0]}x{layout.size[1]} {layout.format} takes {layout.frame_bytes} bytes"
    if count == 0:
        held = f"holds only {got} bytes" if got else "is empty"
        raise InputError(f"{name} {held}, and one frame of {wanted}; check --size and what writes it")
    if got:
        log.warning("%s is truncated: %d bytes follow its %d whole frames (%s)", name, got, count, wanted)
