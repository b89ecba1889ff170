"""Where the vehicle is, and what that does to the picture. The world frame is north, east, down."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lobula_kernels.arrays import F64
from lobula_models.camera import Camera, Lens


def world_from_body(roll_rad: float, pitch_rad: float, yaw_rad: float) -> F64:
    """The rotation for aerospace Euler angles: yaw, then pitch, then roll."""
    cr, cp, cy = math.cos(roll_rad), math.cos(pitch_rad), math.cos(yaw_rad)
    sr, sp, sy = math.sin(roll_rad), math.sin(pitch_rad), math.sin(yaw_rad)
    return np.array(
        [
            [cp * cy, sr * sp * cy - cr * sy, cr * sp * cy + sr * sy],
            [cp * sy, sr * sp * sy + cr * cy, cr * sp * sy - sr * cy],
            [-sp, sr * cp, cr * cp],
        ]
    )


@dataclass(frozen=True)
class Pose:
    north_m: float = 0.0
    east_m: float = 0.0
    height_m: float = 5.0
    yaw_rad: float = 0.0
    pitch_rad: float = 0.0
    roll_rad: float = 0.0

    @property
    def world_from_body(self) -> F64:
        return world_from_body(self.roll_rad, self.pitch_rad, self.yaw_rad)


Path = Callable[[float], Pose]
"""The pose at each time in seconds."""


@dataclass(frozen=True)
class View:
    """A camera at one pose over flat ground."""

    camera: Camera
    pose: Pose

    @property
    def lens(self) -> Lens:
        if self.camera.lens is None:
            raise ValueError("a simulated camera needs a lens")
        return self.camera.lens

    @property
    def ray_from_ground(self) -> F64:
        """The homography from (north, east, 1) to a ray in the camera frame."""
        pose = self.pose
        offset = np.array([[1, 0, -pose.north_m], [0, 1, -pose.east_m], [0, 0, pose.height_m]])
        return np.asarray((pose.world_from_body @ self.camera.body_from_camera).T @ offset)

    def pixels(self, ground_m: ArrayLike) -> F64:
        """Where points on the ground, as rows of (north, east), appear."""
        points = np.asarray(ground_m, np.float64).reshape(-1, 2)
        return self.lens.pixels(np.column_stack([points, np.ones(len(points))]) @ self.ray_from_ground.T)

    def ground(self, points_px: ArrayLike) -> F64:
        """The (north, east) that pixels show."""
        points = self.lens.rays(points_px) @ np.linalg.inv(self.ray_from_ground).T
        return np.asarray(points[:, :2] / points[:, 2:])


@dataclass(frozen=True)
class ImageMotion:
    """The truth in the terms of the `motion` message."""

    flow_px: tuple[float, float]
    rotation_rad: float
    scale: float


def image_motion(before: View, after: View) -> ImageMotion:
    """The shift, turn and scale at the picture's centre between two views."""
    width, height = before.lens.size
    centre = complex(width - 1, height - 1) / 2
    offsets = np.array([0, 1, 1j, -1, -1j])
    start = centre + offsets
    moved = after.pixels(before.ground(np.column_stack([start.real, start.imag]))) @ np.array([1, 1j])
    shift, factor = moved[0] - centre, np.vdot(offsets, moved) / 4
    return ImageMotion((float(shift.real), float(shift.imag)), float(np.angle(factor)), float(abs(factor)))
