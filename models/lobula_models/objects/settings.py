"""Settings of the `[objects]` section."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lobula_models.errors import InputError
from lobula_models.setting import Settings, setting

LARGEST_PX = 8192


@dataclass(frozen=True)
class ObjectSettings(Settings):
    models: tuple[Path, ...] = setting((), "Files made by `lobula train object`, one for each class.")
    threshold: float | None = setting(
        None, "Lowest score reported; lower finds more and errs more. Unset, each model's own.", 0, 1
    )
    smallest_px: float | None = setting(
        None,
        "Smallest object sought; time goes with its inverse square. Unset, from the labels.",
        8,
        LARGEST_PX,
    )
    largest_px: float | None = setting(None, "Largest object sought. Unset, from the labels.", 8, LARGEST_PX)
    threads: int = setting(1, "Threads for one still picture. The stage in flight always uses one.", 1, 64)
    regions: Literal["rings", "squares", "halves", "search"] = setting(
        "rings",
        "Training: what the scan sees of a window. The thesis has concentric squares, and halves for round "
        "things; search takes the better of those two. Rings are faster and find more.",
    )
    verify: bool = setting(True, "Training: look again at each candidate, turned to the object's own axes.")
    rounds: int = setting(2, "Training: rounds of hard negatives; more take longer and err less.", 1, 10)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.smallest_px or 0) > (self.largest_px or LARGEST_PX):
            raise InputError("smallest_px is above largest_px; swap them")


THESIS: dict[str, object] = {"regions": "search", "verify": False}
