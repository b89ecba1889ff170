"""Against a stand-in for Picamera2, so these show the plumbing and not that a real camera works."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from lobula.sources.base import CameraError
from lobula_models.errors import InputError
from tests.sources.opened import opened


@pytest.fixture(autouse=True)
def asked(monkeypatch, tmp_path):
    folder = str(Path(__file__).with_name("fake_picamera2"))
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", folder)
    monkeypatch.setenv("FAKE_LOG", str(tmp_path / "asked"))
    return tmp_path / "asked"


@pytest.mark.parametrize("color", [False, True])
def test_frames_lose_their_padding_and_are_stamped_mid_exposure(asked, color):
    source = opened("picam:0", size="320x240", fps=50, max_exposure_ms=2, color=color)

    shots = list(itertools.islice(source.shots(), 3))

    start_ns = int(asked.with_suffix(".start").read_text())
    assert source.live and shots[0].image.shape == ((240, 320, 3) if color else (240, 320))
    assert [np.unique(shot.image).tolist() for shot in shots] == [[1], [2], [4]]
    assert [shot.t_ns - start_ns for shot in shots] == [19_000_000, 39_000_000, 79_000_000]
    assert [(shot.time_source, shot.lost) for shot in shots] == [("sensor", 0), ("sensor", 0), ("sensor", 1)]


@pytest.mark.parametrize(
    ("lens", "settings", "focus"),
    [
        ("", {}, (0, 0.0)),
        ("", {"focus": 0.5}, (0, 0.5)),
        ("", {"lock_focus": False}, (2, None)),
        ("fixed", {}, (None, None)),
    ],
)
def test_focus_is_locked_where_the_lens_has_one(asked, monkeypatch, lens, settings, focus):
    monkeypatch.setenv("FAKE_CAMERA", lens)

    next(opened("picam:0", sensor_size="1536x864", **settings).shots())

    configuration = json.loads(asked.read_text())
    assert (configuration["controls"].get("AfMode"), configuration["controls"].get("LensPosition")) == focus
    assert configuration["raw"] == {"size": [1536, 864]}


@pytest.mark.parametrize(
    ("fault", "told"), [("absent", "finds 0 camera"), ("busy", "systemctl stop lobula"), ("loose", "no frames")]
)
def test_faults_are_named_and_tried_again(monkeypatch, fault, told):
    monkeypatch.setenv("FAKE_CAMERA", fault)

    with pytest.raises(CameraError, match=told):
        list(opened("picam:0", stall_s=0.2).shots())


def test_a_missing_library_is_refused(monkeypatch, tmp_path):
    (tmp_path / "picamera2.py").write_text("import no_such_libcamera")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    with pytest.raises(InputError, match="python3-picamera2"):
        next(opened("picam:0").shots())
