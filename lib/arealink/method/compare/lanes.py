"""Lanes: `LANES` numbers that compiled code works on at once, in the processor's vector registers.

numba vectorises only simple loops, and widens their numbers to 64 bits. Lanes keep their type. Operators work lane by
lane, and a plain number stands for itself in every lane. A comparison gives a mask: bytes of 255 or 0.
`>>` shifts zeros in, and `/` is for floats. For a plain truth value, `-value` is its mask.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 32
Lanes: TypeAlias = Any
instruction: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
_I32 = ir.IntType(32)


class _Type(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any) -> None:
        self.number = number
        super().__init__(f"Lanes({number})")


@register_model(_Type)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Type) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.number).get_value_type(), LANES))


_MASK = _Type(types.uint8)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: _Type) -> Any:
    if isinstance(kind, _Type):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, lanes.number), _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, LANES), None))


def _common(*kinds: Any) -> _Type | None:
    """The one type of the operands that are lanes, if the others are numbers."""
    lanes = {kind for kind in kinds if not isinstance(kind, types.Number)}
    return next(iter(lanes)) if len(lanes) == 1 and all(isinstance(kind, _Type) for kind in lanes) else None


def _holds(builder: Any, number: Any, sign: str, a: Any, b: Any) -> Any:
    if isinstance(number, types.Float):
        return builder.fcmp_ordered(sign, a, b)
    return (builder.icmp_signed if number.signed else builder.icmp_unsigned)(sign, a, b)


def _compare(sign: str, builder: Any, number: Any, a: Any, b: Any) -> Any:
    return builder.sext(_holds(builder, number, sign, a, b), ir.VectorType(ir.IntType(8), LANES))


def _choose(sign: str, builder: Any, number: Any, a: Any, b: Any) -> Any:
    return builder.select(_holds(builder, number, sign, a, b), a, b)


def _calculate(name: str, builder: Any, number: Any, a: Any, b: Any) -> Any:
    return getattr(builder, "f" * isinstance(number, types.Float) + name)(a, b)


def _define(function: Any, generate: Callable[..., Any], result: _Type | None = None) -> None:
    def typer(a: Any, b: Any) -> _Type | None:
        return _common(a, b) and (result or _common(a, b))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes: Any = _common(*signature.args)
        a, b = (_as_lanes(context, builder, *each, lanes) for each in zip(values, signature.args, strict=True))
        return generate(builder, lanes.number, a, b)

    type_callable(function)(lambda _: typer)
    for kinds in ((_Type, _Type), (_Type, types.Number), (types.Number, _Type)):
        lower_builtin(function, *kinds)(lower)


for _name in ("add", "sub", "mul", "and_", "or_", "xor", "lshift", "rshift", "truediv"):
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name.rstrip('_')}")):
        _define(_function, partial(_calculate, {"lshift": "shl", "rshift": "lshr", "truediv": "div"}.get(_name, _name)))
for _name, _sign in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), partial(_compare, _sign), _MASK)
_define(min, partial(_choose, "<"))
_define(max, partial(_choose, ">"))
type_callable(operator.invert)(lambda _: lambda a: a if isinstance(a, _Type) else None)
lower_builtin(operator.invert, _Type)(lambda _context, builder, _signature, values: builder.not_(values[0]))


@instruction
def as_written(_: Any) -> Any:
    """Keep the compiler from unrolling or vectorising the calling function's loops, as `load` and `store` do.

    They are short or work on lanes already, so its checks and remainders would cost more than it gains.
    """
    return types.void(), lambda _context, builder, _signature, _values: builder.function.attributes.add("optsize")


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.function.attributes.add("optsize")
    kind, array = signature.args[0], context.make_array(signature.args[0])(context, builder, values[0])
    index = zip(cgutils.unpack_tuple(builder, values[1]), signature.args[1], strict=True) if kind.ndim > 1 else None
    places = [context.cast(builder, *each, types.intp) for each in index or [(values[1], signature.args[1])]]
    item = cgutils.get_item_pointer(context, builder, kind, array, places)
    return builder.bitcast(item, context.get_value_type(_Type(kind.dtype)).as_pointer())


@instruction
def load(_: Any, array: Any, index: Any) -> Any:
    """The items of a C-ordered array from `index` on. No bound is checked, so its rows must be whole lanes long."""
    return _Type(array.dtype)(array, index), lambda context, builder, signature, values: builder.load(
        _pointer(context, builder, signature, values), align=1
    )


@instruction
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = _as_lanes(context, builder, values[2], value, _Type(array.dtype))
        builder.store(lanes, _pointer(context, builder, signature, values), align=1)

    return types.void(array, index, value), generate


@instruction
def every(_: Any, value: Any) -> Any:
    """A number in every lane."""
    return _Type(value)(value), lambda context, builder, _signature, values: _as_lanes(
        context, builder, values[0], value, _Type(value)
    )


@instruction
def widen(_: Any, lanes: Any, to: Any) -> Any:
    """Lanes of whole numbers that are not negative, as a wider NumPy type."""
    result = _Type(to.instance_type)
    name = "uitofp" if isinstance(result.number, types.Float) else "zext"
    return result(lanes, to), lambda context, builder, _signature, values: getattr(builder, name)(
        values[0], context.get_value_type(result)
    )


@instruction
def beside(_: Any, low: Any, high: Any) -> Any:
    """Lanes twice as wide, each holding one of `low` under one of `high`."""
    result = _Type(types.Integer.from_bitwidth(2 * low.number.bitwidth, signed=False))
    order = ir.Constant(ir.VectorType(_I32, 2 * LANES), [k // 2 + k % 2 * LANES for k in range(2 * LANES)])
    return result(low, high), lambda context, builder, _signature, values: builder.bitcast(
        builder.shuffle_vector(*values, order), context.get_value_type(result)
    )


def _is_set(builder: Any, mask: Any) -> Any:
    return builder.icmp_signed("<", mask, ir.Constant(mask.type, None))


@instruction
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    result: Any = _common(a, b)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        choices = (_as_lanes(context, builder, *each, result) for each in zip(values[1:], (a, b), strict=True))
        return builder.select(_is_set(builder, values[0]), *choices)

    return result(mask, a, b), generate


@instruction
def bits_of(_: Any, mask: Any) -> Any:
    """A mask as one number, with a bit for each lane."""
    return types.int64(mask), lambda _context, builder, _signature, values: builder.zext(
        builder.bitcast(_is_set(builder, values[0]), ir.IntType(LANES)), ir.IntType(64)
    )


def _count_bits(name: str, kind: Any, *more: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        suffix = f"v{LANES}i{kind.number.bitwidth}" if isinstance(kind, _Type) else f"i{kind.bitwidth}"
        shape = ir.FunctionType(values[0].type, [value.type for value in (*values, *more)])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.{suffix}"), [*values, *more]
        )

    return kind(kind), generate


@instruction
def popcount(_: Any, bits: Any) -> Any:
    """Of lanes, or of a plain number."""
    return _count_bits("ctpop", bits)


@instruction
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set, or the number of bits if none is. Of lanes, or of a plain number."""
    return _count_bits("cttz", bits, cgutils.false_bit)


@instruction
def prefetch(_: Any, address: Any) -> Any:
    """Start fetching the memory at an address into the cache."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        call = builder.module.declare_intrinsic(
            "llvm.prefetch", [pointer], ir.FunctionType(ir.VoidType(), [pointer, *[_I32] * 3])
        )
        builder.call(call, [builder.inttoptr(values[0], pointer), _I32(0), _I32(3), _I32(1)])

    return types.void(address), generate
