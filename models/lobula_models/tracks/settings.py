"""Settings of the tracks stage."""

from dataclasses import dataclass
from typing import Literal

from lobula_models.errors import InputError
from lobula_models.setting import Settings, setting
from lobula_models.tracks.commands import check_box


@dataclass(frozen=True)
class TrackSettings(Settings):
    start: tuple[tuple[float, float, float, float], ...] = setting(
        (), "boxes to follow from the first frame, each as [x, y, w, h] with x and y its top-left corner"
    )
    movers: bool = setting(False, "start a track on whatever moves over the ground")
    from_detections: bool = setting(True, "start a track on each new find of the objects stage, if it runs")
    max_tracks: int = setting(16, "the most tracks at once; each costs the same time", 1, 64)
    coast_s: float = setting(1.5, "seconds for which a hidden target is `coasting` before it is `lost`", 0, 60)
    method: Literal["both", "filter", "histograms"] = setting(
        "both", "the correlation filter follows and the concentric histograms find again, or one of them alone"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.start) > self.max_tracks:
            raise InputError(f"start has {len(self.start)} boxes; give fewer, or raise tracks.max_tracks")
        for box in self.start:
            try:
                check_box(box)
            except InputError as error:
                raise InputError(f"start: {error}") from None


THESIS: dict[str, object] = {"method": "histograms"}
