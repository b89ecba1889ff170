"""As much of Picamera2 as Lobula calls. FAKE_CAMERA names a fault, and FAKE_LOG a file for what was asked."""

import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

FAULT = os.environ.get("FAKE_CAMERA")
print("a banner on standard output", flush=True)


class Picamera2:
    listed = False
    camera_controls = (
        "FrameDurationLimits",
        "NoiseReductionMode",
        *(() if FAULT == "fixed" else ("AfMode", "LensPosition")),
    )

    @classmethod
    def global_camera_info(cls):
        cls.listed = True
        return [] if FAULT == "absent" else [{"Model": "imx708"}]

    @staticmethod
    def load_tuning_file(name):
        assert name == "imx708.json"
        return {"rpi.agc": {"channels": [{"exposure_modes": {"normal": {"shutter": [100, 66666]}}}]}}

    @staticmethod
    def find_tuning_algo(tuning, name):
        return tuning[name]

    def __init__(self, number, tuning=None):
        if FAULT == "busy":
            print("ERROR Camera camera.cpp:1008 Pipeline handler in use by another process", file=sys.stderr)
            raise RuntimeError("Camera __init__ sequence did not complete.")
        # As in libcamera, a tuning that comes after the cameras were listed is ignored.
        tuning = self.load_tuning_file("imx708.json") if self.listed or not tuning else tuning
        self.exposure_us = min(
            16_000, tuning["rpi.agc"]["channels"][0]["exposure_modes"]["normal"]["shutter"][-1]
        )
        self.count = 0

    def create_video_configuration(self, **asked):
        return asked

    def configure(self, asked):
        Path(os.environ["FAKE_LOG"]).write_text(json.dumps(asked))
        self.main, self.period_us = asked["main"], asked["controls"]["FrameDurationLimits"][0]
        self.row_bytes = self.main["size"][0] * (3 if self.main["format"] == "RGB888" else 1)

    def start(self):
        self.start_ns = time.monotonic_ns() - 10**9
        Path(f"{os.environ['FAKE_LOG']}.start").write_text(str(self.start_ns))

    def stream_configuration(self, name):
        return {**self.main, "stride": -(-self.row_bytes // 128) * 128}

    def capture_request(self):
        # The third frame is lost.
        self.count += 2 if self.count == 2 else 1
        time.sleep(600 if FAULT == "loose" and self.count > 1 else self.period_us / 1e6)
        stride, height = self.stream_configuration("main")["stride"], self.main["size"][1]
        pixels = (bytes([self.count]) * self.row_bytes).ljust(stride, b"\xff") * height
        chroma = b"\x80" * (stride * height // 2 if self.main["format"] == "YUV420" else 0)
        facts = {
            "SensorTimestamp": self.start_ns + self.count * self.period_us * 1000,
            "ExposureTime": self.exposure_us,
            "FrameDuration": self.period_us,
        }
        return SimpleNamespace(make_buffer=lambda _: pixels + chroma, get_metadata=lambda: facts, release=list)
