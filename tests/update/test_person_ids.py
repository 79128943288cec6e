"""People's ids through full linkages into one folder, where labels dictate the clusters."""

import pandas as pd

import arealink

CONFIG = {"id": "id", "passes": [["name"]], "fields": {"name": "surname"}}


def link(folder, *people):
    """Each person is a string of their records' ids. Returns each person's id, and this revision's changes."""
    ids = [own for person in people for own in person]
    table = pd.DataFrame({"id": ids, "name": [own * 5 for own in ids]})
    pairs = [(person[0], own, "match") for person in people for own in person[1:]]
    labels = pd.DataFrame(pairs, columns=["id_left", "id_right", "label"])
    result = arealink.link(table, None, CONFIG, labels=labels, out=folder)
    cluster = result.records.set_index("id").cluster
    assert all(cluster[list(person)].nunique() == 1 for person in people) and cluster.nunique() == len(people)
    changes = pd.read_parquet(folder / "changes") if (folder / "changes").exists() else pd.DataFrame({"revision": []})
    changes = changes[changes.revision == result.summary["revision"]].astype(object).fillna("")
    return [cluster[person[0]] for person in people], sorted(
        map(tuple, changes.iloc[:, [1, 3, 4, 5]].to_numpy())
    ) if len(changes) else []


def test_ids_stay_through_new_records_merges_splits_and_removals(tmp_path):
    run = tmp_path / "run"
    assert link(run, "mn", "pqr", "z") == (["m", "p", "z"], [])
    # A new record takes its person's id, though its own sorts first.
    assert link(run, "amn", "pqr", "z", "bcd") == (["m", "p", "z", "b~2"], [])
    # The older id survives a merge, though the newer person has more records.
    assert link(run, "amn", "pqr", "bcdz") == (["m", "p", "z"], [("merge", own, "b~2", "z") for own in "bcd"])
    # The larger part keeps the id, though it was named after a record of the other.
    assert link(run, "amn", "p", "qr", "bcdz") == (["m", "p~4", "p", "z"], [("split", "p", "p", "p~4")])
    assert link(run, "amn", "qr", "bcdz") == (["m", "p", "z"], [("removal", "p", "p~4", "")])
    # No id is used again.
    assert link(run, "amn", "p", "qr", "bcd", "z")[0] == ["m", "p~6", "p", "z", "z~6"]
