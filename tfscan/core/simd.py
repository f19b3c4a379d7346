"""Vector types for numba.

They are LLVM's own, so the compiler maps them to AVX-512, AVX2, NEON or whatever the machine has, and
keeps them in registers. Left to find the vectors itself, numba spills a matrix product's sums to memory.
Nothing here checks bounds. The Python functions only build code: they can be called from compiled ones alone.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from tfscan.core.compiled import Function


def _has_wide_registers() -> bool:
    features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    return "+avx512f" in (binding.get_host_cpu_features().flatten() if features is None else features)


# Two registers or more, so that a matrix product uses each weight that it loads twice.
LANES = 32 if _has_wide_registers() else 16
SHORT = 16  # floats in the short vectors that `transpose` takes
CACHE_LINE = 64  # bytes, which a vector of integers fills

Pointer = Any
Vector = Any
Number = TypeVar("Number", bound=np.generic)

_LANE_NUMBER = ir.IntType(32)


def step(function: Function) -> Function:
    """Compile a helper of a kernel. It is inlined, so that vectors stay in registers."""
    never_called_from_python: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, error_model="numpy", forceinline=True, **never_called_from_python))


def aligned_zeros(shape: tuple[int, ...], kind: type[Number]) -> NDArray[Number]:
    """Allocate zeros that start on a cache line, since a vector that straddles two lines costs two loads."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    spare = np.zeros(size + CACHE_LINE, np.uint8)
    return spare[-spare.ctypes.data % CACHE_LINE :][:size].view(kind).reshape(shape)


def aligned(values: NDArray[Number]) -> NDArray[Number]:
    copy = aligned_zeros(values.shape, values.dtype.type)
    copy[...] = values
    return copy


class VectorType(types.Type):
    def __init__(self, length: int, element: Any = None) -> None:
        """The elements are floats, unless `element` is an unsigned integer type."""
        self.llvm = ir.VectorType(element or ir.FloatType(), length)
        super().__init__(name=f"{self.llvm.element}x{length}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)  # type: ignore[no-untyped-call]


_VECTOR, _SHORT = VectorType(LANES), VectorType(SHORT)


def _instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(define)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_LANE_NUMBER, len(lanes)), lanes))


def _broadcast(builder: Any, scalar: Any, vector: VectorType) -> Any:
    first = builder.insert_element(vector.llvm(ir.Undefined), scalar, _LANE_NUMBER(0))
    return _shuffle(builder, first, first, [0] * vector.llvm.count)


def _vector_at(builder: Any, pointer: Any, index: Any, vector: VectorType) -> Any:
    return builder.gep(builder.bitcast(pointer, vector.llvm.as_pointer()), [index])


