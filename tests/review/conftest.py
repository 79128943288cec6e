"""Small simulated runs. A test that answers anything works on its own copy."""

import csv
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arealink.cli import main
from arealink.config import load
from arealink.files.storage import Folder
from arealink.pipeline.link import Request, begin
from arealink.review.records import Records
from arealink.runs.finished import Finished
from arealink.simulate import generate
from arealink.spec.linkage import Spec

CENSUS = Path(__file__).parents[2] / "conf" / "census.toml"
AWKWARD_IDS = ["=1+1", "007", "'007", "MAR1", "<b>id</b>", "1e5", 'a,"b"']
AWKWARD_NAMES = ["<script>alert(1)</script>", "=1+1", "\x1b[2JZOË\u202e"]


@dataclass(frozen=True)
class Linked:
    out: Path
    spec: Spec
    tables: dict
    truth: set

    def link(self, labels=None, **tables):
        request = Request(self.spec, Folder.at(self.out), {**self.tables, **tables}, labels=labels and str(labels))
        with begin(request, "local") as stages:
            return stages.finish("pairs", None)

    def copy(self, folder):
        return replace(self, out=shutil.copytree(self.out, folder / "run"))

    @property
    def records(self):
        return Records(Finished.at(str(self.out)))

    def pairs(self):
        return {(row["id_left"], row["id_right"]): row for row in pq.read_table(self.out / "pairs").to_pylist()}

    def rows(self):
        return {(row["side"], row["id"]): row for row in pq.read_table(self.out / "records").to_pylist()}

    def true_labels(self, pairs):
        return {pair: "match" if pair in self.truth else "nonmatch" for pair in pairs}

    def sheet(self, labels, name="answers.csv"):
        with open(self.out.parent / name, "w", newline="") as file:
            rows = [(left.replace("'", "''"), right, said) for (left, right), said in labels.items()]
            csv.writer(file).writerows([("id_left", "id_right", "label"), *rows])
        return self.out.parent / name

    def labels(self):
        with open(self.out / "labels.csv", encoding="utf-8-sig", newline="") as file:
            return {(row["id_left"], row["id_right"]): row["label"] for row in csv.DictReader(file)}


def _linked(folder, spec, tables, truth):
    linked = Linked(folder / "run", spec, tables, truth)
    linked.link()
    return linked


@pytest.fixture(scope="session")
def simulation():
    return generate(records=4000, areas=4, seed=3)


@pytest.fixture(scope="session")
def linked(simulation, tmp_path_factory):
    """Its last left records have awkward ids and names, and each has two equally good partners on the right."""
    people = [
        {
            **dict.fromkeys(simulation.census.column_names),
            **{"id": name, "first_name": AWKWARD_NAMES[k % 3], "last_name": f"QUARRINGDON{'XYZWVUT'[k] * 4}"},
            **{name: simulation.census[name][40 * k].as_py() for name in ("area", "zip", "street", "sex")},
            **{"dob": f"196{k}-03-1{k}", "house_number": str(9000 + 111 * k), "phone": f"61755{k}{k}{k}42"},
        }
        for k, name in enumerate(AWKWARD_IDS)
    ]
    doubles = [
        {**person, "id": f"R{k}{copy}", "last_name": f"{person['last_name']} {generation}"}
        for k, person in enumerate(people)
        for copy, generation in (("a", "JR"), ("b", "SR"))
    ]
    tables = {
        side: pa.concat_tables([table, pa.Table.from_pylist(more, table.schema)])
        for side, table, more in (("left", simulation.census, people), ("right", simulation.survey, doubles))
    }
    truth = {tuple(row.values()) for row in simulation.truth.to_pylist()}
    truth |= {(name, f"R{k}a") for k, name in enumerate(AWKWARD_IDS)}
    return _linked(tmp_path_factory.mktemp("linked"), load(str(CENSUS)), tables, truth)


@pytest.fixture(scope="session")
def deduplicated(simulation, tmp_path_factory):
    spec = Spec.model_validate(load(str(CENSUS)).model_dump(by_alias=True, exclude_unset=True, exclude={"right"}))
    truth = {tuple(sorted(row.values())) for row in simulation.truth.to_pylist()}
    tables = {"left": pa.concat_tables([simulation.census, simulation.survey])}
    return _linked(tmp_path_factory.mktemp("deduplicated"), spec, tables, truth)


@pytest.fixture
def run(linked, tmp_path):
    return linked.copy(tmp_path)


@pytest.fixture
def awkward_ids():
    return AWKWARD_IDS


@pytest.fixture
def cli(capsys):
    """Run a command, check its exit status, and return all that it printed."""
    from arealink.progress import log

    def call(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        printed = "".join(capsys.readouterr())
        assert stopped.value.code == status, printed
        return printed

    before = log.handlers, log.propagate, log.level
    yield call
    log.handlers, log.propagate = before[:2]
    log.setLevel(before[2])
