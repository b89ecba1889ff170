"""All the checks, in order."""

from collections.abc import Callable, Collection, Iterator

from lobula.doctor import camera, link, speed, system
from lobula.doctor.board import Board
from lobula.doctor.finding import Finding
from lobula_models.errors import InputError, RunError

# The camera comes before the checks that use the size of its frames.
CHECKS: dict[str, Callable[[Board], Finding]] = {
    "service": system.check_service,
    "permissions": system.check_permissions,
    "camera": camera.check_camera,
    "calibration": camera.check_calibration,
    "uart": link.check_uart,
    "console": link.check_console,
    "autopilot": link.check_autopilot,
    "fft": speed.check_fft,
    "cache": speed.check_cache,
    "budget": speed.check_budget,
    "throttling": system.check_throttling,
}


def examine(board: Board, only: Collection[str] = ()) -> Iterator[tuple[str, Finding]]:
    """A check that meets bad input fails with that error's cause and remedy, and the others still run."""
    if unknown := [name for name in only if name not in CHECKS]:
        raise InputError(f"there is no check {unknown[0]!r}; choose from {', '.join(CHECKS)}")
    for name, check in CHECKS.items():
        if only and name not in only:
            continue
        try:
            finding = check(board)
        except (InputError, RunError) as error:
            finding = Finding.of_error(str(error))
        yield name, finding
