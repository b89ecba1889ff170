"""The ego-motion stage."""

from lobula_kernels.jit import U8
from lobula_models.camera import Camera
from lobula_models.frame import Frame, Size
from lobula_models.motion.flow import TwoFrameFlow
from lobula_models.motion.labels import UNKNOWN, Labeller, SteadyLabeller
from lobula_models.motion.result import EnergyResult, MotionResult
from lobula_models.motion.settings import MotionSettings


class MotionStage:
    def __init__(
        self,
        size: Size,
        settings: MotionSettings = MotionSettings(),
        camera: Camera = Camera(),
        mask: U8 | None = None,
    ) -> None:
        self.flow_only = False
        self._flow = TwoFrameFlow(size, camera.lens, mask)
        self._camera = camera
        self._labeller = Labeller(size, camera, settings)
        self._steady = SteadyLabeller(self._labeller)

    def step(self, frame: Frame) -> MotionResult:
        flow = self._flow.step(frame)
        energy = EnergyResult(UNKNOWN, 0.0, frame.t_ns, "unstructured")
        if flow.reason or flow.dt_s is None:
            return MotionResult(UNKNOWN, 0.0, None, 0.0, flow.reason, energy, flow.dt_s)
        seen = self._steady.step(flow.flow_px, flow.rotation_rad, flow.scale, flow.dt_s)
        ground = self._labeller.to_body(flow.flow_tan)
        flow_rad = (ground.imag, -ground.real) if self._camera.complete else None
        return MotionResult(
            seen.label,
            seen.margin,
            seen.speed,
            flow.quality,
            None,
            energy,
            flow.dt_s,
            flow.flow_px,
            flow.rotation_rad,
            flow.scale,
            flow_rad,
        )
