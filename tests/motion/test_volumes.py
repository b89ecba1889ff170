"""The energy volumes, as users call them."""

import numpy as np
import pytest

from lobula_models.errors import InputError
from lobula_models.frame import still_frame
from lobula_models.motion.volumes import DIRECTIONS, energy_volumes
from tests.motion.scenes import flight


@pytest.mark.parametrize("index", range(8))
def test_a_drifting_grating_excites_its_own_direction(index):
    angle_rad = index * np.pi / 4
    t, y, x = np.ogrid[:7, :32, :32]
    volumes = energy_volumes(100 + 50 * np.sin(x * np.cos(angle_rad) + y * np.sin(angle_rad) - t))
    middle = np.s_[0, 8:-8, 8:-8]
    assert volumes.motion[0, :, 8:-8, 8:-8].sum(axis=(1, 2)).argmax() == index
    np.testing.assert_allclose(np.cos(volumes.direction_rad[middle] - angle_rad), 1, atol=0.01)
    assert volumes.dispersion[middle].min() > 0.5
    right, down = volumes.vectors()
    np.testing.assert_allclose(np.hypot(right, down)[middle], volumes.temporal[middle], rtol=1e-4)


def test_noise_has_no_direction_and_a_still_picture_no_temporal_energy():
    frames = np.random.default_rng(0).uniform(0, 255, (12, 24, 24))
    assert energy_volumes(frames).dispersion.mean() < 0.4
    assert energy_volumes([frames[0]] * 7).temporal.max() < 1e-6


def test_quadrants_show_a_turn():
    frames = [still_frame(picture).levels[2].copy() for picture, _ in flight("yaw_left").frames(range(8))]
    histograms = energy_volumes(frames, normalise=True).quadrant_histograms()
    assert [DIRECTIONS[index] for index in histograms.argmax(axis=1)] == ["down", "left", "up", "right"]


@pytest.mark.parametrize(
    "frames", [np.zeros((6, 9, 9)), np.zeros((7, 9, 9, 3)), [np.zeros((9, 9))] * 6 + [np.zeros((8, 9))]]
)
def test_other_stacks_are_refused(frames):
    with pytest.raises(InputError):
        energy_volumes(frames)
