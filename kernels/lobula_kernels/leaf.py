"""Compiling the innermost helpers of a kernel without reference counts."""

from typing import cast

from numba import njit

from lobula_kernels.jit import _OPTIONS, _Function


def leaf(function: _Function) -> _Function:
    """Like `helper`, for a function that neither makes an array nor returns one.

    Numba counts references to every slice atomically, which in a loop over short rows can cost more than the
    arithmetic. Such a function needs no counts, since its caller keeps its arrays alive.
    """
    compile_ = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **_OPTIONS)
    return cast("_Function", compile_(function))
