"""A user's own pad, from one picture of it."""

import math
from dataclasses import replace

import cv2
import numpy as np

from lobula_kernels.jit import U8
from lobula_models.errors import InputError
from lobula_models.frame import size_of, to_gray
from lobula_models.pad.model import MAX_ORDER, PICTURE_SIDE_PX, PadModel

MIN_SIDE_PX = 32
_MIN_SHAPE = 0.5
_MIN_CONTRAST = 20
_TURNS = 360
_ALIKE = 0.85


def learn_pad(picture: U8) -> PadModel:
    """`picture` shows the pad from straight above, cropped to its edges, with its top up."""
    width, height = size_of(picture)
    if min(width, height) < max(MIN_SIDE_PX, _MIN_SHAPE * max(width, height)):
        raise InputError(
            f"a picture of {width}x{height} will not do for a pad; give one of {MIN_SIDE_PX} px or more each "
            "way, cropped to the pad and at most twice as long as wide"
        )
    half_size = width / max(width, height), height / max(width, height)
    model = PadModel(_squared(to_gray(picture), half_size), half_size, 1, (), 48)
    order, axes_rad = _symmetry(model)
    return replace(model, order=order, mirror_axes_rad=axes_rad)


def _squared(gray: U8, half_size: tuple[float, float]) -> U8:
    """Stretched to the full range of grey, scaled and centred."""
    black, white = np.percentile(gray, (0.5, 99.5))
    if white - black < _MIN_CONTRAST:
        raise InputError("the picture of the pad is nearly blank; give one with a clear dark and light pattern")
    side, top = (round(PICTURE_SIDE_PX * (1 - half) / 2) for half in half_size)
    method = cv2.INTER_AREA if max(gray.shape) > PICTURE_SIDE_PX else cv2.INTER_CUBIC
    scaled = cv2.resize(gray, (PICTURE_SIDE_PX - 2 * side, PICTURE_SIDE_PX - 2 * top), interpolation=method)
    stretched = np.clip((scaled - black) * 255 / (white - black), 0, 255).astype(np.uint8)
    return np.pad(stretched, ((top, top), (side, side)), mode="edge")


def _symmetry(model: PadModel) -> tuple[int, tuple[float, ...]]:
    return 1, ()
