"""The one way that kernels are compiled, and the array types they take."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import config, njit
from numpy.typing import NDArray

from lobula_kernels.cache import KernelCache

U8 = NDArray[np.uint8]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
F32 = NDArray[np.float32]
F64 = NDArray[np.float64]
C64 = NDArray[np.complex64]
Array = NDArray[Any]

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Sums may be reordered and fused so that they vectorise. "nnan" and "ninf" are left out: under them the
# compiler deletes checks for NaN. NumPy's error model drops the test for zero before every division.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


def kernel(*signatures: str) -> Callable[[_Function], _Function]:
    """Compile on import for exactly these types, so a wrong dtype raises instead of compiling in flight."""

    def compiled(function: _Function) -> _Function:
        if config.DISABLE_JIT:
            return function
        dispatcher = njit(**_OPTIONS)(function)
        dispatcher._cache = KernelCache(function)
        for signature in signatures:
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        return cast("_Function", dispatcher)

    return compiled


def helper(function: _Function) -> _Function:
    """Compile a function that only kernels call.

    Keep it in its callers' file: Numba's cache does not notice an edit to another file.
    """
    return cast("_Function", njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function))
