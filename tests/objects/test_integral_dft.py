"""The Integral DFT against the DFT taken directly."""

import numpy as np
import pytest

from lobula_models.errors import InputError
from lobula_models.objects.integral import IntegralDFT


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)


def gradients(picture, box, smooth=False):
    left, top, right, bottom = box
    around = np.pad(picture, 2, "edge")[top : bottom + 4, left : right + 4].astype(float)
    taps = np.array([-1, -2.6, 0, 2.6, 1]) / 2.6 if smooth else [0, -1, 0, 1, 0]
    across = sum(tap * around[2:-2, at : at + right - left] for at, tap in enumerate(taps))
    down = sum(tap * around[at : at + bottom - top, 2:-2] for at, tap in enumerate(taps))
    return (across + 1j * down).ravel()


def direct(picture, box, orders):
    g = gradients(picture, box)
    return np.exp(-1j * np.arange(orders + 1)[:, None] * np.angle(g)) @ np.abs(g)


def random_boxes(height, width, count, cell_px=1):
    rng = np.random.default_rng(1)
    xs, ys = (np.sort(rng.integers(0, side // cell_px + 1, (count, 2))) * cell_px for side in (width, height))
    return np.column_stack([xs[:, 0], ys[:, 0], xs[:, 1], ys[:, 1]])


@pytest.mark.parametrize(("orders", "cell_px"), [(1, 1), (4, 1), (4, 3), (9, 2)])
def test_any_box_has_the_direct_spectrum(orders, cell_px):
    picture, boxes = noise(101, 77), random_boxes(101, 77, 30, cell_px)

    spectra = IntegralDFT(picture, orders, cell_px=cell_px).spectra(boxes)

    for box, spectrum in zip(boxes, spectra, strict=True):
        wanted = direct(picture, box, orders)
        assert spectrum == pytest.approx(wanted, abs=1e-6 * (wanted[0].real + 1))


@pytest.mark.parametrize("bins", [2, 9, 32])
def test_with_bins_it_is_the_dft_of_the_histogram(bins):
    picture, box = noise(40, 50), (3, 5, 41, 33)
    g = gradients(picture, box, smooth=True)
    low, share = np.divmod(np.angle(g) * bins / (2 * np.pi), 1)
    histogram = np.bincount(low.astype(int) % bins, np.abs(g) * (1 - share), bins)
    histogram += np.bincount((low.astype(int) + 1) % bins, np.abs(g) * share, bins)

    spectrum = IntegralDFT(picture, bins // 2, bins=bins, smooth=True).spectra(box)

    assert spectrum == pytest.approx(np.fft.rfft(histogram), abs=1e-6 * histogram.sum())


def test_a_faint_speck_in_the_far_corner_of_a_4k_frame_is_exact():
    picture, box = noise(2160, 3840), (3832, 2152, 3836, 2156)
    picture[-16:, -16:] = 100
    picture[2153, 3833] = 101

    spectrum = IntegralDFT(picture, cell_px=2, threads=2).spectra(box)

    assert spectrum == pytest.approx(direct(picture, box, 4), abs=1e-4)


def test_threads_change_nothing():
    picture, boxes = noise(200, 90), random_boxes(200, 90, 20)

    assert np.array_equal(IntegralDFT(picture, threads=3).spectra(boxes), IntegralDFT(picture).spectra(boxes))


def test_features_ignore_rotation_and_contrast():
    picture, box = noise(32, 32) // 2, (0, 0, 32, 32)

    changed = IntegralDFT(np.rot90(picture * 2)).features(box)

    assert changed == pytest.approx(IntegralDFT(picture).features(box), abs=1e-6)


@pytest.mark.parametrize(
    "box", [(0, 0, 22, 10), (-2, 0, 4, 4), (6, 0, 2, 4), (0, 0, 3, 4), (0, 0, 4), (0, 0, 4, np.nan)]
)
def test_a_bad_box_is_refused(box):
    with pytest.raises(InputError, match="box"):
        IntegralDFT(noise(20, 20), cell_px=2).spectra(box)
