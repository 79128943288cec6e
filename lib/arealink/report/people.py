"""The first screen of a run in which a person may have many records."""

from collections import Counter

from arealink.method.decide.overview import LARGEST, SURENESS
from arealink.report.results import Results

MOST_ROWS = 12


def people_tables(results: Results) -> dict[str, list[tuple[str, int]]]:
    """By title, each table's labels and numbers of people. A run of an earlier release has none."""
    sizes, sources, sureness = Counter[str](), Counter[str](), Counter[float]()
    for row in results.aggregates.get("clusters", ()):
        sizes[f"{row['size']}{' or more' * (row['size'] == LARGEST)}"] += row["count"]
        sources[" and ".join(row["sources"]) + " alone" * (len(row["sources"]) == 1)] += row["count"]
        sureness[row["sure_from"]] += row["count"] * (row["size"] > 1)
    if not sizes:
        return {}
    overlap, (low, high) = sources.most_common(MOST_ROWS), SURENESS
    overlap += [("other combinations", sources.total() - sum(count for _, count in overlap))] * (
        len(sources) > MOST_ROWS
    )
    bands = {0: f"under {low}", low: f"{low} to {high}", high: f"{high} or more"}
    return {
        "Records of one person": list(sizes.items()),
        **({"Found in": overlap} if results.sides[1:] else {}),
        "Probability of a cluster’s least likely pair": [(label, sureness[start]) for start, label in bands.items()],
    }
