"""Records and figures as a terminal shows them."""

from collections.abc import Sequence

from rich.cells import cell_len

WIDEST = 40


def percent(probability: float) -> str:
    return f"{probability:.1e}" if 0 < probability < 1e-4 else f"{probability:.4f}"


def safe(text: str) -> str:
    """Text that cannot steer a terminal: control and direction characters are spelt out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def as_table(rows: Sequence[Sequence[str]], numbers: Sequence[int] = ()) -> list[str]:
    """Aligned lines. A cell wider than WIDEST is shown whole, and pushes only its own line along."""
    cells = [[safe(cell) for cell in row] for row in rows]
    widths = [min(max(map(cell_len, column)), WIDEST) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        space = " " * (widths[column] - cell_len(cell))
        return space + cell if column in numbers else cell + space

    return ["  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in cells]
