"""All the tracks of one camera."""

from collections.abc import Sequence

from lobula_models.camera import Camera
from lobula_models.frame import Frame, Size
from lobula_models.objects.result import ObjectDetection
from lobula_models.tracks.commands import Command, StartTrack, check_box
from lobula_models.tracks.registration import Registration
from lobula_models.tracks.result import Track, TracksResult
from lobula_models.tracks.settings import TrackSettings


class Tracker:
    def __init__(self, size: Size, settings: TrackSettings, camera: Camera) -> None:
        for box in settings.start:
            check_box(box, size)
        self._boxes = dict(enumerate(settings.start))

    def step(
        self,
        frame: Frame,
        registration: Registration | None,
        commands: Sequence[Command] = (),
        detections: Sequence[tuple[int, ObjectDetection]] = (),
    ) -> TracksResult:
        for command in commands:
            if isinstance(command, StartTrack):
                self._boxes[command.id] = command.box
            else:
                self._boxes = {key: box for key, box in self._boxes.items() if command.id not in (key, None)}
        boxes = self._boxes.items()
        return TracksResult(
            tuple(Track(key, x + w / 2, y + h / 2, w, h, "lost", 0.0) for key, (x, y, w, h) in boxes)
        )
