"""`cross.py SITE_PACKAGES CPU` fills the emulated system's cache of kernels at the host's speed.

Numba has no cross-compiler, but its LLVM has every target, and nothing here calls a kernel. The emulated Numba
passes over a cache made by another version of itself or of Python, and then compiles for itself.
"""

import importlib
import importlib.machinery
import importlib.util
import os
import pkgutil
import sys

import llvmlite.binding as llvm

TRIPLE = "aarch64-unknown-linux-gnu"


def _retarget(cpu: str) -> None:
    """Before Numba is imported. These are all the places where it asks LLVM what it runs on."""
    os.environ.update(NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES="")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.get_process_triple = lambda: TRIPLE
    llvm.Target.from_default_triple = lambda: llvm.Target.from_triple(TRIPLE)


def main() -> None:
    site_packages, cpu = sys.argv[1:]
    _retarget(cpu)
    spec = importlib.machinery.PathFinder.find_spec("lobula_kernels", [site_packages])
    kernels = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    for module in pkgutil.walk_packages(kernels.__path__, f"{spec.name}."):
        importlib.import_module(module.name)
    importlib.import_module("bench_arm.peers.hog")


if __name__ == "__main__":
    main()
