"""Runs on the emulated processor: `stepped.py CLOCK ARGUMENT...` is `lobula`, with the time read from a file.

Emulated frames take tenths of a second. On the real clock the stages would see a slow camera, and health
would be published every other frame.
"""

import mmap
import os
import sys
import time
from pathlib import Path


def main() -> None:
    # A child would add its start-up to this process's counts.
    os.environ.pop("QEMU_PLUGIN", None)
    with Path(sys.argv.pop(1)).open("r+b") as file:
        clock_ns = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
    time.monotonic_ns = lambda: clock_ns[0]
    time.monotonic = lambda: clock_ns[0] / 1e9

    from lobula.cli.main import main as lobula

    lobula()


if __name__ == "__main__":
    main()
