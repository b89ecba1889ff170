"""Hiding part of an object behind something else."""

import cv2
import numpy as np

from lobula_kernels.arrays import F32, U8


def occluded(gray: U8, squares: F32, share: float, rng: np.random.Generator) -> U8:
    """A copy in which `share` of each square's width, on a random side, shows some other place."""
    out = gray.copy()
    for x, y, size in squares[:, :3].tolist():
        side = np.exp(2j * np.pi * rng.random())
        near = 0.5 - share
        corners = complex(x, y) + size * side * np.array([near - 0.6j, near + 0.6j, 0.7 + 0.6j, 0.7 - 0.6j])
        mask = np.zeros_like(gray)
        cv2.fillConvexPoly(mask, np.rint([corners.real, corners.imag]).T.astype(np.int32), (1,))
        rows, columns = np.nonzero(mask)
        down, across = rng.integers(gray.shape)
        out[rows, columns] = gray[(rows + down) % gray.shape[0], (columns + across) % gray.shape[1]]
    return out
