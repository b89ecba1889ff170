"""Measure the lens from a printed board, and the mounting and the delay by rocking the vehicle."""

import argparse
import contextlib
import dataclasses
import logging
import math
import os
import re
import statistics
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lobula.cli.bridge import SERVICE_CONFIG, add_link_options, daemon_endpoint, load_installed
from lobula.cli.options import add_config_options, add_setting
from lobula.config import with_settings
from lobula.settings import Config
from lobula_models.errors import InputError

if TYPE_CHECKING:
    from lobula.bridge.rock import RockLog
    from lobula.calibration.file import Calibration
    from lobula_models.camera import Lens
    from lobula_models.vehicle.rocking import RockFit

log = logging.getLogger(__name__)

HOVER_LIMIT_MS = 80
"""The longest delay at which the hover benchmark holds at 5 m on both autopilots."""

_STEPS = """steps:
  board FILE      the chessboard to print, as .pdf or .svg
  lens [SOURCE]   the lens, from a camera, a video, a folder or pictures of that board
  import FILE     the lens, from an OpenCV or ROS calibration file
  rock [LINK]     mounting, sign, scale and delay; needs `lobula run`, and LINK unless `lobula bridge` runs
  show            what has been saved"""
_SCALE_TOLERANCE, _MOUNT_TOLERANCE_DEG = 0.1, 5


def _board(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if not match or not all(3 <= int(count) <= 30 for count in match.groups()):
        raise argparse.ArgumentTypeError("give the inner corners across and down, 3 to 30 each, such as 9x6")
    return int(match[1]), int(match[2])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _STEPS, argparse.RawDescriptionHelpFormatter
    parser.add_argument(
        "step", choices=["board", "lens", "import", "rock", "show"], metavar="STEP", help="see below"
    )
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="the step's FILE, SOURCE or LINK")
    where = "where to save; default the installed service's file, or else calibration.toml"
    add_setting(parser, "--out", "camera.calibration", where, "FILE")
    parser.add_argument(
        "--board", type=_board, default=(9, 6), metavar="WxH", help="inner corners; default 9x6"
    )
    parser.add_argument("--fisheye", action="store_true", help="for a lens wider than about 110 degrees")
    add_setting(parser, "--size", "source.size", "for a camera: the frame size that you fly", "WxH")
    parser.add_argument("--seconds", type=float, default=15.0, metavar="S", help="how long to rock; default 15")
    add_link_options(parser)
    add_config_options(parser)


def run(args: argparse.Namespace) -> int:
    least, most = {"board": (1, 1), "import": (1, 1), "rock": (0, 1), "show": (0, 0)}.get(
        args.step, (0, math.inf)
    )
    if not least <= len(args.inputs) <= most:
        raise InputError(f"wrong number of arguments after {args.step}; see `lobula calibrate --help`")
    if args.step == "board":
        return _print_board(Path(args.inputs[0]), args.board)

    from lobula.calibration.file import Calibration, calibration_text, load_calibration

    config = load_installed(args)
    path = config.camera.calibration or Path("calibration.toml")
    if args.step == "show":
        print(calibration_text(load_calibration(path)), end="")
        return 0
    _check_writable(path)
    saved = load_calibration(path) if path.exists() else Calibration()
    step = {"lens": _measure_lens, "import": _import_lens, "rock": _rock}[args.step]
    _save(path, calibration_text(step(args, config, saved)))
    _advise(args.step, path, config)
    return 0


def _check_writable(path: Path) -> None:
    if path.suffix.lower() != ".toml" or path.is_dir():
        raise InputError(f"cannot save to {path}; give --out a file that ends in .toml")
    if not os.access(path.resolve().parent, os.W_OK):
        remedy = "run this with sudo, or give --out" if path.parent.exists() else "make its folder first"
        raise InputError(f"cannot write {path}; {remedy}")


