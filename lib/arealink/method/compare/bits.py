"""Processor instructions on bits, which numba does not offer."""

from typing import Any

from numba import boolean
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
