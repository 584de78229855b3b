"""Fixed-width vectors for Numba loops.

Numba vectorises a simple loop, but will not keep a tile of sums in registers across one. These
intrinsics expose LLVM's portable vectors, which it splits to fit AVX2, AVX-512 or NEON. Positions
are flat indices into C-contiguous arrays, and are not checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, values: Any, vector: Any) -> Any:
    array, at = values[:2]
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), context.get_value_type(vector).as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, mask)


def _spread(builder: Any, value: Any, lanes: int) -> Any:
    single = ir.Constant(ir.VectorType(value.type, 1), ir.Undefined)
    return _shuffle(builder, builder.insert_element(single, value, ir.IntType(32)(0)), [0] * lanes)


def _is_float(value: Any) -> bool:
    return not isinstance(value.type.element, ir.IntType)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    """``lanes`` consecutive values."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, vector), align=1)

    return vector(array, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def broadcast(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    """One value of an array in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(_address(context, builder, array, values, array.dtype))
        return _spread(builder, value, lanes.literal_value)

    return Vector(array.dtype, lanes.literal_value)(array, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """A number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(builder, values[0], lanes.literal_value)

    return Vector(types.unliteral(value), lanes.literal_value)(value, lanes), emit


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, values, vector), align=1)

    return (types.void(array, types.intp, vector), emit) if array.dtype == vector.dtype else None


def _lanewise(operation: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, signature, values: operation(builder, *values)

    return apply


def _less(builder: Any, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)("<", a, b)


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b) if _is_float(a) else builder.add(a, b)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_less(builder, a, b), a, b)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_less(builder, b, a), a, b)


add = _lanewise(_add)
subtract = _lanewise(lambda builder, a, b: builder.fsub(a, b))
divide = _lanewise(lambda builder, a, b: builder.fdiv(a, b))
bit_and = _lanewise(lambda builder, a, b: builder.and_(a, b))
bit_or = _lanewise(lambda builder, a, b: builder.or_(a, b))
bit_xor = _lanewise(lambda builder, a, b: builder.xor(a, b))
minimum = _lanewise(_minimum)
maximum = _lanewise(_maximum)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c, fused where the processor can."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        name = f"llvm.fmuladd.v{a.lanes}f{a.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind] * 3), name
        )
        return builder.call(function, values)

    return a(a, a, a), emit


@intrinsic
def where_equal(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compare = builder.fcmp_ordered if _is_float(values[0]) else builder.icmp_signed
        return builder.select(compare("==", *values[:2]), *values[2:])

    return then(a, a, then, then), emit


@intrinsic
def zeros_like(typing: Any, vector: Any) -> Any:
    return vector(vector), lambda context, builder, signature, values: values[0].type(None)


@intrinsic
def to_float32(typing: Any, vector: Any) -> Any:
    """From float32 or unsigned lanes."""
    result = Vector(types.float32, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if vector == result:
            return values[0]
        return builder.uitofp(values[0], context.get_value_type(result))

    return result(vector), emit


def _across_lanes(operation: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value, half = values[0], vector.lanes // 2
            while half:
                low, high = (_shuffle(builder, value, range(i, i + half)) for i in (0, half))
                value, half = operation(builder, low, high), half // 2
            return builder.extract_element(value, ir.IntType(32)(0))

        return vector.dtype(vector), emit

    return reduce


lane_sum = _across_lanes(_add)
lane_min = _across_lanes(_minimum)
lane_max = _across_lanes(_maximum)


@intrinsic
def first_equal(typing: Any, a: Any, b: Any) -> Any:
    """The first lane in which two float vectors agree, or the number of lanes if none does."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("==", *values), ir.IntType(a.lanes))
        return builder.zext(builder.cttz(bits, ir.IntType(1)(0)), ir.IntType(64))

    return types.int64(a, a), emit


@intrinsic
def lanes_at_most(typing: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which a ≤ b."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(a.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, values: builder.cttz(*values, ir.IntType(1)(0))


def _splitter(lanes_of_part: Callable[[int, int], range]) -> Any:
    @intrinsic
    def split(typing: Any, vector: Any) -> Any:
        half = vector.lanes // 2
        pair = types.UniTuple(Vector(vector.dtype, half), 2)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            parts = [_shuffle(builder, values[0], lanes_of_part(part, half)) for part in (0, 1)]
            return context.make_tuple(builder, pair, parts)

        return pair(vector), emit

    return split


halves = _splitter(lambda part, half: range(part * half, (part + 1) * half))
evens_and_odds = _splitter(lambda part, half: range(part, 2 * half, 2))


@intrinsic
def lanes_sharing_bits(typing: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which a & b is not zero."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common = builder.icmp_unsigned("!=", builder.and_(*values), values[0].type(None))
        return builder.zext(builder.bitcast(common, ir.IntType(a.lanes)), ir.IntType(64))

    return types.int64(a, a), emit