def _save(path: Path, text: str) -> None:
    """Whole or not at all: the battery may be pulled at any moment."""
    path = path.resolve()
    fresh = path.with_name(f".{path.name}.new")
    with fresh.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fchmod(file.fileno(), 0o644)
        os.fsync(file.fileno())
    fresh.replace(path)


def _advise(step: str, path: Path, config: Config) -> None:
    if path.parent == SERVICE_CONFIG.parent:
        log.info("saved %s; apply it with `sudo systemctl restart lobula lobula-bridge`", path)
    else:
        log.info("saved %s; give `--calibration %s` to `lobula run` and `lobula bridge`", path, path)
    for name in ("mount_deg", "mirrored") if step == "rock" else ("fov_deg",):
        if getattr(config.camera, name) is not None:
            log.warning(
                "camera.%s is set and takes precedence over this; remove it from the configuration", name
            )


def _show_progress(text: str) -> None:
    print(f"\r{text}\x1b[K" if sys.stderr.isatty() else f"{text}\n", end="", file=sys.stderr, flush=True)


def _end_progress() -> None:
    if sys.stderr.isatty():
        print(file=sys.stderr)


def _print_board(path: Path, board: tuple[int, int]) -> int:
    from lobula_models.pad import vector
    from lobula_models.vehicle.chessboard import board_page

    if path.suffix.lower() not in (".pdf", ".svg"):
        raise InputError(f"cannot write {path}; give a file that ends in .pdf or .svg")
    page = board_page(board)
    try:
        path.write_bytes(vector.pdf([page]) if path.suffix.lower() == ".pdf" else vector.svg(page))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from None
    log.info("wrote %s; print it at any size and fix it to something flat", path)
    return 0


def _describe(lens: "Lens") -> str:
    left, right = lens.rays([(-0.5, lens.cy), (lens.size[0] - 0.5, lens.cy)])
    fov_deg = math.degrees(math.atan2(right[0], right[2]) - math.atan2(left[0], left[2]))
    return (
        f"lens         {lens.size[0]}x{lens.size[1]}, {fov_deg:.1f} degrees across, "
        f"fx {lens.fx:.1f}, fy {lens.fy:.1f}, centre {lens.cx:.1f}, {lens.cy:.1f}"
    )


def _import_lens(args: argparse.Namespace, config: Config, saved: "Calibration") -> "Calibration":
    from lobula.calibration.file import load_calibration

    lens = load_calibration(Path(args.inputs[0])).lens
    if lens is None:
        raise InputError(f"{args.inputs[0]} holds no lens; give a calibration file from OpenCV or ROS")
    print(_describe(lens))
    return dataclasses.replace(saved, lens=lens, reprojection_px=None)


def _measure_lens(args: argparse.Namespace, config: Config, saved: "Calibration") -> "Calibration":
    from lobula.calibration.board_views import collect_views
    from lobula.calibration.file import lens_flaw
    from lobula_models.vehicle.chessboard import ENOUGH_COVERAGE, BoardViews

    views = BoardViews(args.board)
    # The lens that is being replaced may be for another size.
    bare = dataclasses.replace(config, camera=type(config.camera)())
    # Interrupting a live session means that the user has shown all they can.
    with contextlib.suppress(KeyboardInterrupt):
        for _ in collect_views(views, args.inputs, bare):
            _show_progress(f"{len(views.views)} views, {views.coverage:.0%} of the picture covered")
    _end_progress()
    fit = views.fit(args.fisheye)
    if flaw := lens_flaw(fit.lens):
        raise InputError(f"{flaw}; take new views, with the board nearer and tilted")
    print(_describe(fit.lens))
    print(f"reprojection {fit.reprojection_px:.2f} px over {fit.views} views")
    if views.coverage < ENOUGH_COVERAGE:
        log.warning("the board covered only %.0f%% of the picture; the rest is a guess", 100 * views.coverage)
    return dataclasses.replace(saved, lens=fit.lens, reprojection_px=round(fit.reprojection_px, 2))


