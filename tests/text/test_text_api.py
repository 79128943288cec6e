import json
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import f1_score

from arealink import text
from arealink.cli import main
from arealink.errors import InputError
from arealink.method.mixture import Patterns, log_joint
from arealink.text import Options


def chances(model, texts):
    return pd.DataFrame(model.score(pa.array(texts, pa.string())).probability, columns=model.labels)


def run(*arguments):
    with pytest.raises(SystemExit) as exit:
        main(["text", *map(str, arguments)])
    return exit.value.code


@pytest.fixture(scope="module")
def model(stories):
    return text.fit(stories(300))


@pytest.mark.parametrize("name", ["interactions", "independence", "multinomial", "svm", "stack"])
def test_each_model_learns_and_is_the_same_after_saving(stories, tmp_path, name):
    fitted, test = text.fit(stories(240), tmp_path / "model", Options(name)), stories(200, seed=1)
    assert text.evaluate(fitted, test)["accuracy"] > 0.9
    assert chances(text.load(tmp_path / "model"), test.text).equals(chances(fitted, test.text))
    assert chances(fitted, test.text).sum(axis=1).to_numpy() == pytest.approx(1)


def test_probabilities_are_calibrated_on_a_hard_task(stories):
    hard = {"clarity": 0.12, "length": 12, "shared": 260}  # any word may occur in any class
    result = text.evaluate(text.fit(stories(600, **hard)), stories(3000, seed=1, **hard))
    assert 0.5 < result["accuracy"] < 0.8
    assert max(abs(one["expected"] - one["actual"]) for one in result["calibration"] if one["count"] > 300) < 0.08


def test_interactions_learn_what_independence_cannot_and_stay_normalised():
    held = np.random.default_rng(0).random((600, 4)) < 0.5
    texts = [" ".join(np.array(["oil", "palm", "rate", "ship"])[row]) + " news" for row in held]
    table = pd.DataFrame({"id": range(600), "text": texts, "label": np.where(held[:, 0] ^ held[:, 1], "one", "even")})
    tokens = text.Tokens(sequence=1, opening=0)
    default, independent = (
        text.fit(table[:400], options=Options(name, tokens=tokens)) for name in ("auto", "independence")
    )
    assert text.evaluate(default, table[400:])["accuracy"] == 1
    assert text.evaluate(independent, table[400:])["accuracy"] < 0.8
    mixture = default.nodes[0].members[0].mixtures[0]
    every = np.array(list(product((0, 1), repeat=len(mixture.sizes))))
    assert np.exp(log_joint(mixture, Patterns(every, np.ones(len(every)), mixture.sizes))).sum() == pytest.approx(1)


@pytest.mark.parametrize("name", ["interactions", "multinomial"])
def test_a_document_may_have_several_labels_or_none(stories, name):
    first, second = stories(450, ("a", "", "c"), clarity=0.5), stories(450, ("a", "", "c"), clarity=0.5, seed=1)
    labels = [sorted({*pair} - {""}) for pair in zip(first.label, second.label, strict=True)]
    table = first.assign(text=first.text + " " + second.text, label=labels)
    fitted, test = text.fit(table[:300], options=Options(name)), table[300:]
    result, true = text.evaluate(fitted, test), [[label in own for label in "ac"] for own in test.label]
    assert result["micro"]["break_even"] > 0.93
    for average in ("micro", "macro"):
        assert result[average]["f1"] == pytest.approx(
            f1_score(true, chances(fitted, test.text) >= 0.5, average=average)
        )
    with pytest.raises(InputError, match="exactly one label"):
        text.fit(table, options=Options(structure="most-probable"))


@pytest.mark.parametrize(("hierarchy", "codes"), [("2", ("111", "112", "231")), ("/", ("11/1", "11/2", "23/1"))])
def test_a_broad_code_has_the_probability_of_the_codes_under_it(stories, hierarchy, codes):
    fitted, test = text.fit(stories(240, codes), options=Options(hierarchy=hierarchy)), stories(100, codes, seed=1)
    p = chances(fitted, test.text)
    assert p["11"].to_numpy() == pytest.approx(p[codes[0]] + p[codes[1]])
    assert p["23"].to_numpy() == pytest.approx(p[codes[2]])
    assert (p["11"] + p["23"]).to_numpy() == pytest.approx(1)
    assert text.evaluate(fitted, test)["accuracy"] > 0.9


def test_unlabelled_documents_are_used_where_they_help(stories):
    table, test = stories(1200, clarity=0.25), stories(600, clarity=0.25, seed=1)
    table.loc[30:, "label"] = None
    alone, mixed = (text.evaluate(text.fit(documents), test)["accuracy"] for documents in (table[:30], table))
    assert mixed > alone + 0.05


def test_unlabelled_documents_that_mislead_change_nothing(stories):
    table, test = stories(60, ("a", "b")), stories(200, ("a", "b"), seed=1)
    first, second = (stories(800, ("a", "b"), clarity=0.8, seed=seed) for seed in (2, 3))
    mixed = pd.concat([table, first.assign(text=first.text + " " + second.text + " zzz", label=None)])
    assert chances(text.fit(mixed), test.text).to_numpy() == pytest.approx(chances(text.fit(table), test.text))


def test_the_order_and_the_parts_of_the_input_do_not_matter(stories, model, tmp_path):
    table = stories(300).sample(frac=1, random_state=0)
    for part in range(3):
        table[part::3].to_csv(tmp_path / f"{part}.csv", index=False)
    assert chances(text.fit(tmp_path), table.text).equals(chances(model, table.text))


