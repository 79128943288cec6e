"""Processor instructions that numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import boolean, void
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def popcount(_: Any, bits: Any) -> Any:
    return bits(bits), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return bits(bits), lambda context, builder, _signature, arguments: builder.cttz(
        arguments[0], context.get_constant(boolean, True)
    )


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, address: Any) -> Any:
    """Start fetching the memory at an address into the cache."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        call = builder.module.declare_intrinsic("llvm.prefetch", [pointer], signature)
        builder.call(call, [builder.inttoptr(arguments[0], pointer), number(0), number(3), number(1)])

    return void(address), generate
