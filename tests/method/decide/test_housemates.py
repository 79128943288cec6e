import numpy as np

from arealink.method.decide.housemates import ALONE, LINKED, UNLINKED, household_status, together


def test_household_status_leaves_out_the_record_itself_and_its_duplicates():
    household, member = np.array([0, 0, 2, 3, 3, 5, 5]), np.array([0, 1, 2, 3, 4, 5, 5])
    found = household_status(household, member, np.array([0.99, 0.1, 0.99, 0.2, 0.3, 0.99, 0.99]), np.arange(7))
    assert found.tolist() == [UNLINKED, LINKED, ALONE, UNLINKED, UNLINKED, ALONE, ALONE]


def test_together_needs_a_likely_edge_between_the_households_by_two_other_records():
    rng = np.random.default_rng(0)
    left, right = np.nonzero(rng.random((30, 30)) < 0.2)
    likely = rng.random(len(left)) < 0.3
    expected = [
        any(
            (a // 3, b // 4) == (i // 3, j // 4) and a != i and b != j
            for a, b in zip(left[likely], right[likely], strict=True)
        )
        for i, j in zip(left, right, strict=True)
    ]
    ends = np.stack([left, right + 400], axis=1)
    assert together(ends, ends // [3, 4], likely).tolist() == expected
    assert 0 < sum(expected) < len(expected)