def _gather_rocking(args: argparse.Namespace, config: Config) -> "RockLog":
    from lobula.extras import require_extra
    from lobula_models.vehicle.rocking import LEAST_RATE_RAD_S, rocking_rad_s

    require_extra("mavlink", "pymavlink", "serial")
    from lobula.bridge.rock import gather, silent_bridge

    def progress(rocking: "RockLog", left_s: float) -> None:
        known = len(rocking.steps) / rocking.frames
        roll, pitch = ("ok" if rate > 2 * LEAST_RATE_RAD_S else "more" for rate in rocking_rad_s(rocking.gyro))
        _show_progress(f"{left_s:2.0f} s left; roll {roll}, pitch {pitch}, flow in {known:.0%} of frames")

    if not 3 <= args.seconds <= 120:
        raise InputError(f"--seconds is {args.seconds:g}; give 3 to 120")
    endpoint = daemon_endpoint(args, config)
    with contextlib.ExitStack() as stack:
        bridge = endpoint
        if args.inputs:
            bare = with_settings(config, {"camera.calibration": None})
            bridge = stack.enter_context(silent_bridge(bare, args.inputs[0], endpoint))
        log.info("propellers off: hold the vehicle 1 m over a patterned floor; rock it in roll, then in pitch")
        stack.callback(_end_progress)
        return gather(config, endpoint, bridge, args.seconds, progress)


def _rock(args: argparse.Namespace, config: Config, saved: "Calibration") -> "Calibration":
    import numpy as np

    from lobula.calibration.file import Rocked
    from lobula_models.vehicle.rocking import fit_rocking

    rocking = _gather_rocking(args, config)
    fit = fit_rocking(np.array(rocking.steps).reshape(-1, 4), rocking.gyro)
    delay_ms = max(1000 * (fit.stamp_delay_s + statistics.median(rocking.ages_s)), 0.1)
    scale = round(fit.focal_px / rocking.focal_px, 3) if rocking.focal_px else None
    fov_deg = math.degrees(2 * math.atan((rocking.size or (0, 0))[0] / 2 / fit.focal_px))
    print(f"mounting {fit.mount_deg:g} degrees (measured {fit.measured_mount_deg:.1f})")
    print(f"mirrored {'yes' if fit.mirrored else 'no'}")
    print(f"scale    {f'{scale:.2f} of the gyro' if scale else 'no lens yet'}; as for --fov {fov_deg:.0f}")
    print(f"delay    {delay_ms:.0f} ms, of which {1000 * fit.stamp_delay_s:.0f} before the frame's stamp")
    print(f"residual {fit.unexplained:.0%} of the flow")
    _warn_of_rocking(fit, rocking.camera, scale, delay_ms)
    rocked = Rocked(round(delay_ms, 1), round(1000 * fit.stamp_delay_s, 1), scale)
    return dataclasses.replace(saved, mount_deg=fit.mount_deg, mirrored=fit.mirrored, rock=rocked)


def _warn_of_rocking(fit: "RockFit", in_use: dict[str, Any], scale: float | None, delay_ms: float) -> None:
    if in_use.get("mount_deg") is not None:
        apart_deg = abs(math.remainder(in_use["mount_deg"] - fit.mount_deg, 360))
        if apart_deg > _MOUNT_TOLERANCE_DEG or bool(in_use.get("mirrored")) != fit.mirrored:
            log.warning("the daemon is running with another mounting; restart it before you fly")
    if scale and abs(scale - 1) > _SCALE_TOLERANCE:
        log.warning("flow and gyro differ in size; calibrate the lens, and turn the vehicle about the camera")
    if delay_ms > HOVER_LIMIT_MS:
        log.warning(
            "in simulation, ArduPilot holds a hover at 5 m only up to %d ms of delay; "
            "use a quicker camera mode, fly lower, or set bridge.align_rotation",
            HOVER_LIMIT_MS,
        )
