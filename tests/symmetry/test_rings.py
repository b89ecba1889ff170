import numpy as np
import pytest

from lobula_kernels import rings
from lobula_models.frame import still_frame
from lobula_models.symmetry.canvas import STILL_SHAPE, lay_out_quarters, lay_out_whole, level_shapes
from lobula_models.symmetry.model import SymmetryModel
from lobula_models.symmetry.search import FULL, QUICK, Peaks, RingSearch
from tests.symmetry.scenes import ground, pinwheel

MODEL = SymmetryModel.load()


def gradient(level):
    level, slope = level.astype(float), np.zeros(level.shape, complex)
    slope[1:-1, 1:-1] = level[1:-1, 2:] - level[1:-1, :-2] + 1j * (level[2:, 1:-1] - level[:-2, 1:-1])
    return slope


def slow_fields(frame, level, height, width):
    def pooled(values, side):
        return values[: side * height, : side * width].reshape(height, side, width, side).mean(axis=(1, 3))

    middle, fine = gradient(frame.levels[level - 1]), gradient(frame.levels[level - 2])
    strong, faint = np.abs(middle) ** 2, np.abs(fine) ** 2
    return [
        pooled(middle**2 / (strong + 49), 2),
        pooled(strong / (strong + 1600), 2) + 1j * pooled(faint / (faint + 49), 4),
        pooled(middle / (np.abs(middle) + 25), 2),
        pooled(fine**2 / (faint + 49), 4),
    ]


def window(canvas, piece):
    _, _, _, width, height, left, top = piece
    return canvas[:, top : top + height, left : left + width]


def test_fields_match_their_twin():
    frame = still_frame(pinwheel(90, 70, 40, 5, under=ground((203, 151))))
    canvas = np.ones((4, *STILL_SHAPE), np.complex64)
    (pieces,) = lay_out_whole(frame.size)

    rings.direction_fields(frame.gray, frame.pyramid.flat, frame.pyramid.table, pieces, canvas.view(np.float32))

    for piece in pieces:
        np.testing.assert_allclose(
            window(canvas, piece), slow_fields(frame, piece[0], piece[4], piece[3]), atol=1e-4
        )


@pytest.mark.parametrize(("filters", "network"), [(FULL, MODEL.proposer), (QUICK, MODEL.quick_proposer)])
def test_the_strongest_peak_is_the_best_cell_of_the_network_in_numpy(filters, network):
    frame, peaks = still_frame(pinwheel(141, 102, 28, 6)), Peaks(10)
    search, (pieces,) = RingSearch(filters, network, STILL_SHAPE), lay_out_whole((320, 240))
    responses = search.respond(frame, pieces)
    best = max(
        network(
            filters.inputs_from(np.moveaxis(window(responses, piece), 0, -1)).reshape(-1, filters.inputs)
        ).max()
        + rings.LEVEL_BONUS * (piece[0] - rings.FINEST_LEVEL)
        for piece in pieces
    )

    search.add_peaks(frame, [pieces], peaks)

    assert peaks.rows[0, 3] == pytest.approx(best, abs=1e-3)
    assert peaks.rows[0, :2] == pytest.approx((141, 102), abs=3)
    assert (np.diff(peaks.rows[:, 3]) <= 0).all()


def test_cutting_a_level_into_quarters_does_not_change_its_responses():
    frame = still_frame(ground())
    (whole,) = lay_out_whole(frame.size)
    wanted = window(RingSearch(FULL, MODEL.proposer, STILL_SHAPE).respond(frame, whole), whole[0])
    shape, quarters = lay_out_quarters(level_shapes(frame.size, 2))
    search = RingSearch(FULL, MODEL.proposer, shape)

    for (pieces,) in quarters:
        _, left, top, width, height, _, _ = pieces[0]
        got = window(search.respond(frame, pieces), pieces[0])
        np.testing.assert_allclose(got, wanted[:, top : top + height, left : left + width], atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_layouts_cover_each_cell_once_and_never_overlap_on_a_canvas(seed):
    size = tuple(np.exp(np.random.default_rng(seed).uniform(3, 7.3, 2)).astype(int).tolist())
    levels = level_shapes(size, 2)
    quarter_shape, quarters = lay_out_quarters(levels)
    in_turns = [pieces for quarter in quarters for pieces in quarter]
    for shape, canvases in ((STILL_SHAPE, lay_out_whole(size)), (quarter_shape, in_turns)):
        counts = {level: np.zeros(level_shape, int) for level, level_shape in levels.items()}
        for pieces in canvases:
            used = np.zeros(shape, int)
            for level, left, top, width, height, x, y in pieces:
                counts[level][top : top + height, left : left + width] += 1
                room = used[
                    y - rings.REACH : y + height + rings.REACH, x - rings.REACH : x + width + rings.REACH
                ]
                assert room.shape == (height + 2 * rings.REACH, width + 2 * rings.REACH)
                room += 1
            assert used.max() == 1
        assert all((count == 1).all() for count in counts.values())
