from pathlib import Path

import pytest

from arealink.config import load
from arealink.errors import InputError
from arealink.method.compare.layout import lay_out

CONF = Path(__file__).parents[1] / "conf"
LEAST = 'passes = ["zip"]\n[fields]\nname = "surname"\n'


def written(tmp_path, text):
    (tmp_path / "job.toml").write_text(text, encoding="utf-8")
    return tmp_path / "job.toml"


@pytest.mark.parametrize("path", sorted(CONF.rglob("*.toml")), ids=lambda path: path.name)
def test_every_shipped_linkage_loads_and_survives_being_saved(path):
    spec = load(path)
    assert len(lay_out(spec).passes) == len(spec.keys)
    assert load(spec.model_dump(mode="json", by_alias=True, exclude_unset=True)) == load(spec) == spec


@pytest.mark.parametrize("path", sorted(CONF.glob("spark/*.conf")), ids=lambda path: path.name)
def test_every_line_of_the_spark_settings_is_one_key_and_its_value(path):
    lines = [line.split(maxsplit=1) for line in path.read_text().splitlines() if line and not line.startswith("#")]
    assert all(len(line) == 2 and line[0].startswith("spark.") and " #" not in line[1] for line in lines)
    assert len(dict(lines)) == len(lines) > 0


def test_a_files_paths_are_taken_from_its_folder_and_an_options_from_here(tmp_path):
    path = written(tmp_path, f'\ufeff{LEAST}[left]\npath = ["a.csv", "/b.csv", "s3://c/d.csv", "dbfs:/e.csv"]\n')
    assert load(path).left.path == (str(tmp_path / "a.csv"), "/b.csv", "s3://c/d.csv", "dbfs:/e.csv")
    assert load(path).sides == ("left",)
    spec = load(path, left="x.csv", right="y.csv")
    assert (spec.left.path, spec.right.path) == ("x.csv", "y.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'aera = "x"\n{LEAST}', 'unknown key "aera". Did you mean "area"'),
        (f'{LEAST}dob = {{ rol = "birth_date" }}', 'Did you mean "role"'),
        (f"{LEAST}[decision]\nlamda = 0.1", 'Did you mean "lambda"'),
        (f"{LEAST}[model]\nconstraints = [{{ at_mots = 0.1 }}]", 'Did you mean "at_most"'),
        (f"{LEAST}[left]\nconstraints = 1", "The keys here are: path"),
        (f"{LEAST}constraints = {{ rol = 1 }}", 'Did you mean "role"'),
        (f'{LEAST}dob = "birthday"', "fields.dob.*not a role"),
        (f"{LEAST}[decision]\nlink = 2", "decision.link"),
        (f"{LEAST}[decision]\nlink = nan", "decision.link"),
        (f"{LEAST}[work]\nmax_pairs = inf", "work.max_pairs"),
        (f"{LEAST}[left]\npath = 3", "left.path"),
        (f"left = 3\n{LEAST}", r"\(left\)"),
        (f'{LEAST}[model]\ninteractions = [["name", "age"]]', 'names the field "age"'),
        ('passes = ["zip"]', "fields"),
        ('[fields]\nname = "surname"', "which pairs to compare"),
        ("passes = [", "not TOML"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(written(tmp_path, text))


@pytest.mark.parametrize("name", ["absent.toml", ""])
def test_a_configuration_that_cannot_be_read_is_named(tmp_path, name):
    with pytest.raises(InputError, match="cannot read"):
        load(tmp_path / name)
