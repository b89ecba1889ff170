"""Cars, vans and pick-ups as seen from above."""

import cv2
import numpy as np

from lobula_kernels.arrays import U8

LENGTH_PX = 128
"""The height of every picture. The vehicle fills it from bumper to bumper."""

_Shade = tuple[float, ...]
_BODY_STYLES = (
    # Where the windscreen starts, the roof starts and ends, and the rear window ends, as shares of the length.
    (0.25, 0.40, 0.71, 0.83),  # Saloon.
    (0.23, 0.38, 0.85, 0.94),  # Hatchback.
    (0.13, 0.26, 0.95, 0.97),  # Van.
    (0.22, 0.35, 0.55, 0.59),  # Pick-up.
)
_LOAD_BED_FROM = 0.65


def vehicle_picture(seed: int) -> U8:
    """A BGRA picture of one vehicle, nose up, 0.40 to 0.47 as wide as it is long."""
    rng = np.random.default_rng(seed)
    width_px = round(LENGTH_PX * rng.uniform(0.40, 0.47))
    picture = np.zeros((LENGTH_PX, width_px, 4), np.uint8)

    def panel(front: float, back: float, front_width: float, back_width: float, shade: _Shade) -> None:
        half = [(front_width / 2, front), (back_width / 2, back)]
        corners = np.array([*half, *((-across, along) for across, along in half[::-1])]) + np.array((0.5, 0))
        points = np.rint(corners * (width_px - 1, LENGTH_PX - 1)).astype(np.int32)
        cv2.fillConvexPoly(picture, points, (*shade, 255))

    # Light or dark paint, so that a grey camera can tell it from the ground.
    brightness = rng.uniform(185, 240) if rng.random() < 0.65 else rng.uniform(45, 75)
    paint = np.clip(brightness + rng.normal(0, 18, 3), 0, 255)
    glass = (rng.uniform(12, 30) if brightness > 128 else rng.uniform(120, 170),) * 3
    style = np.array(_BODY_STYLES[rng.integers(len(_BODY_STYLES))]) + rng.uniform(-0.015, 0.015)
    screen, roof, roof_end, rear = style.tolist()

    panel(0.0, 0.06, 0.66, 1.0, tuple(0.85 * paint))
    panel(0.96, 1.0, 1.0, 0.76, tuple(0.85 * paint))
    panel(0.06, 0.96, 1.0, 1.0, tuple(0.85 * paint))
    panel(0.03, 0.98, 0.70, 0.80, tuple(paint))
    panel(screen, rear, 0.86, 0.82, glass)
    panel(roof, roof_end, 0.68, 0.68, tuple(np.minimum(1.05 * paint, 255)))
    if rear < _LOAD_BED_FROM:
        panel(_LOAD_BED_FROM, 0.95, 0.76, 0.76, tuple(0.55 * paint))
    return picture
