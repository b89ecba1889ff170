"""Cutting a pyramid into pieces and laying them out on canvases that the FFT is quick on."""

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import product

import numpy as np

from lobula_kernels import pyramid
from lobula_kernels.arrays import I64
from lobula_kernels.rings import FINEST_LEVEL, REACH
from lobula_models.frame import Size
from lobula_models.symmetry.settings import SMALLEST_PX

Piece = tuple[int, int, int, int, int]
"""Level, left, top, width and height."""
Shape = tuple[int, int]

STILL_SHAPE = (128, 160)
# FFTW has one straight-line routine for each of these heights, which makes it twice as quick as for others.
_HEIGHTS = (32, 64, 128)
_WIDTHS = (32, 48, 64, 80, 96, 128, 160, 192, 256, 320)
_QUARTERS = ((2, 2), (4, 1), (1, 4))


def finest_level(smallest_px: int) -> int:
    """The coarsest level that still finds things this wide."""
    return FINEST_LEVEL + max(int(math.log2(smallest_px / SMALLEST_PX)), 0)


def level_shapes(size: Size, finest: int) -> dict[int, Shape]:
    """The levels to search. Their fields come from the level below, so the last is one past the pyramid."""
    table = pyramid.layout(size[1], size[0])
    shapes = {level + 1: (int(height) // 2, int(width) // 2) for level, (_, height, width) in enumerate(table)}
    return {level: shape for level, shape in shapes.items() if level >= finest}


def _cut(level: int, shape: Shape, rows: int, cols: int) -> list[Piece]:
    tops, lefts = (
        [side * k // parts for k in range(parts + 1)] for side, parts in zip(shape, (rows, cols), strict=True)
    )
    return [
        (level, lefts[col], tops[row], lefts[col + 1] - lefts[col], tops[row + 1] - tops[row])
        for row, col in product(range(rows), range(cols))
    ]


def _pack(pieces: Iterable[Piece], shape: Shape) -> list[I64]:
    """Each piece takes the tightest free rectangle, or a new canvas. Every piece must fit an empty one."""
    canvases: list[list[tuple[int, ...]]] = []
    free: list[tuple[int, int, int, int, int]] = []
    for piece in pieces:
        width, height = piece[3] + 2 * REACH, piece[4] + 2 * REACH
        if not piece[3] * piece[4]:
            continue
        fitting = [room for room in free if room[0] >= width and room[1] >= height]
        if not fitting:
            fitting = [(shape[1], shape[0], len(canvases), 0, 0)]
            free += fitting
            canvases.append([])
        room_width, room_height, index, left, top = room = min(fitting, key=lambda room: room[0] * room[1])
        canvases[index].append((*piece, left + REACH, top + REACH))
        free.remove(room)
        tall = (room_width - width) * room_height > (room_height - height) * room_width
        rest = (
            (room_width - width, room_height if tall else height, index, left + width, top),
            (width if tall else room_width, room_height - height, index, left, top + height),
        )
        free += [room for room in rest if min(room[:2]) > 2 * REACH]
    return [np.array(canvas, np.int64) for canvas in canvases]


def _tiled(pieces: Iterable[Piece], shape: Shape) -> list[Piece]:
    """The same cells, in pieces that fit a canvas."""
    rows, cols = shape[0] - 2 * REACH, shape[1] - 2 * REACH
    return [
        (level, left + right, top + down, min(cols, width - right), min(rows, height - down))
        for level, left, top, width, height in pieces
        for down, right in product(range(0, height, rows), range(0, width, cols))
    ]


@lru_cache(maxsize=64)
def lay_out_whole(size: Size, finest: int = FINEST_LEVEL) -> list[I64]:
    """Canvases of `STILL_SHAPE` that cover every level."""
    whole = [(level, 0, 0, width, height) for level, (height, width) in level_shapes(size, finest).items()]
    return _pack(_tiled(whole, STILL_SHAPE), STILL_SHAPE)


def lay_out_quarters(levels: dict[int, Shape]) -> tuple[Shape, list[list[I64]]]:
    """The canvas shape, and the canvases of each quarter of the picture, that cost the least."""
    cells = sum(height * width for height, width in levels.values())
    options = []
    for (rows, cols), shape in product(_QUARTERS, product(_HEIGHTS, _WIDTHS)):
        if shape[0] * shape[1] * 64 < min(cells, 10**6):
            continue
        cuts = [_cut(level, level_shape, rows, cols) for level, level_shape in levels.items()]
        quarters = [_pack(_tiled([cut[k] for cut in cuts], shape), shape) for k in range(4)]
        # The constant stands for the calls that each canvas needs.
        options.append((max(map(len, quarters)) * (shape[0] * shape[1] + 2000), shape, quarters))
    return min(options, key=lambda option: option[0])[1:]
