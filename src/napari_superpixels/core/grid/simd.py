"""Compiles the functions of `lanes.py` to LLVM's vectors, which it fits to any processor."""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from . import lanes
from .lanes import LANES

_INDEX = ir.IntType(32)
_ARITHMETIC = {
    operator.add: ("fadd", "add"),
    operator.sub: ("fsub", "sub"),
    operator.mul: ("fmul", "mul"),
    operator.truediv: ("fdiv", None),
    operator.and_: (None, "and_"),
    operator.or_: (None, "or_"),
}
_COMPARISONS = {
    operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.eq: "==", operator.ne: "!="
}  # fmt: skip


class Vector(types.Type):
    """numba's type for lanes of one dtype."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


class _Code:
    """One call as it is compiled: its arguments, and the steps that several functions share."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.kinds, self.result = signature.args, signature.return_type

    def number(self, position: int, dtype: Any = types.int64) -> Any:
        return self.context.cast(self.builder, self.values[position], self.kinds[position], dtype)

    def vector(self, position: int, dtype: Any) -> Any:
        if isinstance(self.kinds[position], Vector):
            return self.values[position]
        return self.spread(self.number(position, dtype))

    def spread(self, number: Any) -> Any:
        blank = ir.VectorType(number.type, LANES)(ir.Undefined)
        return self.shuffle(self.builder.insert_element(blank, number, _INDEX(0)), [0] * LANES)

    def shuffle(self, vector: Any, order: Any, second: Any = None) -> Any:
        return self.builder.shuffle_vector(vector, second or vector, _indices(order))

    def address(self, position: int, start: Any, count: Any = None) -> Any:
        """Of lanes in an array. NUMBA_BOUNDSCHECK sees this through reads of their two ends."""
        kind, array, builder = self.kinds[position], self.values[position], self.builder
        if self.context.enable_boundscheck:
            read = self.context.get_function(operator.getitem, kind.dtype(kind, types.uint64))
            for offset in (start.type(1), start.type(LANES) if count is None else count):
                read(builder, (array, builder.sub(builder.add(start, offset), start.type(1))))
        data = self.context.make_array(kind)(self.context, builder, array).data
        vector = ir.VectorType(self.context.get_data_type(kind.dtype), LANES)
        return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        module, kind = self.builder.module, ir.FunctionType(result, [a.type for a in arguments])
        function = module.globals.get(name) or ir.Function(module, kind, name)
        return self.builder.call(function, arguments)

    def compare(self, sign: str, dtype: Any, one: Any, other: Any) -> Any:
        if isinstance(dtype, types.Float):
            return self.builder.fcmp_ordered(sign, one, other)
        signed = getattr(dtype, "signed", False)
        return (self.builder.icmp_signed if signed else self.builder.icmp_unsigned)(
            sign, one, other
        )

    def extreme(self, sign: str, dtype: Any, one: Any, other: Any) -> Any:
        return self.builder.select(self.compare(sign, dtype, one, other), one, other)

    def bits(self) -> Any:
        return self.builder.bitcast(self.values[0], ir.IntType(LANES))

    def fold(self, combine: Callable[[Any, Any], Any]) -> Any:
        vector, length = self.values[0], LANES
        while length := length // 2:
            vector = combine(*(self.shuffle(vector, range(i, i + length)) for i in (0, length)))
        return self.builder.extract_element(vector, _INDEX(0))


def _indices(order: Any) -> Any:
    return ir.VectorType(_INDEX, len(order))(list(order))


def _teach(function: Any, typer: Any, emit: Callable[[_Code], Any], *kinds: Any) -> None:
    type_callable(function)(lambda context: typer)
    lower_builtin(function, *kinds)(lambda *call: emit(_Code(*call)))


