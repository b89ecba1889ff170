import numpy as np
import pytest

from lobula_models.errors import InputError
from lobula_models.store import MAX_MODEL_BYTES, load_model, save_model


def test_a_model_comes_back_and_saves_to_the_same_bytes(tmp_path):
    for name in "ab":
        save_model(tmp_path / name, "motion", 1, {"weights": np.eye(3)})

    assert load_model(tmp_path / "a").expect("motion", 1).array("weights", np.float32, 3, None).trace() == 3
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("kind", "version", "weights", "cause"),
    [
        ("pad", 1, np.eye(3), "kind 'pad'"),
        ("motion", 2, np.eye(3), "upgrade"),
        ("motion", 1, np.eye(4), "damaged"),
        ("motion", 1, np.full((3, 3), np.nan), "damaged"),
        ("motion", 1, np.zeros(MAX_MODEL_BYTES + 1, np.uint8), "limit of 64 MiB"),
    ],
)
def test_an_unfit_model_is_refused(tmp_path, kind, version, weights, cause):
    save_model(tmp_path / "m", kind, version, {"weights": weights})
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path / "m").expect("motion", 1).array("weights", np.float32, 3, 3)


def test_a_pickle_or_a_cut_file_is_not_a_model(tmp_path):
    np.savez(tmp_path / "p.npz", kind="motion", version=1, weights=np.array([{}], object))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "p.npz").read_bytes()[:200])
    for name in ("p.npz", "cut.npz"):
        with pytest.raises(InputError, match="not a Lobula model"):
            load_model(tmp_path / name)
