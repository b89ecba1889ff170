"""Which detection of the frame before a new one continues, for searches that keep no tracks of their own."""

import math
from collections.abc import Sequence

from lobula_models.symmetry.result import Detection

_MAX_SIZE_RATIO = 2.1


def predecessor(new: Detection, earlier: Sequence[Detection]) -> int | None:
    """The index of the nearest that overlaps it and is about its size."""
    offers = []
    for index, old in enumerate(earlier):
        distance, (small, large) = math.hypot(new.x - old.x, new.y - old.y), sorted((new.radius, old.radius))
        if distance < large < _MAX_SIZE_RATIO * small:
            offers.append((distance, index))
    return min(offers)[1] if offers else None