def _teach_operator(function: Any) -> None:
    def typer(one: Any, other: Any) -> Any:
        vectors = {kind for kind in (one, other) if isinstance(kind, Vector)}
        if len(vectors) != 1:
            return None
        return Vector(types.boolean) if function in _COMPARISONS else vectors.pop()

    def emit(code: _Code) -> Any:
        dtype = next(kind.dtype for kind in code.kinds if isinstance(kind, Vector))
        pair = code.vector(0, dtype), code.vector(1, dtype)
        if function in _COMPARISONS:
            return code.compare(_COMPARISONS[function], dtype, *pair)
        name = _ARITHMETIC[function][not isinstance(dtype, types.Float)]
        return getattr(code.builder, str(name))(*pair)

    _teach(function, typer, emit, Vector, Vector)
    for kinds in ((Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(lambda *call: emit(_Code(*call)))


def _load(code: _Code) -> Any:
    values = code.builder.load(code.address(0, code.number(1)), align=1)
    if code.result.dtype == types.boolean:
        return code.builder.icmp_unsigned("!=", values, values.type(None))
    return values


def _store(code: _Code) -> Any:
    builder, values, count = code.builder, code.values[2], code.number(3)
    count = code.extreme("<", types.int64, count, count.type(LANES))
    address = code.address(0, code.number(1), count)
    # A masked store is slow on older processors, so only the end of a row takes one.
    with builder.if_else(builder.icmp_signed("==", count, count.type(LANES)), True) as (
        whole,
        part,
    ):
        with whole:
            builder.store(values, address, align=1)
        with part:
            limit = code.spread(builder.trunc(count, _INDEX))
            wanted = builder.icmp_signed("<", _indices(range(LANES)), limit)
            name = f"llvm.masked.store.v{LANES}{values.type.element.intrinsic_name}.p0"
            code.call(name, ir.VoidType(), values, address, _INDEX(1), wanted)
    return code.context.get_dummy_value()


def _cast(code: _Code) -> Any:
    old, new, values = code.kinds[0].dtype, code.result.dtype, code.values[0]
    signed = getattr(old, "signed", False)
    if old == new:
        return values
    if isinstance(new, types.Float):
        name = "sitofp" if signed else "uitofp"
    elif isinstance(old, types.Float):
        name = "fptosi"
    elif new.bitwidth < getattr(old, "bitwidth", 1):
        name = "trunc"
    else:
        name = "sext" if signed else "zext"
    return getattr(code.builder, name)(values, code.context.get_value_type(code.result))


def _shift(code: _Code) -> Any:
    moved = fill = code.vector(2, code.result.dtype)
    by = code.number(1)
    for step in (1, 2, 4, 8, -1, -2, -4, -8):  # LLVM keeps the one that a constant asks for
        order = [i - step if 0 <= i - step < LANES else LANES + i for i in range(LANES)]
        chosen = code.builder.icmp_signed("==", by, by.type(step))
        moved = code.builder.select(chosen, code.shuffle(code.values[0], order, fill), moved)
    return moved


@cache
def _set_bits() -> bytes:
    """For each byte, the places of its set bits, in 8 bytes."""
    places = ([bit for bit in range(8) if byte >> bit & 1] for byte in range(256))
    return b"".join(bytes(place).ljust(8, b"\0") for place in places)


def _list_where(code: _Code) -> Any:
    builder, count, byte = code.builder, code.number(3), ir.IntType(8)
    code.address(2, count)
    table = code.context.insert_const_bytes(builder.module, _set_bits(), "set_bits")
    table = builder.bitcast(table, ir.VectorType(byte, 8).as_pointer())
    data = code.context.make_array(code.kinds[2])(code.context, builder, code.values[2]).data
    bits = builder.zext(code.bits(), count.type)
    for first in range(0, LANES, 8):
        eight = builder.and_(builder.lshr(bits, bits.type(first)), bits.type(255))
        start = code.spread(builder.add(code.number(1, types.int32), _INDEX(first)))
        places = builder.zext(
            builder.load(builder.gep(table, [eight]), align=1), _indices(range(8)).type
        )
        found = builder.add(places, code.shuffle(start, range(8)))
        builder.store(
            found, builder.bitcast(builder.gep(data, [count]), found.type.as_pointer()), align=1
        )
        count = builder.add(count, builder.ctpop(eight))
    return count


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.ndim == 1 and array.layout == "C"


for _function in (*_ARITHMETIC, *_COMPARISONS):
    _teach_operator(_function)

_ANY = types.Any
# fmt: off
_teach(lanes.load, lambda array, start: Vector(array.dtype) if _is_flat(array) else None,
       _load, _ANY, _ANY)
_teach(lanes.store,
       lambda array, start, values, count:
           types.none if _is_flat(array) and array.dtype == values.dtype else None,
       _store, _ANY, _ANY, _ANY, _ANY)
_teach(lanes.spread, lambda value: Vector(value), lambda code: code.spread(code.values[0]), _ANY)
_teach(lanes.steps, lambda: Vector(types.int32), lambda code: _indices(range(LANES)))
_teach(lanes.cast, lambda values, dtype: Vector(dtype.dtype), _cast, _ANY, _ANY)
_teach(lanes.where, lambda condition, values, otherwise: values,
       lambda code: code.builder.select(*code.values[:2], code.vector(2, code.result.dtype)),
       _ANY, _ANY, _ANY)
for _function, _sign in ((lanes.lesser, "<"), (lanes.greater, ">")):
    _teach(_function, lambda values, others: values,
           lambda code, sign=_sign: code.extreme(  # type: ignore[misc]
               sign, code.result.dtype, code.values[0], code.vector(1, code.result.dtype)),
           _ANY, _ANY)
_teach(lanes.root, lambda values: values,
       lambda code: code.call(f"llvm.sqrt.v{LANES}f32", code.values[0].type, code.values[0]), _ANY)
_teach(lanes.shift, lambda values, by, fill: values, _shift, _ANY, _ANY, _ANY)
_teach(lanes.lane, lambda values, index: values.dtype,
       lambda code: code.builder.extract_element(*code.values), _ANY, _ANY)
_teach(lanes.total, lambda values: values.dtype,
       lambda code: code.fold(
           code.builder.fadd if isinstance(code.result, types.Float) else code.builder.add), _ANY)
_teach(lanes.highest, lambda values: values.dtype,
       lambda code: code.fold(lambda *pair: code.extreme(">", code.result, *pair)), _ANY)
_teach(lanes.any_true, lambda condition: types.boolean,
       lambda code: code.builder.icmp_unsigned("!=", code.bits(), ir.IntType(LANES)(0)), _ANY)
_teach(lanes.list_where,
       lambda condition, start, listed, count:
           types.int64 if _is_flat(listed) and listed.dtype == types.int32 else None,
       _list_where, _ANY, _ANY, _ANY, _ANY)
# fmt: on
