"""Compiling kernels in child processes, since a compiler never gives its 300 MiB back."""

import contextlib
import functools
import subprocess
import sys


def compile_apart() -> None:
    """From now on, a module of kernels that is not in the cache is compiled by a process of its own."""
    from lobula_kernels.cache import KernelCache

    KernelCache.fill = _compile


@functools.cache
def _compile(module: str) -> None:
    """If this fails, the caller compiles for itself, and meets any error there."""
    if module.startswith("lobula_kernels."):
        code = f"import sys; sys.modules['scipy'] = None; import {module}"
        with contextlib.suppress(OSError):
            subprocess.run([sys.executable, "-c", code], stdin=subprocess.DEVNULL, capture_output=True)
