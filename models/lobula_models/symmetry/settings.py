"""Settings of the symmetry detector: the `[symmetry]` section."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lobula_models.setting import Settings, setting

SMALLEST_PX = 20
_FULL_DETAIL_PIXELS = 800 * 600


@dataclass(frozen=True)
class SymmetrySettings(Settings):
    model: Path | None = setting(None, "a model made by `lobula train symmetry`; unset, the shipped one")
    threshold: float | None = setting(
        None, "lowest score reported; lower finds more, and more that is false; unset, the model's", 0, 1
    )
    mirror: bool = setting(False, "also find things with mirror symmetry alone; too slow for flight")
    smallest_px: int | None = setting(
        None,
        "width of the smallest thing searched for, in pixels; halving it makes the search four times the "
        "work; unset, 20 in stills and in video up to 800x600, and more in larger video",
        SMALLEST_PX,
        2000,
    )
    max_detections: int = setting(
        8, "most things reported at once; in video each costs time every frame", 1, 64
    )
    method: Literal["rings", "thesis"] = setting(
        "rings", "`rings` correlates gradient directions; `thesis` is the published MACH detector"
    )
    filter: Literal["mach", "umace", "mace"] = setting("mach", "the filter that the thesis's method trains")
    abstraction: Literal["grey", "segmented", "edge", "binary"] = setting(
        "grey", "what the thesis's method reduces pictures to when it trains"
    )

    def smallest_in_video_px(self, size: tuple[int, int]) -> int:
        """Unless it is set, the smallest thing that can be searched for with no more work than at 800x600."""
        halvings = math.ceil(math.log2(size[0] * size[1] / _FULL_DETAIL_PIXELS) / 2)
        return self.smallest_px or SMALLEST_PX << max(halvings, 0)


THESIS: dict[str, object] = {"method": "thesis"}
