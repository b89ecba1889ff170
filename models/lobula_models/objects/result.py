"""What the object detector reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Part:
    x: float
    y: float
    radius: float
    score: float
    label: str


@dataclass(frozen=True)
class ObjectDetection:
    x: float
    y: float
    radius: float
    """Half the side of its square, in pixels."""
    score: float
    label: str
    parts: tuple[Part, ...] = ()
    direction: tuple[float, float, float] | None = None


@dataclass(frozen=True)
class ObjectsResult:
    detections: tuple[ObjectDetection, ...]
    """Best first."""
