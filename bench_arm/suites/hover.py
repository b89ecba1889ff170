"""A minute's hover on flow alone, in the closed loop that the landing benchmark describes, over bare ground.

Drift is the true distance from the start after the minute; farthest is the largest at any time, gusts
included. The rows with true flow replace the motion stage by the simulator's truth, so they show what the
simulated autopilot's own sensors and filter cost. Flow measures angles, so errors grow with height.

A hover holds if on every seed the vehicle stays within 0.15 m for each metre of height. The sweep raises the
bridge's maximum age out of the way, uses 160x120 frames, and stops at the first latency that fails or at
300 ms. The limits are those of this simulated autopilot and will differ on a real one.
"""

import dataclasses
from pathlib import Path

import numpy as np

from bench_arm.flights import hover
from bench_arm.harness import Table
from lobula_models.sim.airfield import FlightPlan

FIRST_SEED = 7000
HOLDS_SHARE = 0.15
LATENCIES_MS = (40, 60, 80, 100, 120, 160, 200, 300)


def _plans(height_m: float, autopilot: str, count: int, **changes: object) -> list[FlightPlan]:
    plans = [FlightPlan.seeded(FIRST_SEED + index, height_m) for index in range(count)]
    return [dataclasses.replace(plan, autopilot=autopilot, hover_s=60.0, **changes) for plan in plans]


def _drift_row(autopilot: str, height_m: float, true_flow: bool) -> list[object]:
    # True flow needs no picture, so the smallest will do.
    plans = _plans(height_m, autopilot, 10, **({"size": (160, 120)} if true_flow else {}))
    ends = [hover(plan, true_flow=true_flow) for plan in plans]
    drifts_m = [end.error_m for end in ends]
    flow, farthest_m = "true" if true_flow else "Lobula", max(end.worst_error_m for end in ends)
    return [autopilot, height_m, flow, np.median(drifts_m), max(drifts_m), farthest_m]


def _highest_latency_ms(autopilot: str, align: bool, height_m: float) -> str:
    def holds(latency_ms: int) -> bool:
        plans = _plans(height_m, autopilot, 3, latency_s=latency_ms / 1000, size=(160, 120))
        return all(hover(plan, align).worst_error_m <= HOLDS_SHARE * height_m for plan in plans)

    if holds(LATENCIES_MS[-1]):
        return f"{LATENCIES_MS[-1]} or more"
    failed = next(index for index, latency_ms in enumerate(LATENCIES_MS) if not holds(latency_ms))
    return str(LATENCIES_MS[failed - 1]) if failed else f"under {LATENCIES_MS[0]}"


def run(data: Path | None) -> list[Table]:
    cases = [(2, False), (3, False), (3, True), (5, False)]
    drift = [_drift_row(autopilot, *case) for autopilot in ("ArduPilot", "PX4") for case in cases]
    setups = {
        "ArduPilot": ("ArduPilot", False),
        "ArduPilot, `align_rotation`": ("ArduPilot", True),
        "PX4": ("PX4", False),
    }
    limits = [
        [name, *(_highest_latency_ms(*setup, height_m) for height_m in (2, 5, 8))]
        for name, setup in setups.items()
    ]
    return [
        Table(
            "Ten seeds each, 30 to 80 ms late.",
            ["autopilot", "height m", "flow", "median drift m", "worst drift m", "farthest m"],
            drift,
        ),
        Table(
            "The highest latency at which three seeds of three hold, in ms.",
            ["autopilot", "at 2 m", "at 5 m", "at 8 m"],
            limits,
        ),
    ]
