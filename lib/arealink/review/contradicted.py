"""The labels and answers of a run that its data strongly contradict. Some of them are slips."""

from arealink.method.tables import among, take, texts, to_numpy, whole
from arealink.pipeline.decide.rows import LABELLED
from arealink.review.known import pairs_in
from arealink.runs.finished import Finished
from arealink.runs.names import IDS, Pair

UNLIKELY = 0.01
"""The label's probability, by its pair's own fields."""


def contradicted(run: Finished) -> list[tuple[Pair, bool]]:
    """Each such pair, and whether it is labelled a match."""
    found: list[tuple[Pair, bool]] = []
    for pairs in run.named_pairs(["probability", "pair_probability", "flag"]):
        match, alone = to_numpy(pairs["probability"]) > 0.5, to_numpy(pairs["pair_probability"])
        rows = among(pairs["flag"], texts([LABELLED])) & (abs(match - alone) > 1 - UNLIKELY)
        for name in IDS:  # a rival that is linked is reason enough to reject a pair
            rows &= match | ~among(pairs[name], whole(take(pairs[name], match)))
        found += zip(pairs_in(take(pairs, rows)), match[rows].tolist(), strict=True)
    return found
