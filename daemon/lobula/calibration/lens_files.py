"""Lenses from other programs' calibration files: OpenCV's YAML, XML and JSON, and ROS's camera_info."""

import itertools
import re
from pathlib import Path

import cv2

from lobula_models.camera import Lens
from lobula_models.errors import InputError

SUFFIXES = frozenset({".json", ".xml", ".yaml", ".yml"})
# OpenCV's sample also stores every corner that it found.
MAX_BYTES = 8 * 2**20

_MATRIX = ("camera_matrix", "cameraMatrix", "Camera_Matrix", "K", "k", "mtx")
_DISTORTION = (
    *("distortion_coefficients", "Distortion_Coefficients", "dist_coeffs", "dist_coeff", "distCoeffs"),
    *("D", "d", "dist"),
)
_SIZES = (("image_width", "image_height"), ("image_Width", "image_Height"), ("width", "height"))
_SIZE_PAIRS = ("cameraResolution", "image_size", "imageSize", "resolution")
_FISHEYE_MODELS = {
    "": False,
    "plumb_bob": False,
    "rational_polynomial": False,
    "equidistant": True,
    "fisheye": True,
}
_MAX_ITEMS = 16
# OpenCV 4 parses by recursion without a limit, and crashes.
_MAX_DEPTH = 64


def read_lens(path: Path) -> Lens:
    storage = _open(path)
    matrix, size = _first(storage, _MATRIX), _size(storage)
    if len(matrix) != 9:
        raise InputError(f"{path} has no 3x3 camera_matrix; give one camera's file from OpenCV or ROS")
    if any(matrix[index] for index in (3, 6, 7)) or matrix[8] != 1:
        raise InputError(
            f"the camera_matrix of {path} is not in OpenCV's order; write it as fx, 0, cx, 0, fy, cy, 0, 0, 1"
        )
    if len(size) != 2 or not 1 <= min(size) <= max(size) < 2**16:
        raise InputError(
            f"{path} does not say what size it is for; add image_width and image_height, as numbers"
        )
    if all(storage.getNode(name).empty() for name in _DISTORTION):
        raise InputError(f"{path} has no distortion_coefficients; add them, as zeros if there is no distortion")
    model = storage.getNode("distortion_model").string()
    if model not in _FISHEYE_MODELS:
        raise InputError(
            f"{path} has the distortion model {model}; use plumb_bob, rational_polynomial or equidistant"
        )
    fisheye = _FISHEYE_MODELS[model] or any(_first(storage, ("fisheye_model",)))
    distortion = _first(storage, _DISTORTION)
    if len(distortion) == 4 and not model and storage.getNode("fisheye_model").empty():
        raise InputError(
            f"{path} has four distortion coefficients, which fit two kinds of lens; "
            "add fisheye_model, 1 for OpenCV's fisheye or else 0"
        )
    width, height = size
    return Lens(
        (round(width), round(height)), matrix[0], matrix[4], matrix[2], matrix[5], (*distortion,), fisheye
    )


def _open(path: Path) -> cv2.FileStorage:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB; check the path")
    depths = itertools.accumulate(1 if mark in "[{" else -1 for mark in re.findall(r"[][{}]", text))
    if max(depths, default=0) > _MAX_DEPTH:
        raise InputError(f"cannot parse {path}, which nests over {_MAX_DEPTH} deep; give a calibration file")
    text += "\n"
    source, where = text.lstrip(), ""
    if not source.startswith(("<", "{")):
        source = _opencv_yaml(source)
    try:
        storage = cv2.FileStorage(source, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        if storage.root().isMap():
            return storage
    except (cv2.error, SystemError, ValueError) as error:
        if told := re.search(r"\((\d+)\): ([^'\n]+)", str(error.__cause__ or error)):
            line = int(told[1]) + text.count("\n") - source.count("\n")
            where = f" at line {line} ({told[2].rstrip('!')})"
    raise InputError(
        f"cannot parse {path}{where}; give a YAML, XML or JSON calibration file from OpenCV or ROS"
    )


def _opencv_yaml(text: str) -> str:
    """OpenCV reads YAML only under its own heading, and lists only if they are indented under their key."""
    body = re.sub(r"^(%YAML.*|--- *)$", "", text, flags=re.M)
    return "%YAML:1.0\n---\n" + re.sub(r"^( *- )", r" \1", body, flags=re.M)


def _size(storage: cv2.FileStorage) -> list[float]:
    for width, height in _SIZES:
        if size := _first(storage, (width,)) + _first(storage, (height,)):
            return size
    return _first(storage, _SIZE_PAIRS)


def _first(storage: cv2.FileStorage, names: tuple[str, ...]) -> list[float]:
    return next((found for name in names if (found := _numbers(storage.getNode(name)))), [])


def _numbers(node: cv2.FileNode) -> list[float]:
    """Of a number, nested lists or a matrix. Anything else counts as NaN, which the lens's checks refuse."""
    if node.isMap():
        return _numbers(node.getNode("data"))
    if node.isSeq():
        return [number for index in range(min(node.size(), _MAX_ITEMS)) for number in _numbers(node.at(index))]
    return [] if node.empty() else [node.real() if node.isReal() or node.isInt() else float("nan")]
