import math

import cv2
import numpy as np
import pytest

from lobula_kernels import pad_align, pad_guess, pad_judge, pad_window
from lobula_models.camera import Lens
from lobula_models.pad.model import FIRST_RING, lobula_pad
from lobula_models.pad.plane import Plane


def bilinear(image, xs, ys):
    xs, ys = np.clip(xs, 0, image.shape[1] - 1), np.clip(ys, 0, image.shape[0] - 1)
    left, top = np.minimum(xs.astype(int), image.shape[1] - 2), np.minimum(ys.astype(int), image.shape[0] - 2)
    rows = [image[row, left] * (1 + left - xs) + image[row, left + 1] * (xs - left) for row in (top, top + 1)]
    return rows[0] * (1 + top - ys) + rows[1] * (ys - top)


def drawn(pad_from_local, side=32, spacing=2.2 / 32):
    """The pad from 0 to 1 on a patch, and its samples' local places and places on the pad."""
    ys, xs = np.indices((side, side)) - (side - 1) / 2
    us, vs, depth = np.tensordot(pad_from_local, [xs, ys, np.ones_like(xs)], 1)
    texture, us, vs = lobula_pad().texture(spacing), us / depth, vs / depth
    half = len(texture) / 2
    return np.array(
        [bilinear(texture, (us + 1) * half - 0.5, (vs + 1) * half - 0.5), xs, ys, us, vs], np.float32
    )


def similarity(radius, turn_rad, x=0.0, y=0.0):
    cos, sin = radius * math.cos(turn_rad), radius * math.sin(turn_rad)
    return np.linalg.inv([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("seed", range(8))
def test_cut_is_bilinear_sampling(dtype, seed):
    rng = np.random.default_rng(seed)
    level = rng.integers(0, 256, rng.integers(2, 40, 2)).astype(dtype)
    left, top, step = *rng.uniform(-15, 25, 2), rng.uniform(0.2, 3)
    patch, valid = np.zeros((2, 9, 16), np.float32)
    xs, ys = np.meshgrid(left + step * np.arange(16), top + step * np.arange(9))

    pad_window.cut(level, left, top, step, patch, valid)

    np.testing.assert_allclose(patch, bilinear(level, xs, ys), atol=1e-3)
    inside = (xs >= -0.5) & (xs <= level.shape[1] - 0.5) & (ys >= -0.5) & (ys <= level.shape[0] - 0.5)
    np.testing.assert_array_equal(valid, inside)


def test_locate_undoes_the_lens():
    lens = Lens((320, 240), 250, 250, 160, 120, (-0.3, 0.1, 0, 0))
    plane, pad_from_plane = Plane(lens), similarity(20, 0.4, 280, 60)
    rays = np.array([(0, 0, 1), (0.01, 0, 1), (0, 0.01, 1)]) @ np.linalg.inv(pad_from_plane @ lens.matrix).T
    centre, right, down = lens.pixels(rays)

    found = pad_window.locate(pad_from_plane, plane.grid, plane.cell_px, 250.0, 80.0)

    assert found[:2] == pytest.approx(centre, abs=0.02)
    assert found[2:] == pytest.approx(100 * np.r_[right - centre, down - centre], abs=0.15)


@pytest.mark.parametrize(("radius", "turn_rad"), [(11, 0.3), (14, 4.0), (40, 2.0)])
def test_guess_finds_size_turn_and_centre(radius, turn_rad):
    patch = 200 * drawn(similarity(radius, turn_rad, 1.5, -1.0), spacing=1 / radius)[0].ravel()
    scratch = np.zeros(pad_guess.SCRATCH_SHAPE, np.float32)

    correlation, shift, turn, x, y, *_ = pad_guess.guess(
        patch, np.ones_like(patch), lobula_pad().rings, 0.5, (0.7, 0, 0), scratch
    )

    assert correlation > 0.5 and (x, y) == pytest.approx((1.5, -1.0), abs=0.8)
    assert turn == pytest.approx(turn_rad, abs=0.1)
    assert pad_guess.OUTER_RADIUS / FIRST_RING * math.exp(pad_guess.RING_STEP * shift) == pytest.approx(
        radius, rel=0.08
    )


def test_align_recovers_a_homography_and_a_smear():
    truth = similarity(14, 1.0, 0.5, -0.3) @ [[1.1, 0.05, 0], [0, 1, 0], [0.004, -0.003, 1]]
    ideal, xs, ys, *_ = drawn(truth)
    patch = 30 + 150 * cv2.GaussianBlur(ideal, (7, 1), 1.0)
    work = np.zeros((pad_align.WORK_ROWS, 32 * 32), np.float32)
    work[:4] = np.reshape([patch, np.ones_like(patch), xs, ys], (4, -1))
    fitted, blur = similarity(13, 1.08, -0.5, 0.5), np.array([0.5, 0, 0.5])

    matched, looseness = pad_align.align(
        work, 32, lobula_pad().texture(2.2 / 32), (1, 1, 1.1), np.eye(3), fitted, blur, 20, 0.001, 0.002
    )

    np.testing.assert_allclose(drawn(fitted)[3:, 4:-4, 4:-4], drawn(truth)[3:, 4:-4, 4:-4], atol=0.005)
    assert blur == pytest.approx((1, 0, 0), abs=0.15)
    assert matched > 0.99 and looseness < 0.1


def test_judge_counts_the_edges_that_are_there():
    ideal, _, _, us, vs = drawn(similarity(15, 0.0))
    mask, cells = np.ones_like(ideal), np.zeros((64, pad_judge.SUMS), np.float32)
    lengths = np.hypot(*np.gradient(ideal))[1:-1, 1:-1]
    half_hidden = np.where(us > 0, ideal, np.float32(0.5))

    whole = pad_judge.judge(40 + 100 * ideal, ideal, mask, us, vs, cells)
    half = pad_judge.judge(100 * half_hidden, ideal, mask, us, vs, cells)
    negative = pad_judge.judge(100 - 100 * ideal, ideal, mask, us, vs, cells)

    assert whole == pytest.approx((lengths.sum(), 1, 1, 1, 0), abs=0.01)
    assert half[1] == pytest.approx(0.47, abs=0.07) and max(negative[1:4]) < 0.01


def test_buffers_of_the_wrong_shape_are_refused():
    small = np.zeros((8, 8), np.float32)
    with pytest.raises(ValueError, match="buffers"):
        pad_window.cut(small, math.nan, 0, 1, small, small)
    with pytest.raises(ValueError, match="buffers"):
        pad_guess.guess(small[0], small[0], small, 0.5, (1, 0, 0), small)
    with pytest.raises(ValueError, match="blocks"):
        pad_align.align(small, 8, small, (1, 1, 1), np.eye(3), np.eye(3), np.zeros(3), 1, 0.1, 0.1)
    with pytest.raises(ValueError, match="cells"):
        pad_judge.judge(small, small, small, small, small, small)
