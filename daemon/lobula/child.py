"""Running another `lobula` command as a child process."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_STOP_S = 5.0


@contextmanager
def child_command(*arguments: object) -> Iterator["subprocess.Popen[bytes]"]:
    """It shares this process's standard error, and is stopped on leaving."""
    command = [sys.executable, "-m", "lobula", *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(_STOP_S)
            except subprocess.TimeoutExpired:
                process.kill()
