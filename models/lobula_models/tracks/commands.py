"""What the tracker can be told. A command holds all it needs, its id too, so that it can be replayed."""

import math
from dataclasses import dataclass

from lobula_models.errors import InputError

Box = tuple[float, float, float, float]
"""The top-left corner, width and height in pixels. Its centre is (x + w / 2, y + h / 2)."""

SMALLEST_SIDE_PX = 2
FIRST_REQUESTED_ID = 1_000_000
"""The stage numbers its own tracks below this, and whoever sends commands numbers theirs from it."""


@dataclass(frozen=True)
class StartTrack:
    id: int
    box: Box


@dataclass(frozen=True)
class StopTrack:
    id: int | None = None
    """None stops them all."""


Command = StartTrack | StopTrack


def check_box(box: Box, size: tuple[int, int] | None = None) -> None:
    """Refuse a box that cannot be followed, in pictures of this size if it is known."""
    text = ",".join(f"{value:g}" for value in box)
    if len(box) != 4 or not all(map(math.isfinite, box)):
        raise InputError(f"the box {text} is not four finite numbers; give X,Y,W,H in pixels")
    x, y, w, h = box
    if min(w, h) < SMALLEST_SIDE_PX:
        raise InputError(f"the box {text} is under {SMALLEST_SIDE_PX} px wide or high; give X,Y,W,H in pixels")
    if size and not (0 <= x + w / 2 <= size[0] and 0 <= y + h / 2 <= size[1] and w <= size[0] and h <= size[1]):
        raise InputError(
            f"the box {text} does not fit the {size[0]}x{size[1]} picture; "
            "give its top-left corner, width and height as X,Y,W,H"
        )


def parse_box(text: str) -> Box:
    """From `X,Y,W,H`."""
    try:
        x, y, w, h = map(float, text.replace(",", " ").split())
    except ValueError:
        raise InputError(f"{text!r} is not a box; give X,Y,W,H in pixels, such as 310,200,24,16") from None
    check_box((x, y, w, h))
    return x, y, w, h
