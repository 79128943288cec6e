"""How the page writes numbers."""

import math

NOTHING = "–"


def count(value: float | None) -> str:
    return NOTHING if value is None else f"{value:,.0f}"


def about(value: float) -> str:
    """An estimated count, with a decimal where it is small."""
    return f"{value:.1f}".removesuffix(".0") if abs(value) < 9.95 else count(value)


def up_to(low: float, high: float | None) -> str:
    """An interval, whose upper end is None or NaN where nothing bounds it."""
    return f"{about(low)} or more" if high is None or math.isnan(high) else f"{about(low)} to {about(high)}"


def percent(value: float, of: float = 1) -> str:
    """With the digits that it takes to tell a share from none, and from all."""
    if not of:
        return NOTHING
    share = value / of
    gap = min(share, 1 - share)
    if gap <= 0:
        return f"{share:.0%}"
    if gap < 1e-5:
        return "<0.001%" if share < 0.5 else ">99.999%"
    return f"{share:.{min(max(-1 - math.floor(math.log10(gap)), 1), 3)}%}"


def probability(value: float) -> str:
    return f"{value:.4f}" if value >= 0.001 or value == 0 else f"{value:.1e}".replace("e-0", "e-")


def signed(value: float, digits: int = 1) -> str:
    rounded = round(value, digits)
    return f"{rounded:+,.{digits}f}".replace("-", "\N{MINUS SIGN}") if rounded else f"{0:.{digits}f}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def place(value: float, low: float = 0, high: float = 1) -> float:
    """How far along a bar a value lies, in per cent."""
    return round(100 * min(max((value - low) / ((high - low) or 1), 0), 1), 2)


FILTERS = {
    function.__name__: function for function in (count, about, up_to, percent, probability, signed, p_value, place)
}
