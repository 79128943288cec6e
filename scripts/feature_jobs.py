"""Jobs of many shapes, each using some feature of arealink, made from simulated files."""

import hashlib
import json
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import public_data

from arealink.simulate import generate

CENSUS = tomllib.loads((public_data.CONF / "census.toml").read_text())
SEED = 2027
FURTHER_ROLES = (
    "full_name", "business_name", "age", "number", "address", "unit", "town", "coordinates", "identifier", "category",
    "text",
)  # fmt: skip


@dataclass(frozen=True)
class Shape:
    sides: list[pd.DataFrame]
    changes: dict[str, Any] = field(default_factory=dict)
    """Top-level keys that replace those of conf/census.toml."""
    labels: pd.DataFrame | None = None
    csv: bool = False
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Further keys of [left] and [right]."""

    def write(self, folder: Path) -> None:
        """The files, job.toml and, if there are labels, labels.csv."""
        settings = {key: value for key, value in (CENSUS | self.changes).items() if key not in ("left", "right")}
        for side, table in zip(("left", "right"), self.sides, strict=False):
            path = folder / f"{side}.{'csv' if self.csv else 'parquet'}"
            (table.to_csv if self.csv else table.to_parquet)(path, index=False)
            settings[side] = {"path": path.name} | self.sources.get(side, {})
        (folder / "job.toml").write_text("".join(f"{key} = {_toml(value)}\n" for key, value in settings.items()))
        if self.labels is not None:
            self.labels.to_csv(folder / "labels.csv", index=False)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(item)}' for key, item in value.items())} }}"
    return json.dumps(value)


@cache
def simulated(records: int, areas: int = 550, zip_size: int = 300, seed: int = SEED) -> list[pd.DataFrame]:
    """The census, the survey and the truth."""
    data = generate(records=records, areas=min(areas, max(records // 50, 1)), zip_size=zip_size, seed=seed)
    return [table.to_pandas() for table in (data.census, data.survey, data.truth)]


def every_role(records: int) -> list[pd.DataFrame]:
    """Both files with a column for each further role. A match has the same value nine times in ten."""
    census, survey, truth = simulated(records)
    rng, donor = np.random.default_rng(SEED), simulated(2 * records, seed=SEED + 1)[0]
    size = len(donor)
    further = pd.DataFrame({
        "full_name": donor.first_name + " " + donor.last_name,
        "business_name": "The " + donor.last_name + rng.choice([" Brothers Ltd", " & Co.", " Services Inc"], size),
        "age": rng.integers(0, 95, size),
        "number": rng.integers(0, 12, size),
        "address": donor.house_number + " " + donor.street,
        "unit": "Apt " + pd.Series(rng.integers(1, 30, size)).astype(str),
        "town": rng.choice(donor.last_name.dropna().unique()[:400], size),
        "latitude": rng.uniform(50, 52, size),
        "longitude": rng.uniform(-2, 1, size),
        "identifier": pd.Series(rng.integers(10**8, 10**9, size)).astype(str),
        "category": rng.choice(list("ABCDEFG"), size),
        "text": rng.permutation(donor.street.to_numpy()),
    })  # fmt: skip
    partner = pd.Index(census.id).get_indexer(survey.id.map(truth.set_index("id_right").id_left))
    person = np.where(partner >= 0, partner, rng.integers(len(census), size, len(survey)))
    theirs = {
        name: column.to_numpy()[np.where(rng.random(len(survey)) < 0.9, person, rng.integers(size, size=len(survey)))]
        for name, column in further.items()
    }
    return [census.join(further), survey.assign(**theirs)]


def _fields(**changed: Any) -> dict[str, Any]:
    return {"fields": CENSUS["fields"] | changed}


def _twenty_fields(records: int) -> Shape:
    further = {role: {"role": role, "household": False} for role in FURTHER_ROLES}
    further["coordinates"]["column"] = ["latitude", "longitude"]
    return Shape(every_role(records), _fields(**further))


def _labelled(records: int) -> Shape:
    census, survey, truth = simulated(records)
    matches = truth.iloc[:: max(len(truth) // 5_000, 20)]
    others = matches.assign(id_right=np.roll(matches.id_right, 1))
    return Shape([census, survey], labels=pd.concat([matches.assign(label="match"), others.assign(label="nonmatch")]))


def _one_line(records: int, line: Callable[[pd.DataFrame], pd.Series], **parts: str) -> Shape:
    census, survey, _ = simulated(records)
    fields = {name: {"role": CENSUS["fields"][name], "left": "line", "left_part": part} for name, part in parts.items()}
    return Shape([census.assign(line=line(census)), survey], _fields(**fields))


def _levels(records: int, name: str, *levels: str, **more: str) -> Shape:
    return Shape(simulated(records)[:2], _fields(**{name: {"role": CENSUS["fields"][name], "levels": levels, **more}}))


def _written_every_way(records: int) -> Shape:
    """Full names by seven customs, rows that repeat an id, other codes, day numbers, hashes and a derived year."""
    data = generate(records=records, areas=min(550, max(records // 50, 1)), zip_size=300, seed=SEED, customs=True)
    census, survey = (
        table.assign(phone=table.phone.map(lambda own: hashlib.sha256(own.encode()).hexdigest(), "ignore"))
        for table in (data.census.to_pandas(), data.survey.to_pandas())
    )
    days = (pd.to_datetime(survey.dob, errors="coerce") - pd.Timestamp("1899-12-30")).dt.days
    survey = survey.assign(sex=survey.sex.map({"M": "1", "F": "2"}), dob=days, age=130 - days // 365)
    earlier = survey[::10].assign(street=np.roll(survey.street[::10], 1))
    fields = _fields(
        first_name={"role": "given_name", "column": "name", "part": "given", "values": 2},
        last_name={"role": "surname", "column": "name", "part": "surname", "values": 2},
        middle_initial={"role": "initial", "column": "name", "part": "middle"},
        sex={"role": "sex", "recode": {"right": {"1": "M", "2": "F"}}},
        phone={"role": "category", "household": True},
        born={"role": "number", "levels": ["within 1"]},
    )
    sources = {"left": {"derive": {"born": "year(dob)"}}, "right": {"derive": {"born": "2030 - age"}, "history": True}}
    return Shape([census, pd.concat([earlier, survey])], fields, sources=sources)


SHAPES: dict[str, Callable[[int], Shape]] = {
    "Plain": lambda n: Shape(simulated(n)[:2]),
    "CSV": lambda n: Shape(simulated(n)[:2], csv=True),
    "Labels": _labelled,
    "Deduplication": lambda n: Shape([pd.concat(simulated(n)[:2])]),
    "Blocks of 3": lambda n: Shape(simulated(n, zip_size=3)[:2]),
    "Blocks of 3,000": lambda n: Shape(simulated(n, areas=max(n // 3_000, 1), zip_size=3_000)[:2]),
    "5,000 areas": lambda n: Shape(simulated(n, areas=5_000)[:2]),
    "20 fields": _twenty_fields,
    "Names in one column": lambda n: _one_line(
        n, lambda t: t.first_name + " " + t.last_name, first_name="given", last_name="surname"
    ),
    "Addresses in one column": lambda n: _one_line(
        n, lambda t: t.house_number + " " + t.street, house_number="house_number", street="street"
    ),
    "Written every way": _written_every_way,
    "strcmp95": lambda n: _levels(n, "last_name", "strcmp95 0.92", "strcmp95 0.86"),
    "A Python function": lambda n: _levels(n, "last_name", "function 0.9", function="jellyfish:jaro_similarity"),
}