@_instruction
def address(_: Any, array: Any, offset: Any) -> Any:
    """Return a pointer `offset` elements into a contiguous array. The caller must keep the array alive."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])

    return types.CPointer(array.dtype)(array, types.intp), build


@_instruction
def ahead(_: Any, pointer: Any, elements: Any) -> Any:
    return pointer(pointer, types.intp), lambda _c, builder, _s, values: builder.gep(values[0], [values[1]])


def _integers_at(pointer: Any) -> VectorType:
    bits = pointer.dtype.bitwidth
    return VectorType(8 * CACHE_LINE // bits, ir.IntType(bits))


@_instruction
def lines_ahead(_: Any, pointer: Any, lines: Any) -> Any:
    def build(_c: Any, builder: Any, _s: Any, values: Any) -> Any:
        return builder.bitcast(_vector_at(builder, values[0], values[1], _integers_at(pointer)), values[0].type)

    return pointer(pointer, types.intp), build


def _loader(vector_at: Callable[[Any], VectorType]) -> Callable[..., Any]:
    def load(_: Any, pointer: Any, index: Any) -> Any:
        vector = vector_at(pointer)

        def build(_c: Any, builder: Any, _s: Any, values: Any) -> Any:
            return builder.load(_vector_at(builder, values[0], values[1], vector), align=2)

        return vector(pointer, types.intp), build

    return _instruction(load)


load = _loader(lambda _: _VECTOR)  # load(pointer, i) is the i-th vector from the pointer
load_short = _loader(lambda _: _SHORT)
load_integers = _loader(_integers_at)


@_instruction
def store(_: Any, pointer: Any, index: Any, vector: Any) -> Any:
    def build(_c: Any, builder: Any, _s: Any, values: Any) -> None:
        builder.store(values[2], _vector_at(builder, values[0], values[1], vector), align=2)

    return types.void(pointer, types.intp, vector), build


def _splatter(vector: VectorType) -> Callable[..., Any]:
    def splat(_: Any, scalar: Any) -> Any:
        return vector(types.float32), lambda _c, builder, _s, values: _broadcast(builder, values[0], vector)

    return _instruction(splat)


splat, splat_short = _splatter(_VECTOR), _splatter(_SHORT)


@_instruction
def where_equal(_: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    def build(_c: Any, builder: Any, _s: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("==", *values[:2]), *values[2:])

    return first(first, first, first, first), build


@_instruction
def lowest_set_bit(_: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda _c, builder, _s, values: builder.cttz(values[0], ir.IntType(1)(0))


@_instruction
def nonzero_lanes(_: Any, vector: Any) -> Any:
    """Return a bit mask with a 1 for each lane that is not zero."""

    def build(_c: Any, builder: Any, _s: Any, values: Any) -> Any:
        compare = builder.fcmp_ordered if _is_float(values[0]) else builder.icmp_unsigned
        flags = compare("!=", values[0], vector.llvm(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(vector.llvm.count)), ir.IntType(64))

    return types.uint64(vector), build


@_instruction
def sum_of_lanes(_: Any, vector: Any) -> Any:
    def build(_c: Any, builder: Any, _s: Any, values: Any) -> Any:
        total = values[0]
        while half := total.type.count // 2:
            total = builder.fadd(*(_shuffle(builder, total, total, [*range(at, at + half)]) for at in (0, half)))
        return builder.extract_element(total, _LANE_NUMBER(0))

    return types.float32(vector), build


@_instruction
def low_bits_as_exponent(_: Any, vector: Any) -> Any:
    def build(_c: Any, builder: Any, _s: Any, values: Any) -> Any:
        bits = ir.VectorType(ir.IntType(32), LANES)
        return builder.bitcast(builder.shl(builder.bitcast(values[0], bits), bits([23] * LANES)), vector.llvm)

    return vector(vector), build


@_instruction
def to_floats(_: Any, integers: Any) -> Any:
    floats = VectorType(integers.llvm.count)
    return floats(integers), lambda _c, builder, _s, values: builder.uitofp(values[0], floats.llvm)


@_instruction
def multiply_add(_: Any, first: Any, second: Any, addend: Any) -> Any:
    def build(_c: Any, builder: Any, _s: Any, values: Any) -> Any:
        kind = ir.FunctionType(first.llvm, [first.llvm] * 3)
        name = f"llvm.fmuladd.v{first.llvm.count}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return first(first, first, first), build


def _elementwise(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    def operation(_: Any, first: Any, second: Any) -> Any:
        return first(first, first), lambda _c, builder, _s, values: combine(builder, *values)

    return _instruction(operation)


def _overload(symbol: Callable[..., Any], combine: Callable[[Any, Any, Any], Any]) -> None:
    operation = _elementwise(combine)

    def implement(first: Any, second: Any) -> Any:
        if isinstance(first, VectorType) and first == second:
            return lambda first, second: operation(first, second)
        return None

    # numba insists that both functions above have the same annotations.
    implement.__annotations__ = {}
    overload(symbol)(implement)


def _is_float(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.FloatType)


def _call(name: str, builder: Any, first: Any, second: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(first.type, [first.type] * 2)
    full_name = f"llvm.{name}.v{first.type.count}{first.type.element.intrinsic_name}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, full_name), [first, second], fastmath=flags
    )


def _saturating(name: str, builder: Any, first: Any, second: Any) -> Any:
    """Add or subtract two vectors. Integers stop at the ends of their range instead of wrapping around."""
    if _is_float(first):
        return getattr(builder, f"f{name}")(first, second)
    return _call(f"u{name}.sat", builder, first, second)


def _extreme(name: str, builder: Any, first: Any, second: Any) -> Any:
    """Take the lane-wise max or min in one instruction, assuming no NaN.

    A compare and a select would become slow masked stores.
    """
    if _is_float(first):
        return _call(f"{name}num", builder, first, second, ("nnan", "nsz"))
    return _call(f"u{name}", builder, first, second)


maximum, minimum = _elementwise(partial(_extreme, "max")), _elementwise(partial(_extreme, "min"))
_overload(operator.add, partial(_saturating, "add"))
_overload(operator.sub, partial(_saturating, "sub"))
_overload(operator.mul, ir.IRBuilder.fmul)
_overload(operator.truediv, ir.IRBuilder.fdiv)


@_instruction
def rectify(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _c, builder, _s, values: _extreme("max", builder, values[0], vector.llvm(None))


@_instruction
def transpose(_: Any, source: Any, target: Any) -> Any:
    """Turn SHORT short vectors at `source` into the first SHORT lanes of as many whole vectors at `target`."""

    def build(_c: Any, builder: Any, _s: Any, values: Any) -> None:
        rows = [
            builder.load(_vector_at(builder, values[0], _LANE_NUMBER(row), _SHORT), align=4) for row in range(SHORT)
        ]
        for power in range(SHORT.bit_length() - 1):  # each round swaps the off-diagonal blocks of one size
            size = 1 << power
            upper = [SHORT + lane - size if lane & size else lane for lane in range(SHORT)]
            lower = [lane + size for lane in upper]
            rows = [
                _shuffle(builder, rows[row & ~size], rows[row | size], lower if row & size else upper)
                for row in range(SHORT)
            ]
        for number, row in enumerate(rows):
            builder.store(row, _vector_at(builder, values[1], _LANE_NUMBER(number * LANES // SHORT), _SHORT), align=4)

    return types.void(source, target), build
