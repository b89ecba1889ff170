"""The `objects` stage."""

from dataclasses import replace

from lobula_models.camera import Camera
from lobula_models.frame import Frame, Size
from lobula_models.objects.detector import ObjectDetector
from lobula_models.objects.result import ObjectsResult
from lobula_models.objects.settings import ObjectSettings

MAX_DETECTIONS = 100
"""In one message. Building each one holds the GIL, which the main stages need."""


class ObjectStage:
    """Each frame is searched by itself, so skipping frames loses nothing but their own answers."""

    def __init__(self, size: Size, settings: ObjectSettings, camera: Camera) -> None:
        self._detector = ObjectDetector(replace(settings, threads=1))
        self._camera = camera

    def step(self, frame: Frame) -> ObjectsResult:
        return ObjectsResult(tuple(self._detector.detect(frame, self._camera, MAX_DETECTIONS)))
