"""Patterns with known truth, drawn without the generators that the model was trained on."""

import cv2
import numpy as np

from lobula_models.sim.world import procedural_ground

GROUND = procedural_ground(3, 512)


def ground(size=(320, 240)):
    return cv2.resize(GROUND[:384], size, interpolation=cv2.INTER_AREA)


def pinwheel(x, y, radius, order, twist=0.0, turn_rad=0.0, squash=1.0, under=None):
    """Blades on a disc, with an axis at `turn_rad` unless they twist. Order 0 gives rings."""
    under = ground() if under is None else under
    rows, cols = np.indices(under.shape, np.float32)
    place = ((cols - x) + 1j * (rows - y) / squash) / radius
    out, angle = np.abs(place), np.angle(place) - turn_rad
    wave = np.cos(order * angle + twist * out) if order else np.cos(11 * out)
    shade = 128 + 100 * np.tanh(3 * wave) * np.where((out > 0.6) & (order > 0), -1, 1)
    cover = np.clip((1 - out) * radius + 0.5, 0, 1)
    return cv2.GaussianBlur(under + cover * (shade - under), (0, 0), 0.7).astype(np.uint8)
