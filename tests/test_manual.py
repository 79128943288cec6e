"""The code of the tutorial and the recipes, run as a reader would, and the manual's own links."""

import re
import subprocess
import sys
import tomllib

import pandas as pd
import pytest

from pipeline.runs import ROOT
from test_whole_job import ENVIRONMENT


def follow(page, folder):
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S):
        if language == "toml":
            (folder / code.splitlines()[0].removeprefix("# ")).write_text(code)
            continue
        command = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}[language]
        done = subprocess.run([*command, code], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
        assert done.returncode == 0, code + done.stderr


def test_the_tutorial_ends_with_most_true_pairs_as_one_person(tmp_path):
    follow("tutorial.md", tmp_path)
    person, truth = pd.read_csv(tmp_path / "people.csv", index_col="id").cluster, tmp_path / "data/truth.parquet"
    left, right = (person[ids].to_numpy() for _, ids in pd.read_parquet(truth).items())
    assert (left == right).mean() > 0.98


def test_the_recipes_end_with_each_new_visit_beside_the_one_it_copies(tmp_path):
    follow("recipes.md", tmp_path)
    person = pd.read_parquet(tmp_path / "spine/records").set_index("id").cluster
    batch = pd.read_csv(tmp_path / "march.csv").id
    assert (person[batch].to_numpy() == person[batch.str.removeprefix("MARCH-")].to_numpy()).mean() >= 0.9


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))], ids=lambda own: own.name
)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_every_dependency_has_its_licence_listed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [own for name, each in project["optional-dependencies"].items() if name != "dev" for own in each]
    names = {re.match(r"[\w-]+", own)[0] for own in project["dependencies"] + extras}
    assert not names - set(re.findall(r"[\w-]+", (ROOT / "docs/licences.md").read_text()))
