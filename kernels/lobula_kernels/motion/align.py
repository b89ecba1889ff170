"""Fitting the motion between two frames on one pyramid level or several, in one call."""

import math

from numba import types

from lobula_kernels.arrays import C64, F32, I64, U8, Array
from lobula_kernels.jit import inline, kernel
from lobula_kernels.lanes import WIDTH, spread, store
from lobula_kernels.motion.comparison import compare
from lobula_kernels.motion.fit import improve, support
from lobula_kernels.motion.least_squares import MATRIX, REAL, STEP, VECTOR, VIEWS, appraise, variance
from lobula_kernels.motion.patches import MAX_ROWS, PATCHES, contrast, cut
from lobula_kernels.motion.projection import placement

LEVEL_FIELDS = ("index", "start", "height", "width", "rows", "first patch", "end of the patches")

# In a level's own pixels, how far off the warp may be and the step that ends the level; then the most steps.
_GUESS, _FIT = (0.6, 0.2, 4), (0.3, 0.12, 3)
_HOPELESS = 0.1
# Slanted patches index the picture with float32.
_EXACT_INDICES = 2**24
Fitted = tuple[float, float, float, float, float, complex, complex]
"""The least support on any level; the last level's aperture, and its standard error of the shift in source
pixels; the first and the last level's contrast; where the centre goes, and its steps right and down as one."""
_PYRAMID = (types.uint8[:, ::1], VECTOR)


@inline
def _check(gray: U8, flat: F32, levels: I64, count: int, matches: F32) -> None:
    fits = levels.shape[0] > 0 and levels.shape[1] == len(LEVEL_FIELDS)
    for depth in range(levels.shape[0] if fits else 0):
        index, start, height, width, rows, first, end = levels[depth]
        fits &= 0 <= start <= flat.size - height * width if index else gray.shape == (height, width)
        fits &= height * width <= _EXACT_INDICES and 0 < rows <= MAX_ROWS and rows % WIDTH == 0
        fits &= 0 <= first < end <= min(count, first + matches.size)
    if not fits:
        raise ValueError("the levels do not fit the buffers")


@kernel(
    types.Tuple((REAL, REAL, REAL, REAL, REAL, types.complex128, types.complex128))(
        *_PYRAMID,
        *_PYRAMID,
        PATCHES,
        VIEWS,
        types.complex64[:, ::1],
        types.int64[:, ::1],
        MATRIX,
        VECTOR,
        types.boolean,
        types.int64,
        REAL,
    )
)
def align(
    gray_before: U8,
    flat_before: F32,
    gray: U8,
    flat: F32,
    all_patches: Array,
    views: Array,
    table: C64,
    levels: I64,
    warp: F32,
    matches: F32,
    is_cut: bool,
    rough: int,
    tilt_px: float,
) -> Fitted:
    """Improve `warp` on each row of `levels` in turn, the first `rough` of them roughly; -1 only compares.

    `matches` gets the last level's correlations. Levels with short patches are for guesses, and get more slack.
    """
    _check(gray_before, flat_before, levels, all_patches.size, matches)
    _check(gray, flat, levels, all_patches.size, matches)
    if warp.shape != (3, 3):
        raise ValueError("a warp is three by three")
    view = views[0]
    least, error_px = 1.0, math.inf
    agreed = aperture = first_contrast = last_contrast = 0.0
    for depth in range(levels.shape[0]):
        index, start, height, width, rows, first, end = levels[depth]
        patches, focal_px = all_patches[first:end], view.lens[0] / (1 << index)
        if not is_cut:
            cut((gray_before, flat_before, index, start, height, width), patches, rows)
        slack_px, settled_px, rounds = _GUESS if rows == WIDTH else _FIT
        for _ in range(rounds):
            compare(
                (gray, flat, index, start, height, width), patches, rows, warp, view.lens, table, view.pixels
            )
            usual = appraise(patches, rows)
            store(view.work, STEP * WIDTH, spread(0))
            if rough < 0:
                break
            moved_px = improve(patches, usual, warp, focal_px, slack_px, tilt_px, depth < rough, view.work)
            agreed, aperture = support(patches, matches)
            error_px = math.sqrt(variance(view.work, 0) + variance(view.work, 1)) * (1 << index)
            if moved_px < settled_px or agreed < _HOPELESS:
                break
            slack_px = min(moved_px, slack_px)
        least, last_contrast = min(least, agreed), contrast(patches, rows)
        first_contrast = first_contrast if depth else last_contrast
    x, y, right_x, right_y, below_x, below_y = placement(view.centre_rays, warp, view.lens, table)
    steps = complex(right_x + below_y, right_y - below_x)
    return least, aperture, error_px, first_contrast, last_contrast, complex(x, y), steps