@pytest.mark.parametrize("name", ["auto", "interactions", "stack"])
@pytest.mark.parametrize("others", [0, 150])
def test_a_class_with_one_example_is_found(stories, name, others):
    texts = ["keeper of lions at the zoo", "bread baker", "bus driver"]
    table = pd.concat([stories(others), pd.DataFrame({"id": texts, "text": texts, "label": ["zoo", "food", "road"]})])
    p = chances(text.fit(table, options=Options(name)), ["zoo keeper, lions", "baker of bread"])
    assert p.idxmax(axis=1).tolist() == ["zoo", "food"]


def test_an_empty_document_gets_the_shares_and_goes_to_review(model, stories, tmp_path):
    clear = stories(1, ("a",), clarity=1).text[0]
    table = pd.DataFrame({"id": ["007", "blank", "null", "unknown"], "text": [clear, " ", None, "the qqq"]})
    assert text.predict(model, table, tmp_path) == {"documents": 4, "assigned": 1, "review": 3, "empty": 3}
    rows = pd.read_parquet(tmp_path)
    assert rows.columns.tolist() == ["id", "label", "weight", "probability", "decision"]
    assert rows.decision.tolist() == ["assign", "reject", "reject"] + ["review"] * 9
    assert rows.probability[3:].to_numpy() == pytest.approx(1 / 3)
    assert rows.probability.to_numpy() == pytest.approx(1 / (1 + 2 * 2**-rows.weight))


def test_no_documents_give_an_empty_table(model, stories, tmp_path):
    text.predict(model, stories(3)[:0], tmp_path)
    assert pd.read_parquet(tmp_path).shape == (0, 5)


def test_the_commands_read_long_texts_and_named_columns(stories, tmp_path, capsys):
    table = stories(90, length=300).rename(columns={"text": "answer"})
    table.assign(label=table.label.replace("a", "a; x")).to_csv(data := tmp_path / "data.csv", index=False)
    named, separated = ("--text-column", "answer"), ("--label-separator", ";")
    assert run("fit", data, "--out", tmp_path / "model", "--model", "multinomial", *named, *separated) == 0
    assert run("predict", tmp_path / "model", data, "--out", tmp_path / "out", *named) == 0
    assert pd.read_parquet(tmp_path / "out").groupby("label").size().to_dict() == dict.fromkeys("abcx", 90)
    assert run("evaluate", tmp_path / "model", data, *named, *separated) == 0
    assert "right for 100.0% of 90" in capsys.readouterr().out


def test_spark_gives_the_local_engines_model_and_predictions(stories, model, tmp_path):
    from arealink.engines.start import open_engine

    table = stories(300)
    (tmp_path / "data").mkdir()
    for part in range(2):
        table[part::2].to_parquet(tmp_path / f"data/{part}.parquet")
    with open_engine("spark", "local[1]"):
        text.predict(text.fit(tmp_path / "data", engine="spark"), tmp_path / "data", tmp_path / "spark", engine="spark")
    text.predict(model, tmp_path / "data", tmp_path / "local")
    assert pd.read_parquet(tmp_path / "spark").equals(pd.read_parquet(tmp_path / "local"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(label=None), "has no labels"),
        (lambda table: table[:0], "has no labels"),
        (lambda table: table.drop(columns="label"), 'no column "label"'),
        (lambda table: table.assign(label="a"), "same labels"),
        (lambda table: table.assign(label=[[]] * len(table)), "list of labels"),
        (lambda table: table.assign(text=""), "no word occurs"),
        (lambda table: table.assign(id="same"), "repeats an id"),
        (lambda table: table.assign(id=""), "empty id"),
    ],
)
def test_bad_training_data_gets_a_message_and_leaves_nothing(stories, tmp_path, capsys, change, message):
    change(stories(40)).to_parquet(tmp_path / "train.parquet")
    assert run("fit", tmp_path / "train.parquet", "--out", tmp_path / "model") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "model").exists()


def test_a_folder_in_use_is_refused_and_left_alone(model, stories, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "mine.txt"):
        with pytest.raises(InputError, match="new or empty folder"):
            text.predict(model, stories(3), out)
    assert (tmp_path / "mine.txt").read_text() == "mine"


def test_a_model_of_another_version_or_with_a_pickle_is_refused(stories, tmp_path):
    text.fit(stories(30), tmp_path)
    with np.load(tmp_path / "arrays.npz") as arrays:
        objects = {name: array.astype(object) for name, array in arrays.items()}
    np.savez(tmp_path / "arrays.npz", **objects)
    with pytest.raises(InputError, match="damaged"):
        text.load(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps({"format": "arealink text model", "version": 2}))
    with pytest.raises(InputError, match="version 1"):
        text.load(tmp_path)


@pytest.mark.parametrize("name", ["auto", "independence", "stack"])
@pytest.mark.parametrize(
    "labels", [["a", "b"], ["a", "b", None], [["a"], [], None], [["a", "b"], ["a"]], ["1", "12", "13"], [7, 8, None]]
)
def test_the_smallest_inputs_give_finite_scores(name, labels):
    table = pa.table({"id": range(len(labels)), "text": ["red fox", "the", "red hen"][: len(labels)], "label": labels})
    for label_weight in (None, 0.5):
        scores = text.fit(table, options=Options(name, hierarchy="1", label_weight=label_weight)).score(table["text"])
        assert np.isfinite(scores.weight).all()
        assert ((scores.probability > 0) & (scores.probability < 1)).all()
