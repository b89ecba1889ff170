"""Reading and writing picture files."""

import re
from pathlib import Path

import cv2
import numpy as np

from lobula_kernels.arrays import U8
from lobula_models.errors import InputError

PICTURE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
MAX_PICTURE_PIXELS = 64_000_000


def natural_key(path: Path) -> tuple[list[str | int], str]:
    """Sorts `frame2` before `frame10`, whatever the letter case."""
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name


def list_pictures(folder: Path) -> list[Path]:
    """The pictures directly in a folder, in natural order. Hidden files, such as macOS leaves, are not."""
    try:
        found = [path for path in folder.iterdir() if path.suffix.lower() in PICTURE_SUFFIXES]
    except OSError as error:
        raise InputError(f"cannot read the folder {folder}: {error.strerror}; check the path") from None
    return sorted((path for path in found if not path.name.startswith(".")), key=natural_key)


def read_picture(path: Path) -> U8:
    """An 8-bit picture, grey or BGR as the file has it, turned as its EXIF data says."""
    try:
        data = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    try:
        picture = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR) if data.size else None
    except cv2.error:
        picture = None
    if picture is None:
        raise InputError(f"cannot decode {path}; give a whole JPEG, PNG, TIFF, BMP or WebP picture")
    if picture.shape[0] * picture.shape[1] > MAX_PICTURE_PIXELS:
        raise InputError(f"{path} is over the limit of {MAX_PICTURE_PIXELS // 10**6} megapixels; scale it down")
    return np.asarray(picture, np.uint8)


def write_picture(path: Path, picture: U8) -> None:
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())
