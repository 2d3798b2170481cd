"""The few machine operations that Numba lacks: wide vectors, a vectorisable exp2, and atomics.

A `Wide` value is eight vector registers of floats. Keeping eight sums in flight hides the
latency of a multiply-add. LLVM lowers it to whatever vectors the processor has.
"""

import ctypes
import math
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
_HAS_AVX512 = "+avx512f" in _FEATURES
WIDE_BYTES = 512 if _HAS_AVX512 else 256
CACHE_LINE_BYTES = 64

_I32 = ir.IntType(32)


def lanes(dtype: Any) -> int:
    """How many floats of this type a Wide value holds."""
    return WIDE_BYTES // np.dtype(dtype).itemsize


def aligned(shape: tuple[int, ...], dtype: Any, allocate: Any = np.zeros) -> np.ndarray:
    """Memory that starts on a cache line, so that no vector load straddles two."""
    raw = allocate(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE_BYTES, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(raw))
    return np.ndarray(shape, dtype, raw, -address % CACHE_LINE_BYTES)


class Wide(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = WIDE_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Wide({dtype})")


@register_model(Wide)
class _WideModel(models.PrimitiveModel):
    def __init__(self, manager: Any, wide: Wide) -> None:
        element = manager.lookup(wide.dtype).get_value_type()
        super().__init__(manager, wide, ir.VectorType(element, wide.lanes))


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _broadcast(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, count)(None))


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


@intrinsic
def lanes_of(typing: Any, array: Any) -> Any:
    """`lanes` of an array's type, as a compile-time constant."""
    count = Wide(array.dtype).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    wide = Wide(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values)
        pointer = builder.bitcast(address, context.get_value_type(wide).as_pointer())
        return builder.load(pointer, align=1)

    return wide(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, wide: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[:2])
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)

    return types.void(array, types.intp, wide), emit


