import cv2
import numpy as np
import pytest

from tests.sources.opened import opened


@pytest.mark.parametrize("shape", [(720, 1280, 3), (719, 1279), (540, 960), (90, 160)])
def test_size_keeps_every_place_where_one_scaling_would_put_it(tmp_path, shape):
    noise = np.random.default_rng(0).integers(0, 256, (18, 32, *shape[2:]), np.uint8)
    picture = cv2.resize(noise, shape[1::-1], interpolation=cv2.INTER_CUBIC)
    cv2.imwrite(str(tmp_path / "0.png"), picture)

    (shot,) = opened(str(tmp_path), size="240x135").shots()

    wanted = cv2.resize(picture, (240, 135), interpolation=cv2.INTER_AREA)
    assert shot.image.shape == wanted.shape and cv2.absdiff(shot.image, wanted).mean() < 1
