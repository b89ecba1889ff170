"""Straight-line vector code from a formula that plain Python works out while a kernel is being compiled.

It suits a filter with hundreds of fixed weights: the loops over them, and the zeros among them, cost nothing.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic

from lobula_kernels.arrays import F32
from lobula_kernels.lanes import FLAGS, NATIVE, call_llvm

_VECTOR = ir.VectorType(ir.FloatType(), NATIVE)
# What inline assembly calls a vector register.
_REGISTERS = {"aarch64": "w", "arm64": "w", "x86_64": "v"}


@dataclass(frozen=True)
class Value:
    """`NATIVE` neighbouring floats. Arithmetic writes instructions; LLVM drops the repeated and the unused."""

    builder: Any
    vector: Any

    def _with(self, instruction: Any, other: "Value | float") -> "Value":
        vector = other.vector if isinstance(other, Value) else _VECTOR([float(other)] * NATIVE)
        return Value(self.builder, instruction(self.vector, vector, flags=FLAGS))

    def __add__(self, other: "Value") -> "Value":
        return self._with(self.builder.fadd, other)

    def __sub__(self, other: "Value") -> "Value":
        return self._with(self.builder.fsub, other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._with(self.builder.fmul, other)

    def __abs__(self) -> "Value":
        return Value(self.builder, call_llvm(self.builder, "fabs", self.vector))

    def root(self) -> "Value":
        return Value(self.builder, call_llvm(self.builder, "sqrt", self.vector))

    def pinned(self) -> "Value":
        """The same, but worked out before any later read. Left to itself, LLVM reads all first and spills."""
        register = _REGISTERS.get(self.builder.module.triple.partition("-")[0])
        if register is None:
            return self
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return Value(
            self.builder, self.builder.asm(kind, "", f"={register},0,~{{memory}}", [self.vector], True)
        )


Formula = Callable[[Callable[[int, int], Value]], Iterable[tuple[int, Value]]]


def stencil(formula: Formula) -> Callable[[F32, tuple[int, ...], int, int], None]:
    """A function of (array, rows, out, col) for kernels to call. Bounds are not checked.

    `formula` is given `read(row, offset)`, which reads from `array[rows[row] + col + offset]` on. It yields
    pairs of (offset, value), which are written from `array[out + col + offset]` on.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[3]])
        rows = unpack_tuple(builder, args[1])

        def place(start: Any, offset: int) -> Any:
            pointer = builder.gep(builder.gep(data, [start]), [start.type(offset)])
            return builder.bitcast(pointer, _VECTOR.as_pointer())

        def read(row: int, offset: int) -> Value:
            return Value(builder, builder.load(place(rows[row], offset), align=4))

        for offset, value in formula(read):
            builder.store(value.vector, place(args[2], offset), align=4)

    def apply(_: Any, array: Any, rows: Any, out: Any, col: Any) -> Any:
        return types.void(
            types.float32[::1], types.UniTuple(types.intp, len(rows)), types.intp, types.intp
        ), emit

    return cast("Callable[[F32, tuple[int, ...], int, int], None]", intrinsic(apply))
