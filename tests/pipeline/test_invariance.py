"""What must not change a link: the order of rows, how the work is cut up, and which file comes first."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from arealink.engines import relays
from arealink.method import partitions, tasks
from arealink.pipeline.score import regroup
from arealink.runs.finished import Finished
from arealink.schemas.stages import Counted
from pipeline.runs import assert_same, assert_sound, census, rewrite, run, save

CARDINALITIES = {
    "one-to-one": (True, True),
    "many-to-one": (True, False),
    "one-to-many": (False, True),
    "many-to-many": (False, False),
}
"""Whether a left id, and a right id, is in one link at most."""


def shuffled(table):
    return table.take(np.random.default_rng(0).permutation(len(table)))


@pytest.fixture(scope="module")
def tangled(data):
    """Both files, with duplicates, and with enough wrong and missing areas that many rivals lie in other partitions."""
    tables = []
    for step, table in ((9, data.census), (11, data.survey)):
        copies = rewrite(table.slice(0, 60), id=lambda k, row: row["id"] + "x", phone=lambda k, row: None)
        table = pa.concat_tables([table.cast(copies.schema), copies])
        tables.append(rewrite(table, area=lambda k, row, n=step: [None, "002"][k % n] if k % n < 2 else row["area"]))
    return tables


@pytest.mark.parametrize("cardinality", [*CARDINALITIES, "deduplication"])
def test_neither_row_order_nor_partitions_change_anything(tangled, tmp_path, monkeypatch, cardinality):
    monkeypatch.setattr(partitions, "LOCALITY_RECORDS", 250)
    monkeypatch.setattr(relays, "MANY_TASKS", 8)
    dedupe = cardinality == "deduplication"
    tables, config = ([pa.concat_tables(tangled)], {}) if dedupe else (tangled, {"cardinality": cardinality})
    whole = run(*[*tables, None][:2], census(**config, work={"partitions": 1}), tmp_path / "whole")
    cut = run(*[*map(shuffled, tables), None][:2], census(**config, work={"partitions": 30}), tmp_path / "cut")
    counted = Finished.at(str(cut.folder)).stage("count", Counted)
    assert len(counted.partitions) > 8 and len(counted.tasks) > 20
    assert_sound(cut, *tables)
    assert_same(whole, cut)
    for side, once in enumerate(CARDINALITIES.get(cardinality, ())):
        assert (max(Counter(pair[side] for pair in cut.links).values()) == 1) == once


@pytest.mark.parametrize("cardinality", ["one-to-one", "many-to-one", "many-to-many"])
def test_swapping_the_files_changes_nothing(tangled, tmp_path, cardinality):
    forward = run(*tangled, census(cardinality=cardinality), tmp_path / "forward")
    back = run(*tangled[::-1], census(cardinality="-".join(cardinality.split("-")[::-1])), tmp_path / "back")
    assert forward.links == {pair[::-1] for pair in back.links}
    turned = {pair[::-1]: row["probability"] for pair, row in back.pairs.items()}
    assert {pair: row["probability"] for pair, row in forward.pairs.items()} == pytest.approx(turned, abs=1e-4)


def test_a_file_in_several_parts_is_the_same_file(data, plain, paths, tmp_path):
    for start in range(0, len(data.census), 500):
        save(data.census.slice(start, 500), tmp_path / "parts" / f"{start}.parquet")
    assert_same(plain, run(str(tmp_path / "parts"), paths[1], census(), tmp_path / "run"))


@pytest.mark.parametrize("dedupe", [False, True])
def test_a_giant_component_is_split_with_a_warning_and_no_false_link(tangled, tmp_path, monkeypatch, dedupe):
    monkeypatch.setattr(partitions, "LOCALITY_RECORDS", 250)
    tables = [pa.concat_tables(tangled)] if dedupe else tangled
    whole = run(*[*tables, None][:2], census(work={"partitions": 12}), tmp_path / "whole")
    monkeypatch.setattr(regroup, "LARGEST_COMPONENT", 3)
    split = run(*[*tables, None][:2], census(work={"partitions": 12}), tmp_path / "split")
    assert_sound(split, *tables)
    assert any("giant" in warning for warning in split.summary["warnings"])
    lost = [split.pairs[pair] for pair in whole.links if split.pairs[pair]["decision"] == "nonlink"]
    assert all(pair["flag"] == "likely duplicate" for pair in lost)
    assert len(split.links & whole.links) > 0.8 * len(whole.links)
    if not dedupe:
        assert all(len({pair[side] for pair in split.links}) == len(split.links) for side in (0, 1))


SKEWS = {
    "one big block": ({"zip": lambda k, row: "99999" if k % 3 else row["zip"]}, {}),
    "half in one area": ({"area": lambda k, row: "001" if k % 2 else f"{k % 40:03}"}, {"passes": ["area", "dob"]}),
    "no area": ({"zip": lambda k, row: "99999" if k % 3 else row["zip"]}, {"area": None, "passes": ["zip", "dob"]}),
}


@pytest.mark.parametrize("skew", SKEWS)
def test_skewed_work_is_cut_evenly_with_the_unsplit_result(data, tmp_path, monkeypatch, skew):
    monkeypatch.setattr(partitions, "LOCALITY_RECORDS", 300)
    monkeypatch.setattr(tasks, "RECORD_COST", 1)  # so that, as at full size, pairs are most of the cost
    columns, changes = SKEWS[skew]
    tables = [rewrite(table, **columns) for table in (data.census, data.survey)]
    whole = run(*tables, census(**changes, work={"partitions": 1}), tmp_path / "whole")
    cut = run(*tables, census(**changes, work={"partitions": 12}), tmp_path / "cut")
    counted = Finished.at(str(cut.folder)).stage("count", Counted)
    counts = pa.concat_tables(counted.counts.tables())
    pairs = np.bincount(counts["task"].to_numpy(), counts["count"].to_numpy())
    records = [part.rows for part in counted.records.parts]
    assert len(counted.tasks.cut) and len(pairs) >= 10 and len(records) >= 4
    assert pairs.max() <= 3 * np.median(pairs)
    assert max(records) <= 2 * partitions.LOCALITY_RECORDS
    assert_same(whole, cut)
