"""The program that holds the camera: it writes each frame to descriptor 3, after a `HEADER`.

The system's Python runs it, with the Picamera2 and NumPy that apt installed, so it imports nothing of Lobula's.
"""

import importlib
import json
import multiprocessing
import os
import struct
import sys
from typing import Any

HEADER = struct.Struct("<IIIqII")
"""Width, height, bytes in a row, start of readout in ns, exposure in microseconds, frame duration likewise."""

_SHORTEST_EXPOSURE_US = 100
_MOST_GAIN = 16.0
_FOCUS_MANUAL, _FOCUS_CONTINUOUS = 0, 2
_DENOISE_MINIMAL = 3


def _sensor_models() -> list[str]:
    return [info["Model"] for info in importlib.import_module("picamera2").Picamera2.global_camera_info()]


def _capped_tuning(cameras: Any, model: str, cap_us: int) -> Any:
    """libcamera has no control for the longest automatic exposure; that is in the sensor's tuning."""
    try:
        tuning = cameras.load_tuning_file(f"{model}.json")
    except RuntimeError:
        return None
    control = cameras.find_tuning_algo(tuning, "rpi.agc")
    ladder = {"shutter": [min(_SHORTEST_EXPOSURE_US, cap_us), cap_us], "gain": [1.0, _MOST_GAIN]}
    control.get("channels", [control])[0]["exposure_modes"]["normal"] = ladder
    return tuning


def _controls(camera: Any, wanted: dict[str, Any]) -> dict[str, Any]:
    period_us = round(1e6 / wanted["fps"])
    controls = {
        "FrameDurationLimits": (period_us, period_us),
        "NoiseReductionMode": _DENOISE_MINIMAL,
        "AfMode": _FOCUS_CONTINUOUS if wanted["focus"] is None else _FOCUS_MANUAL,
        "LensPosition": wanted["focus"],
    }
    return {
        name: value for name, value in controls.items() if name in camera.camera_controls and value is not None
    }


def _started(wanted: dict[str, Any]) -> Any:
    cameras = importlib.import_module("picamera2").Picamera2
    # libcamera reads its tuning when it first lists the cameras, so the listing is left to another process.
    with multiprocessing.get_context("fork").Pool(1) as pool:
        models = pool.apply(_sensor_models)
    if wanted["number"] >= len(models):
        sys.exit(f"libcamera finds {len(models)} camera(s); check the cable and `rpicam-hello --list-cameras`")
    cap_us = wanted["max_exposure_us"]
    camera = cameras(
        wanted["number"], tuning=_capped_tuning(cameras, models[wanted["number"]], cap_us) if cap_us else None
    )
    streams = {"main": {"size": tuple(wanted["size"]), "format": "RGB888" if wanted["color"] else "YUV420"}}
    if wanted["sensor_size"]:
        streams["raw"] = {"size": tuple(wanted["sensor_size"])}
    camera.configure(
        camera.create_video_configuration(**streams, controls=_controls(camera, wanted), queue=False)
    )
    camera.start()
    return camera


def main() -> None:
    camera = _started(json.loads(sys.argv[1]))
    stream = camera.stream_configuration("main")
    (width, height), stride = stream["size"], stream["stride"]
    with os.fdopen(3, "wb") as frames:
        while True:
            request = camera.capture_request()
            pixels, facts = request.make_buffer("main"), request.get_metadata()
            request.release()
            times = (facts.get(name, 0) for name in ("SensorTimestamp", "ExposureTime", "FrameDuration"))
            frames.write(HEADER.pack(width, height, stride, *times))
            # Of YUV420, this is the grey plane. RGB888 is blue first, as OpenCV has it.
            frames.write(pixels[: stride * height])
            frames.flush()


if __name__ == "__main__":
    main()
