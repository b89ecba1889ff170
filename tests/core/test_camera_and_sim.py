import math

import cv2
import numpy as np
import pytest

from lobula_models.camera import Camera, Lens
from lobula_models.sim.pose import Pose, View, image_motion
from lobula_models.sim.render import Optics, Renderer
from lobula_models.sim.tour import Tour
from lobula_models.sim.world import Sheet, Texture, World, procedural_ground

SIZE = (320, 240)
IDEAL = Lens.from_fov(SIZE, 70)
WIDE = Lens(SIZE, 200, 201, 158, 122, (-0.28, 0.07, 0.001, -0.002))
FISHEYE = Lens(SIZE, 150, 150, 160, 120, (0.02, -0.01, 0.002, 0.0), fisheye=True)


@pytest.mark.parametrize("lens", [IDEAL, WIDE, FISHEYE])
def test_rays_agree_with_opencv_and_come_back(lens):
    pixels = np.random.default_rng(0).uniform((0, 0), SIZE, (50, 2))
    rays = lens.rays(pixels)
    project = cv2.fisheye.projectPoints if lens.fisheye else cv2.projectPoints
    theirs = project(
        rays[:, None], np.zeros(3), np.zeros(3), lens.matrix, np.array(lens.distortion or [0.0] * 4)
    )[0]

    np.testing.assert_allclose(theirs.reshape(-1, 2), pixels, atol=0.01)
    np.testing.assert_allclose(lens.pixels(rays), pixels, atol=0.01)


@pytest.mark.parametrize(("mount_deg", "forward", "right"), [(0, 1, 0), (90, 0, 1), (180, -1, 0), (270, 0, -1)])
def test_the_top_of_the_picture_points_where_the_mounting_says(mount_deg, forward, right):
    [(x, y, _)] = Camera(IDEAL, mount_deg).directions([(IDEAL.cx, 0)])
    assert np.array([x, y]) / math.hypot(x, y) == pytest.approx((forward, right), abs=1e-9)


def test_no_direction_without_both_lens_and_mounting():
    assert Camera(IDEAL).directions([(1, 2)]) == Camera(None, 0).directions([(1, 2)]) == [None]


def test_truth_has_the_documented_signs():
    def motion(**change):
        return image_motion(View(Camera(IDEAL, 0), Pose()), View(Camera(IDEAL, 0), Pose(**change)))

    assert motion(north_m=0.1).flow_px == pytest.approx((0, 0.1 / 5 * IDEAL.fy))
    assert motion(east_m=0.1).flow_px == pytest.approx((-0.1 / 5 * IDEAL.fx, 0))
    assert motion(yaw_rad=0.1).rotation_rad == pytest.approx(-0.1)
    assert motion(height_m=5.5).scale == pytest.approx(5 / 5.5)


@pytest.mark.parametrize("camera", [Camera(IDEAL, 0), Camera(WIDE, 90), Camera(FISHEYE, 200, mirrored=True)])
def test_a_thing_is_drawn_where_the_truth_puts_it(camera):
    spot = Sheet(Texture.opaque(np.full((64, 64), 255, np.uint8)), 0.2, 0.5, -0.4, velocity_m_s=(0.1, 0.2))
    world = World(Sheet(Texture(np.zeros((64, 64), np.uint8)), 10), [spot])
    pose = Pose(0.2, 0.1, 4, yaw_rad=0.7, pitch_rad=0.1, roll_rad=-0.15)

    moments = cv2.moments(Renderer(world, camera, Optics(noise=0)).render(lambda _: pose, 2.0))

    drawn = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    assert drawn == pytest.approx(View(camera, pose).pixels(spot.centre_m(2.0))[0], abs=0.15)


def test_the_same_seed_gives_the_same_pictures():
    def picture(seed):
        world = World(Sheet(Texture(procedural_ground(seed, 256)), 10))
        return Renderer(world, Camera(IDEAL), Optics(exposure_s=0.01), seed).render(lambda t: Pose(9 * t), 0.5)

    assert np.array_equal(picture(1), picture(1))
    assert not np.array_equal(picture(1), picture(2))


def test_the_tour_ends_where_it_began():
    tour = Tour()
    assert list(vars(tour.pose(tour.duration_s)).values()) == pytest.approx(
        list(vars(tour.pose(0)).values()), abs=1e-9
    )
