"""Everything that `import lobula` offers."""

from lobula.bridge.vehicle import Vehicle
from lobula.config import load_config
from lobula.health import Health
from lobula.pipeline import ObjectFinder, Pipeline, Results, SymmetryFinder
from lobula.recording.reading import Recording
from lobula.requests import start_track, stop_track
from lobula.settings import Config
from lobula.subscriber import Envelope, Message, Subscriber
from lobula_models.errors import InputError, RunError
from lobula_models.motion.result import MotionResult
from lobula_models.objects.result import ObjectDetection, ObjectsResult
from lobula_models.symmetry.result import Detection, SymmetryResult
from lobula_models.tracks.result import Track, TracksResult

__all__ = [
    "Config",
    "Detection",
    "Envelope",
    "Health",
    "InputError",
    "Message",
    "MotionResult",
    "ObjectDetection",
    "ObjectFinder",
    "ObjectsResult",
    "Pipeline",
    "Recording",
    "Results",
    "RunError",
    "Subscriber",
    "SymmetryFinder",
    "SymmetryResult",
    "Track",
    "TracksResult",
    "Vehicle",
    "load_config",
    "start_track",
    "stop_track",
]
