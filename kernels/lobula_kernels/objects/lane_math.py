"""More operations on the values of `lobula_kernels.lanes`."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from lobula_kernels.lanes import WIDTH, Lanes


def _root(_: Any, value: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type])
        return builder.call(get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f32"), args)

    return value(value), emit


def _clip(_: Any, value: Any, low: Any, high: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        raised = builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[0], args[1])
        return builder.select(builder.fcmp_ordered("<", raised, args[2]), raised, args[2])

    return (value(value, low, high), emit) if value == low == high else None


root = cast("Callable[[Lanes], Lanes]", intrinsic(_root))
clip = cast("Callable[[Lanes, Lanes, Lanes], Lanes]", intrinsic(_clip))
"""NaN becomes the lower limit."""
