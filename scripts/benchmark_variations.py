"""`init` and then `link`, with no edit, on simulated people whose files are written in other ways.

    python scripts/benchmark_variations.py [--records 20000] [--seed N] [NAME ...]

The plain files have seven columns: an id, two names, sex, birth date, area and street. Errors are false plus missed
links at the default cutoff.
"""

import argparse
import hashlib
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import arealink
from arealink.simulate import generate

COLUMNS = ["id", "first_name", "last_name", "sex", "dob", "area", "street"]
Frames = tuple[pd.DataFrame, pd.DataFrame]


def married(left: pd.DataFrame, right: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """The right file, in which four women in ten have another surname, and the one that each of those had."""
    changed = (right.sex == "F") & (np.random.default_rng(0).random(len(right)) < 0.4)
    taken = left.last_name.dropna().sample(len(right), random_state=0).to_numpy()
    return right.assign(last_name=right.last_name.mask(changed, taken)), right.last_name.where(changed)


def maiden_names(left: pd.DataFrame, right: pd.DataFrame) -> Frames:
    right, earlier = married(left, right)
    return left, right.assign(maiden_name=earlier)


def lists(left: pd.DataFrame, right: pd.DataFrame) -> Frames:
    right, earlier = married(left, right)
    return left, right.assign(
        last_name=[[*filter(pd.notna, both)] for both in zip(right.last_name, earlier, strict=True)]
    )


def codes(left: pd.DataFrame, right: pd.DataFrame) -> Frames:
    return left, right.assign(sex=right.sex.map({"M": "1", "F": "2"}), area="District " + right.area.str.lstrip("0"))


def day_numbers(left: pd.DataFrame, right: pd.DataFrame) -> Frames:
    return left, right.assign(dob=(pd.to_datetime(right.dob, errors="coerce") - pd.Timestamp("1899-12-30")).dt.days)


def hashed_street(left: pd.DataFrame, right: pd.DataFrame) -> Frames:
    def hashed(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(street=table.street.map(lambda own: hashlib.sha256(own.encode()).hexdigest(), "ignore"))

    return hashed(left), hashed(right)


def full_names(left: pd.DataFrame, right: pd.DataFrame) -> Frames:
    def joined(table: pd.DataFrame) -> pd.DataFrame:
        name = (table.first_name.fillna("") + " " + table.last_name.fillna("")).str.strip()
        return table.drop(columns=["first_name", "last_name"]).assign(name=name)

    return joined(left), joined(right)


def all_at_once(left: pd.DataFrame, right: pd.DataFrame) -> Frames:
    return day_numbers(*codes(*hashed_street(*lists(left, right))))


VARIATIONS: list[Callable[[pd.DataFrame, pd.DataFrame], Frames]] = [
    maiden_names,
    lists,
    codes,
    day_numbers,
    hashed_street,
    full_names,
    all_at_once,
]


def wrong(left: pd.DataFrame, right: pd.DataFrame, truth: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """The false and the missed pairs, and the seconds that `link` took."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{side}.parquet") for side in ("left", "right")]
        for table, path in zip((left, right), paths, strict=True):
            table.to_parquet(path, index=False)
        configuration, start = arealink.init(*paths), time.perf_counter()
        links = arealink.link(config=configuration).pairs.query("decision == 'link'")[["id_left", "id_right"]]
    return pd.concat([links, truth]).drop_duplicates(keep=False), time.perf_counter() - start


def main(records: int, seed: int, names: list[str]) -> None:
    made = generate(records=records, areas=20, seed=seed)
    frames, truth = (made.census.to_pandas()[COLUMNS], made.survey.to_pandas()[COLUMNS]), made.truth.to_pandas()
    plain, seconds = wrong(*frames, truth)
    print(
        f"| Files | Errors | Of the plain files' | Time |\n|---|---|---|---|\n"
        f"| plain | {len(plain):,} | | {seconds:.1f} s |"
    )

    def row(name: str, errors: pd.DataFrame, seconds: float) -> None:
        print(f"| {name} | {len(errors):,} | {len(errors) / len(plain):.0%} | {seconds:.1f} s |", flush=True)

    for variation in (each for each in VARIATIONS if each.__name__ in (names or [each.__name__])):
        row(variation.__name__.replace("_", " "), *wrong(*variation(*frames), truth))
    if "customs" in (names or ["customs"]):
        made = generate(records=records, areas=20, seed=seed, customs=True)
        columns, custom = ["id", "name", *COLUMNS[3:]], made.customs.to_pandas().set_index("id").custom
        errors, seconds = wrong(made.census.to_pandas()[columns], made.survey.to_pandas()[columns], truth)
        row("naming customs", errors, seconds)
        print("\n| Custom | True pairs | Errors, plain files | Errors, with the customs |\n|---|---|---|---|")
        for name, pairs in truth.id_left.map(custom).value_counts().items():
            shares = ((own.id_left.map(custom) == name).sum() / pairs for own in (plain, errors))
            print(f"| {name} | {pairs:,} | {' | '.join(f'{share:.1%}' for share in shares)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("names", nargs="*", help="variations, or customs; by default all")
    main(**vars(parser.parse_args()))
