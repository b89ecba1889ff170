"""Each kernel against a plain NumPy twin."""

import cv2
import numpy as np
import pytest

from bench_arm.peers.composed_energy import ComposedEnergy
from lobula_kernels.motion import energy, field, patches, search
from lobula_models.camera import Lens
from lobula_models.motion.geometry import Projection
from lobula_models.motion.volumes import energy_volumes
from tests.motion.scenes import ground


def noise(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize("shape", [(15, 20), (9, 37), (32, 64), (2, 3)])
def test_energies_match_separately_applied_filters(shape):
    frames = 100 + 30 * noise(8, *shape)
    expected = [ComposedEnergy(*shape)(frames[first : first + 7]) for first in (0, 1)]
    np.testing.assert_allclose(energy_volumes(frames).energies, expected, rtol=1e-2, atol=1e-3)


def test_bands_and_cells_sum_the_normalised_energies():
    frames = 30 * noise(7, 12, 20)
    flat = np.pad(frames.reshape(7, -1), ((0, 0), (0, energy.SPARE)))
    rows = np.array([0, 0, -1, 0, 0, 0, 1, 1, 1, 1, 1, 1])
    bands = np.full((2, energy.CHANNELS, energy.padded(20)), 9, np.float32)
    cells = np.zeros((2, 4, energy.CHANNELS), np.float32)
    energy.accumulate(
        flat, 0, 20, energy.derivative_taps().T.copy(), rows, True, *energy.scratch_for(12, 20), bands
    )
    field.pool(bands, 20, cells)
    each = ComposedEnergy(12, 20)(frames)
    shares = each / each.sum(axis=0) * (rows >= 0)[:, None]
    np.testing.assert_allclose(
        cells[..., :13], shares.reshape(13, 2, 6, 4, 5).sum(axis=(2, 4)).transpose(1, 2, 0), rtol=1e-2
    )


def test_weights_level_the_exposure_and_report_its_flicker():
    taps, brightness = (
        np.pad(energy.derivative_taps().T, ((0, 1), (0, 0))).copy(),
        np.float32([100, 100, 140, 140] * 2),
    )
    weights = np.zeros_like(taps)
    flicker = field.weigh(np.tile(brightness[:, None], 16) - 1, 0, 16, 2, taps, weights)
    assert flicker > 0.02
    np.testing.assert_allclose(brightness @ weights[:, 1:], 0, atol=1e-3)
    np.testing.assert_allclose(np.argmax(weights[:, 0]), (2 - energy.RADIUS) % 8)


def test_votes_are_the_cells_correlations_to_the_fourth_power():
    volume, filters, lengths = noise(8, 48), noise(3, 8, 48), 1 + np.abs(noise(3, 48))
    scores = np.zeros(3, np.float32)
    field.vote(volume, filters, lengths, np.zeros(48, np.float32), scores)
    matches = np.maximum((filters * volume).sum(axis=1), 0) / lengths
    np.testing.assert_allclose(scores, (lengths * matches**4).sum(axis=1) / lengths.sum(axis=1), rtol=1e-4)


def test_levelled_contrast_is_a_softened_sign_of_a_band_pass():
    picture, window, out = 5 * noise(20, 27), np.abs(noise(27, 20).T.copy()), np.zeros((24, 32), np.float32)
    search.level_contrast(picture, window, out)
    taps = np.zeros((5, 5), np.float32)
    taps[2] = -0.25, 0.0625, 0.375, 0.0625, -0.25
    band = cv2.filter2D(picture, -1, taps + taps.T)
    np.testing.assert_allclose(out[2:18, 2:25], (window * band / (np.abs(band) + 0.3))[2:-2, 2:-2], atol=1e-4)


def test_peaks_come_highest_first_and_wrap_round():
    down, across = np.meshgrid(np.fft.fftfreq(32, 1 / 32), np.fft.fftfreq(40, 1 / 40), indexing="ij")
    bumps = [(-7.3, 4.2, 1.0), (5.0, -9.4, 2.0), (18.0, 0.0, 3.0)]
    surface = sum(top * np.exp(-((across - x) ** 2 + (down - y) ** 2) / 6) for x, y, top in bumps)
    peaks = np.zeros((4, 3))
    assert search.find_peaks(surface.astype(np.float32), 12, 12, peaks) == 2
    np.testing.assert_allclose(peaks[:2, :2], [(5.0, -9.4), (-7.3, 4.2)], atol=0.05)


def test_sliding_correlation():
    template, picture, out = noise(10, 12), noise(14, 12), np.zeros((5, 3), np.float32)
    search.slide(template, picture, out)
    expected = [
        [template.ravel()[1:-2] @ picture.ravel()[12 * row + col :][:117] for col in range(3)]
        for row in range(5)
    ]
    np.testing.assert_allclose(out, expected, atol=1e-4)


def unshaded(values):
    down, across = (axis.ravel() for axis in np.indices(values.shape))
    shades = np.column_stack([across**0, across, across**2, down, down**2])
    return values.ravel() - shades @ np.linalg.lstsq(shades, values.ravel(), rcond=None)[0]


@pytest.mark.parametrize(("dtype", "rows"), [(np.uint8, 16), (np.float32, 8)])
@pytest.mark.parametrize("turn_rad", [0.0, 0.3])
def test_patch_correlations_match_resampling(dtype, rows, turn_rad):
    picture, lens = ground()[:120, :160].astype(dtype), Lens.from_fov((160, 120), 60)
    view = Projection(lens)
    laid = view.lay_patches(np.ones((120, 160), np.float32), 0, rows, 20)
    cos, sin = np.cos(turn_rad), np.sin(turn_rad)
    warp = np.float32([[cos, -sin, 1 / lens.fx], [sin, cos, -2 / lens.fy], [0, 0, 1]])
    patches.cut(picture, laid, rows)
    patches.compare(picture, laid, rows, 0, warp, view.lens, view.table, np.zeros(128, np.float32))

    spline = np.float32([1, 6, 1]) / 8
    smooth = cv2.sepFilter2D(picture.astype(np.float32), -1, spline, spline)
    to_pixels = (lens.matrix @ warp @ np.linalg.inv(lens.matrix))[:2]
    source = picture.astype(np.float32) if turn_rad else smooth
    moved = cv2.warpAffine(source, to_pixels, (160, 120), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    assert laid["seen"].sum() > 10
    for patch in laid[laid["seen"]]:
        place = np.s_[patch["top"] : patch["top"] + rows, patch["left"] : patch["left"] + 8]
        np.testing.assert_allclose(patch["value"][: 8 * rows], unshaded(smooth[place]), atol=1e-3)
        assert patch["match"] == pytest.approx(
            np.corrcoef(unshaded(smooth[place]), unshaded(moved[place]))[0, 1], abs=0.03
        )


def test_kernels_refuse_buffers_that_do_not_fit():
    laid = np.zeros(1, patches.PATCH)
    with pytest.raises(ValueError, match="outside"):
        patches.cut(noise(30, 30), laid, 8)
    with pytest.raises(ValueError, match="fit"):
        search.level_contrast(noise(30, 30), noise(30, 30), noise(20, 30))
    with pytest.raises(ValueError, match="fit"):
        energy.accumulate(
            noise(7, 64), 0, 8, noise(7, 4), np.arange(8), True, *energy.scratch_for(8, 8), noise(8, 14, 16)
        )
