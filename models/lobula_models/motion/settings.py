"""Settings of the ego-motion stage."""

from dataclasses import dataclass
from pathlib import Path

from lobula_models.setting import Settings, setting


@dataclass(frozen=True)
class MotionSettings(Settings):
    model: Path | None = setting(None, "class filters from `lobula train motion`; unset for the shipped ones")
    mask: Path | None = setting(
        None, "a picture of the view, black where the vehicle's own parts show; those pixels are ignored"
    )
    still_widths_s: float = setting(0.01, "image widths a second under which the label is `still`", 0, 1)
    fast_widths_s: float = setting(1.5, "image widths a second from which the speed is `fast`", 0, 100)
    normalise: bool = setting(
        True, "divide energies by local contrast, so that a bright mover cannot outvote bland ground"
    )
    min_dispersion: float = setting(
        0.0, "energy vectors whose eight motion energies agree less than this are dropped", 0, 1
    )
    both_components: bool = setting(
        False, "a class must pass a threshold in its x and its y filter, in place of the vote by cells"
    )


DEFAULTS = MotionSettings()
THESIS: dict[str, object] = {
    "normalise": False,
    "min_dispersion": 0.5,
    "both_components": True,
}