@intrinsic
def plus(typing: Any, wide: Any, scalar: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(values[0], _broadcast(builder, values[1], wide.lanes))

    return wide(wide, wide.dtype), emit


@intrinsic
def times(typing: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda context, builder, signature, values: builder.fmul(*values)


@intrinsic
def plus_product(typing: Any, total: Any, wide: Any, scalar: Any) -> Any:
    """total + wide · scalar"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factor = _broadcast(builder, values[2], wide.lanes)
        return _multiply_add(builder, values[1], factor, values[0])

    return total(total, wide, wide.dtype), emit


@intrinsic
def plus_squared_difference(typing: Any, total: Any, wide: Any, scalar: Any) -> Any:
    """total + (wide − scalar)²"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        difference = builder.fsub(values[1], _broadcast(builder, values[2], wide.lanes))
        return _multiply_add(builder, difference, difference, values[0])

    return total(total, wide, wide.dtype), emit


def _pieces(context: Any, builder: Any, kind: Any, array: Any, offset: Any, size: int) -> list[Any]:
    """Pointers to the parts of one Wide value in memory, for work that needs spare registers."""
    start = _address(context, builder, kind, array, offset)
    first = builder.bitcast(
        start, ir.VectorType(context.get_value_type(kind.dtype), size).as_pointer()
    )
    return [builder.gep(first, [_I32(k)]) for k in range(Wide(kind.dtype).lanes // size)]


@intrinsic
def accumulate(typing: Any, sums: Any, place: Any, array: Any, offset: Any, scalar: Any) -> Any:
    """sums[place : place + lanes] += array[offset : offset + lanes] · scalar, in float64."""
    size = Wide(types.float64).lanes // 4

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        doubles = ir.VectorType(ir.DoubleType(), size)
        first = builder.bitcast(_address(context, builder, sums, *values[:2]), doubles.as_pointer())
        factor = _broadcast(builder, values[4], size)
        for k, piece in enumerate(_pieces(context, builder, array, values[2], values[3], size)):
            terms, into = builder.load(piece, align=1), builder.gep(first, [_I32(k)])
            if array.dtype != types.float64:
                terms = builder.fpext(terms, doubles)
            total = _multiply_add(builder, terms, factor, builder.load(into, align=1))
            builder.store(total, into, align=1)

    return types.void(sums, types.intp, array, types.intp, types.float64), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start fetching one cache line. An address outside the array does no harm."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, types.intp), emit


@intrinsic
def lone_index(typing: Any, indices: Any, offset: Any) -> Any:
    """`indices[offset]`, read so that the loop around it stays scalar under AVX-512.

    LLVM would otherwise use gather instructions, which make a sparse product a third slower.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, indices, *values)
        if not _HAS_AVX512:
            return builder.load(address)
        return builder.load_atomic(address, "unordered", indices.dtype.bitwidth // 8)

    return indices.dtype(indices, types.intp), emit


@intrinsic
def exp2(typing: Any, array: Any, offset: Any) -> Any:
    """Replace each x in array[offset : offset + lanes] by 2^x, to the precision of its type.

    x is split as n + r with |r| ≤ ½. A Taylor polynomial gives 2^r, and n joins its exponent.
    x must be under 100. Very negative x is raised to a floor, because subnormals are slow.
    """
    bits, size = array.dtype.bitwidth, Wide(array.dtype).lanes // 2
    degree, mantissa, floor = {32: (6, 23, -100.0), 64: (12, 52, -1000.0)}[bits]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        reals = ir.VectorType(context.get_value_type(array.dtype), size)
        integers = ir.VectorType(ir.IntType(bits), size)
        # Adding this rounds to a whole number, and leaves it in the low bits.
        shifter, least = reals([1.5 * 2.0**mantissa] * size), reals([floor] * size)
        terms = [reals([math.log(2) ** k / math.factorial(k)] * size) for k in range(degree + 1)]
        for piece in _pieces(context, builder, array, values[0], values[1], size):
            power = builder.load(piece, align=1)
            power = builder.select(builder.fcmp_ordered(">", power, least), power, least)
            shifted = builder.fadd(power, shifter)
            rest = builder.fsub(power, builder.fsub(shifted, shifter))
            total = terms[-1]
            for term in terms[-2::-1]:
                total = _multiply_add(builder, total, rest, term)
            exponent = builder.shl(builder.bitcast(shifted, integers), integers([mantissa] * size))
            result = builder.add(builder.bitcast(total, integers), exponent)
            builder.store(builder.bitcast(result, reals), piece, align=1)

    return types.void(array, types.intp), emit


@intrinsic
def like(typing: Any, array: Any, number: Any) -> Any:
    """A number in the array's own type. Mixing in a float64 would halve a float32 loop's speed."""
    return array.dtype(array, array.dtype), lambda context, builder, signature, values: values[1]


TAG_BITS = 11


@intrinsic
def tagged(typing: Any, x: Any, index: Any) -> Any:
    """An integer that orders as x does, but for `index` in its lowest TAG_BITS bits.

    The greatest of these is an argmax that vectorises, which an argmax of floats does not.
    """
    result = types.Integer.from_bitwidth(x.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integer = ir.IntType(x.bitwidth)
        bits = builder.bitcast(values[0], integer)
        # A negative float's bits order backwards.
        flip = builder.lshr(builder.ashr(bits, integer(x.bitwidth - 1)), integer(1))
        high = builder.and_(builder.xor(bits, flip), integer(-1 << TAG_BITS))
        return builder.or_(high, values[1])

    return result(x, result), emit


@intrinsic
def fetch_add(typing: Any, counters: Any, offset: Any, amount: Any) -> Any:
    """Add to an int64 atomically, and return what it was."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, counters, *values[:2])
        return builder.atomic_rmw("add", address, values[2], "acq_rel")

    return types.int64(counters, types.intp, types.int64), emit


@intrinsic
def peek(typing: Any, counters: Any, offset: Any) -> Any:
    """Read an int64 that another thread writes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_address(context, builder, counters, *values), "acquire", 8)

    return types.int64(counters, types.intp), emit
