import os
import threading
import time

import numpy as np
import pytest

from lobula.sources.base import CameraError
from tests.sources.opened import opened

FRAME_BYTES = 160 * 120


def frame(level):
    return bytes([level]) * FRAME_BYTES


def levels_read(tmp_path, writes):
    """Each write is followed by its pause in seconds."""
    os.mkfifo(pipe := tmp_path / "pipe")

    def write():
        with pipe.open("wb", buffering=0) as stream:
            for data, pause_s in writes:
                stream.write(data)
                time.sleep(pause_s)

    threading.Thread(target=write, daemon=True).start()
    seen = []
    with pytest.raises(CameraError, match="writer has gone"):
        seen.extend(
            np.unique(shot.image).tolist() for shot in opened(f"raw:{pipe}", size="160x120", live=True).shots()
        )
    return seen


@pytest.mark.parametrize("rest", [frame(2)[5000:], b""], ids=["goes on", "starts afresh"])
def test_a_pause_inside_a_frame_never_shifts_later_ones(tmp_path, rest):
    later = [(frame(level), 0.05) for level in range(3, 12)]

    seen = levels_read(tmp_path, [(frame(1) + frame(2)[:5000], 0.8), (rest, 0.05), *later])

    assert all(len(levels) == 1 for levels in seen)
    assert seen[0] == [1] and seen[-1] == [11] and [2] not in seen


def test_a_writer_that_dies_inside_a_frame_gives_only_whole_ones(tmp_path):
    assert levels_read(tmp_path, [(frame(1), 0.4), (frame(2) + frame(3)[:100], 0)]) == [[1], [2]]
