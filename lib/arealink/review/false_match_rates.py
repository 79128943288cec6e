"""Belin and Rubin's estimate for a run, from a file of labels."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.labels.stated import label_rows, stated_pairs
from arealink.method.belin_rubin import false_match_rates
from arealink.method.grouping import starts_run
from arealink.method.tables import among, take, texts, to_numpy, whole
from arealink.runs.finished import Finished

STEP = 0.05
"""Weights are counted in bins this wide."""
CUTOFFS = 8


def belin_rubin(run: Finished, labels: str, seed: int = 0) -> dict[str, Any]:
    """False-match rates by cutoff, if each left record were linked to its pair of highest weight in pairs/.

    The labels that fall on such pairs are the calibration data. Within each class they must be a fair sample.
    """
    stated = stated_pairs(labels, label_rows(run.spec, labels, "--belin-rubin")).pairs
    lefts, bins = texts([left for left, _ in stated]), Counter[float]()
    known: dict[bool, list[float]] = {False: [], True: []}
    for part in run.named_pairs(["weight"]):
        best = _best_pairs(part)
        values, counts = np.unique(np.floor(to_numpy(best["weight"]) / STEP), return_counts=True)
        bins.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
        for row in take(best, among(best["id_left"], lefts)).to_pylist():
            if (label := stated.get((row["id_left"], row["id_right"]))) is not None:
                known[label[0]].append(row["weight"])
    if not bins:
        raise InputError(f"{run.folder.uri} has no pairs, so there are no weights to fit")
    edges, counts = np.array(sorted(bins.items()), float).T
    edges, above = edges * STEP, np.cumsum(counts[::-1])[::-1]
    false, true = (np.sort(known[match]) for match in (False, True))
    # From where false matches are commonest to where true ones are, and where as many pairs pass as the run links.
    span = [np.median(each) if len(each) else edges[0] for each in (false, true)]
    as_many = int(np.abs(above - run.summary["links"]).argmin())
    places = np.searchsorted(edges, np.round(np.linspace(span[0], span[1], CUTOFFS)))
    places = np.unique(np.append(np.minimum(places, len(edges) - 1), as_many))
    rates = false_match_rates(false, true, edges + STEP / 2, counts, edges[places], seed)
    return {
        "labels": {"match": len(true), "nonmatch": len(false), "unused": len(stated) - len(true) - len(false)},
        "pairs": int(above[0]),
        "overlap": rates.overlap,
        "shift": rates.shift,
        "curves": {
            name: {key: float(values[k]) for key, values in vars(rates.curves).items()}
            for k, name in enumerate(("nonmatch", "match"))
        },
        "cutoffs": [
            {
                "weight": round(float(edges[place]), 2),
                "pairs": int(above[place]),
                "as_many_as_linked": bool(place == as_many),
                "false_share": {name: float(getattr(rates, name)[k]) for name in ("estimate", "low", "high")},
            }
            for k, place in enumerate(places)
        ],
    }


def _best_pairs(pairs: pa.Table) -> pa.Table:
    pairs = pairs.sort_by([("id_left", "ascending"), ("weight", "descending"), ("id_right", "ascending")])
    return take(pairs, starts_run(to_numpy(whole(pairs["id_left"]).dictionary_encode().indices)))
