"""Holding every library to AVX2, since AVX-512 is four times as wide as a board's NEON and flatters Lobula."""

import importlib
import re

_BEYOND_AVX2 = re.compile(r"avx.?(512|10|vnni)|evex512|amx|x86_v4", re.IGNORECASE)


def _in_use() -> dict[str, list[str]]:
    """Each library's own names for the instruction sets that it uses in this process."""
    import cv2
    import numpy as np
    from numba.core.registry import cpu_target

    core = importlib.import_module(f"numpy.{'core' if np.__version__ < '2' else '_core'}._multiarray_umath")
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    return {
        "Numba": [name[1:] for name in features.split(",") if name.startswith("+")],
        "NumPy": [name for name in core.__cpu_dispatch__ if core.__cpu_features__[name]],
        # A question mark follows those that it cannot use.
        "OpenCV": [name.lstrip("*") for name in cv2.getCPUFeaturesLine().split() if not name.endswith("?")],
        "OpenCV's IPP": cv2.ipp.getIppVersion().split(),
    }


def beyond_avx2() -> dict[str, list[str]]:
    return {library: list(filter(_BEYOND_AVX2.search, names)) for library, names in _in_use().items()}


def environment() -> dict[str, str]:
    """For a new process and its children. pyFFTW's wheel stops at AVX as it is."""
    features, beyond = _in_use()["Numba"], beyond_avx2()
    if "avx2" not in features:
        raise ValueError("this processor has no AVX2; leave out --avx2")
    return {
        "NUMBA_CPU_FEATURES": ",".join(
            [*(f"+{name}" for name in features if name not in beyond["Numba"]), "-avx512f", "-avxvnni"]
        ),
        "NPY_DISABLE_CPU_FEATURES": " ".join(beyond["NumPy"]),
        "OPENCV_CPU_DISABLE": ",".join(beyond["OpenCV"]),
        "OPENCV_IPP": "avx2",
        "OPENBLAS_CORETYPE": "Haswell",
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL",
    }
