"""What only Spark does: its sources, its credentials and its catalogue."""

import shutil
import subprocess
import sys
import traceback
from dataclasses import replace
from itertools import product
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import arealink
from arealink.config import load
from arealink.errors import InputError
from arealink.files.sources import open_source
from arealink.files.storage import Folder
from arealink.method.standardise import as_text
from arealink.pipeline.link import Request, begin
from arealink.report import write_report
from arealink.review.explain import explain
from arealink.simulate import generate
from arealink.spec.source import Source
from people.sources import three_sources
from pipeline.runs import CONF, Output, assert_same, assert_sound, census, frame_of, rewrite, run, save


def reused(output):
    """The stages that a rerun can keep. The index is made again for each revision."""
    return {name: own for name, own in output.summary["stages"].items() if name != "index"}


@pytest.mark.slow
def test_a_catalogue_table_and_orc_files_give_the_local_links_and_are_not_counted_twice(spark, paths, plain, tmp_path):
    spark.session.read.parquet(paths[0]).repartition(3).createOrReplaceTempView("people")
    spark.session.read.parquet(paths[1]).write.orc(str(tmp_path / "survey.orc"))
    config = census(left={"table": "people"}, right={"path": str(tmp_path / "survey.orc")}, work={"partitions": 3})
    output = run(None, None, config, tmp_path / "run", session=spark.session)
    assert output.summary["engine"] == "spark"
    assert_same(plain, output)
    again = run(None, None, config, tmp_path / "run", session=spark.session)
    assert reused(again) == reused(output)
    spark.session.read.parquet(paths[0]).repartition(7).createOrReplaceTempView("people")
    resized = run(None, None, config, tmp_path / "run", session=spark.session)
    assert reused(resized) == reused(output)


def test_review_answers_and_labels_settle_their_pairs_as_on_the_local_engine(spark, paths, plain, tmp_path):
    answered, labelled = sorted(plain.links)[:2]
    for name, pair in (("answers", answered), ("labels", labelled)):
        (tmp_path / f"{name}.csv").write_text(f"id_left,id_right,label\n{pair[0]},{pair[1]},nonmatch\n")
    folder = shutil.copytree(plain.folder, tmp_path / "spark")
    subprocess.run(
        [sys.executable, "-m", "arealink", "review", folder, "--import", tmp_path / "answers.csv"], check=True
    )
    labels = str(tmp_path / "labels.csv")
    local = run(*paths, CONF, shutil.copytree(folder, tmp_path / "local"), labels=labels)
    output = run(*paths, CONF, folder, engine="spark", session=spark.session, labels=labels)
    assert output.summary["engine"] == "spark" and plain.links - output.links == {answered, labelled}
    assert_same(local, output)


def test_a_deduplication_of_a_dataframe_gives_the_local_clusters(spark, data, tmp_path):
    both = pa.concat_tables([data.census, data.survey])
    frame = frame_of(spark.session, both.append_column("odd.`name", both["id"]))
    output = run(None, None, census(id="odd.`name"), tmp_path / "run", session=spark.session, tables={"left": frame})
    assert_same(run(both, None, census(), tmp_path / "local"), output)


@pytest.fixture
def site(spark, tmp_path):
    """A URI of `tmp_path` that only Spark reaches, through settings of its session."""
    host = f"store{abs(hash(tmp_path))}"
    spark.session.conf.set("fs.site.impl", "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme")
    spark.session.conf.set(f"fs.viewfs.mounttable.{host}.link./in", tmp_path.as_uri())
    return f"site://{host}/in"


@pytest.mark.slow
def test_a_whole_job_needs_only_sparks_access_and_its_run_opens_anywhere(spark, site, data, plain, tmp_path):
    for start in (0, 700):
        save(data.census.slice(start, 700), tmp_path / "the census" / f"{start}.parquet")
    with pa.output_stream(tmp_path / "survey.csv.gz") as stream:
        pyarrow.csv.write_csv(data.survey, stream)
    left, right = min(plain.links)
    (tmp_path / "labels.csv").write_text(f"id_left,id_right,label\n{left},{right},match\n")
    config = census(work={"partitions": 3})
    request = Request(load(config, left=f"{site}/the census", right=f"{site}/survey.csv.gz"), Folder.at(f"{site}/run"))
    for _ in range(2):
        with begin(replace(request, labels=f"{site}/labels.csv"), session=spark.session) as stages:
            stages.finish("report", write_report)
    files = str(tmp_path / "the census"), str(tmp_path / "survey.csv.gz")
    for _ in range(2):
        output, local = (
            Output(tmp_path / "run"),
            run(*files, config, tmp_path / "local", labels=str(tmp_path / "labels.csv")),
        )
    assert_same(local, output)
    assert_sound(output, data.census, data.survey)
    assert len(list((output.folder / "work").iterdir())) == len(output.summary["stages"])
    frame = spark.session.read.parquet(files[0]).repartition(3)
    arealink.export(f"{site}/run", f"{site}/links.csv", rows="links", left=frame)
    arealink.export(local.folder, tmp_path / "local.csv", rows="links")
    lines = [sorted((tmp_path / name).read_text().splitlines()) for name in ("links.csv", "local.csv")]
    assert lines[0] == lines[1] and len(lines[0]) == 1 + len(local.links)
    assert explain(str(output.folder), *max(plain.links)) == explain(str(local.folder), *max(plain.links))

    batch = rewrite(data.survey.slice(0, 40), id=lambda k, row: row["id"] + "x" * (k % 2), phone=lambda k, row: None)
    save(batch, tmp_path / "batch.parquet")
    gone = data.survey["id"][100:103].to_pylist()
    arealink.update(f"{site}/run", f"{site}/batch.parquet", source="right", remove=gone, engine="spark")
    arealink.update(local.folder, batch, source="right", remove=gone)
    assert_same(Output(local.folder), Output(output.folder))
    assert Output(output.folder).summary["records"]["right"] == len(data.survey) + 17


@pytest.mark.parametrize("ending", ["", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_spark_carries_keeps_its_rows_and_their_numbers(spark, site, tmp_path, encoding, ending):
    rows = [f'"N{k}\nÉ",{k % 7}' for k in range(400)]
    (tmp_path / "in/area=007").mkdir(parents=True)
    (tmp_path / "in/area=007/a.csv").write_bytes(("\r\n".join(["name,zip", *rows]) + ending).encode(encoding))
    config = {"left": {"encoding": encoding}, "area": "area", "fields": {"name": "text", "zip": "postcode"}}
    tables = []
    spark.session.conf.set("spark.sql.files.maxPartitionBytes", "1000")
    for path, session in ((f"{site}/in", spark.session), (str(tmp_path / "in"), None)):
        request = Request(load(config, left=path), Folder.at(tmp_path / f"run{len(tables)}"))
        with begin(request, session=session) as stages:
            tables.append(pa.concat_tables(stages.read.values.tables()))
    spark.session.conf.unset("spark.sql.files.maxPartitionBytes")
    assert tables[0] == tables[1] and tables[0].slice(399).to_pylist() == [
        {"name": "N399\nÉ", "zip": "0", "area": "007", "#record": 400}
    ]


def test_results_go_to_catalogue_tables_but_never_over_anyone_elses(spark, paths, plain, tmp_path):
    spark.session.sql(f"CREATE DATABASE linked LOCATION '{tmp_path / 'warehouse'}'")
    spark.session.range(3).write.saveAsTable("linked.mine")
    for _ in range(2):
        config = census(output={"pairs": "linked.pairs", "records": "linked.people"})
        output = run(*paths, config, tmp_path / "run", session=spark.session)
    for table, name in (("linked.pairs", "pairs"), ("linked.people", "records")):
        rows = [row.asDict() for row in spark.session.table(table).collect()]
        assert sorted(map(str, rows)) == sorted(map(str, output.table(name)))
    with pytest.raises(InputError, match=r"linked\.mine was not written by arealink"):
        run(*paths, census(output={"pairs": "linked.mine"}), tmp_path / "other", session=spark.session)
    assert spark.session.table("linked.mine").count() == 3 and not (tmp_path / "other").exists()
    with pytest.raises(InputError, match="only Spark writes"):
        run(*paths, config, tmp_path / "other")


@pytest.mark.parametrize("rows", ["records", "links", "people"])
def test_an_export_to_a_table_is_the_local_one(spark, data, plain, tmp_path, rows):
    more = {"visits": pa.int16(), "paid": pa.decimal128(22, 2), "seen": pa.timestamp("us"), "cost": pa.float64()}
    left = data.census.append_column("codes", pa.array([[k] for k in range(len(data.census))]))
    for name, kind in more.items():
        left = left.append_column(name, pa.array(range(len(left))).cast(kind))
    given = {"rows": rows, "left": save(left, tmp_path / "left.parquet")}
    arealink.export(plain.folder, tmp_path / "local.parquet", **given)
    spark.session.sql(f"CREATE DATABASE {rows} LOCATION '{tmp_path / 'warehouse'}'")
    arealink.export(plain.folder, table=f"{rows}.export", engine="spark", **given)
    found = [row.asDict() for row in spark.session.table(f"{rows}.export").collect()]
    assert sorted(map(str, found)) == sorted(map(str, pq.read_table(tmp_path / "local.parquet").to_pylist()))


def test_a_session_with_large_arrow_types_gives_the_same_links(spark, paths, plain, tmp_path):
    spark.session.conf.set(setting := "spark.sql.execution.arrow.useLargeVarTypes", "true")
    try:
        result = arealink.link(spark.session.read.parquet(paths[0]), paths[1], CONF, out=tmp_path / "run")
        assert result.areas.count() == len(plain.sheet("areas.csv"))
    finally:
        spark.session.conf.unset(setting)
    assert_same(plain, Output(tmp_path / "run"))


def test_text_at_a_uri_that_only_spark_reaches_and_json_keep_every_value(spark, site, data, paths, plain, tmp_path):
    pyarrow.csv.write_csv(data.census, tmp_path / "census.csv", pyarrow.csv.WriteOptions(delimiter=";"))
    data.survey.to_pandas().to_json(tmp_path / "survey.jsonl", orient="records", lines=True)
    files = f"{site}/census.csv", str(tmp_path / "survey.jsonl")
    output = run(*files, census(), tmp_path / "run", "patterns", session=spark.session)
    assert sorted(map(str, output.table("patterns"))) == sorted(map(str, plain.table("patterns")))
    with pytest.raises(InputError, match="only Spark reads"):
        run(*files, census(), tmp_path / "local")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"table": "absent"}, "cannot read absent"),
        ({"path": "absent.orc"}, "cannot read"),
        ({"path": "torn.jsonl"}, "malformed"),
        ({"path": "other.jsonl"}, 'no column "id"'),
        ({"path": "torn.jsonl", "format": "unheard"}, "cannot read"),
    ],
)
def test_what_spark_cannot_read_is_explained_without_a_value(spark, tmp_path, capfd, source, message):
    (tmp_path / "torn.jsonl").write_text('{"id": "1"}\n{"id": "2", "last_name": ZEBEDEE}\n')
    (tmp_path / "other.jsonl").write_text('{"key": "ZEBEDEE"}\n')
    source = source | ({"path": str(tmp_path / source["path"])} if "path" in source else {})
    with pytest.raises(InputError, match=message) as caught:
        run(None, None, census(left=source), tmp_path / "run", session=spark.session)
    assert "ZEBEDEE" not in str(caught.value) + "".join(capfd.readouterr())


@pytest.fixture
def berlin(spark):
    before = spark.session.conf.get("spark.sql.session.timeZone")
    spark.session.conf.set("spark.sql.session.timeZone", "Europe/Berlin")
    yield spark.session
    spark.session.conf.set("spark.sql.session.timeZone", before)


def patterns_of(output):
    return sorted(map(str, output.table("patterns")))


def test_timestamps_of_a_berlin_session_keep_their_dates_or_their_zone_is_asked_for(berlin, paths, plain, tmp_path):
    frame = berlin.read.parquet(paths[0])
    frame = frame.fillna({"dob": "9999-12-31"})
    frame = frame.withColumn("dob", frame.dob.cast("timestamp"))
    output = run(None, paths[1], census(), tmp_path / "a", "patterns", session=berlin, tables={"left": frame})
    assert patterns_of(output) == patterns_of(plain)

    frame.write.parquet(written := str(tmp_path / "written"))
    assert pq.ParquetFile(next(Path(written).glob("*.parquet"))).schema.column(7).physical_type == "INT96"
    with pytest.raises(InputError, match="set timezone = "):
        run(written, paths[1], census(), tmp_path / "b", "patterns")
    output = run(written, paths[1], census(left={"timezone": "Europe/Berlin"}), tmp_path / "b", "patterns")
    assert patterns_of(output) == patterns_of(plain)

    berlin.conf.set("spark.sql.session.timeZone", "UTC")
    berlin.read.parquet(written).createOrReplaceTempView("born")
    with pytest.raises(InputError, match="set timezone = "):
        run(None, paths[1], census(left={"table": "born"}), tmp_path / "c", "patterns", session=berlin)
    config = census(left={"table": "born", "timezone": "Europe/Berlin"})
    assert patterns_of(run(None, paths[1], config, tmp_path / "c", "patterns", session=berlin)) == patterns_of(plain)


@pytest.mark.parametrize("calendar", ["CORRECTED", "LEGACY"])
def test_early_and_late_dates_that_spark_wrote_come_back(berlin, tmp_path, calendar):
    dates = ["0001-01-01", "1890-05-05", "1945-07-01", "1985-03-28", "2068-07-01", "9999-12-31"]
    frame = berlin.createDataFrame([(each,) for each in dates], "day string").coalesce(1)
    writer = frame.select(frame.day.cast("timestamp")).write
    berlin.conf.set("spark.sql.parquet.int96RebaseModeInWrite", calendar)
    writer.parquet(str(tmp_path / "days"))
    berlin.conf.unset("spark.sql.parquet.int96RebaseModeInWrite")
    table = open_source(Source(path=str(tmp_path / "days"), timezone="Europe/Berlin"), {"day": ""}).head(9)
    assert as_text(table["day"]).to_pylist() == [None, *dates[1:-1], None]


def test_the_csv_that_spark_writes_comes_back(spark, tmp_path):
    cells = ['Robert "Bob" X', "a\\b", 'a,"b",c', "x, y\\", '"', "z\\", 'one\ntwo "2"', 'q\\"r', 'end"', "\\N", None]
    rows = [(str(k), a, b) for k, (a, b) in enumerate(product(cells, cells))]
    frame = spark.session.createDataFrame(rows, "id string, a string, b string").coalesce(1)
    for header in (True, False):
        frame.write.csv(path := str(tmp_path / str(header)), header=header)
        table = open_source(Source(path=path, header=None if header else False), None).head(999)
        assert [tuple(row.values()) for row in table.to_pylist()] == rows


@pytest.mark.parametrize(("kind", "mark"), [("Hudi", ".hoodie/x"), ("Iceberg", "metadata/v1.metadata.json")])
def test_spark_does_not_read_the_files_of_a_table_format_as_plain_ones(spark, paths, tmp_path, kind, mark):
    spark.session.read.parquet(paths[0]).write.orc(str(tmp_path / "table/data"))
    (tmp_path / "table" / mark).parent.mkdir()
    (tmp_path / "table" / mark).write_text("{}")
    config = census(left={"path": str(tmp_path / "table/data"), "format": "orc"})
    with pytest.raises(InputError, match=f"is a table in the {kind} format"):
        run(None, None, config, tmp_path / "run", session=spark.session)


def test_no_reader_option_is_stored_logged_or_part_of_a_fingerprint(spark, paths, tmp_path, capfd):
    spark.session.read.parquet(paths[0]).write.orc(path := str(tmp_path / "census.orc"))
    stages = []
    for password in ("swordfish", "marlin"):
        config = census(left={"path": path, "options": {"password": password}})
        stages.append(reused(run(None, paths[1], config, tmp_path / "run", session=spark.session)))
        files = [file for file in (tmp_path / "run").rglob("*") if file.is_file()]
        assert [file for file in files if password.encode() in file.read_bytes()] == []
    assert stages[0] == stages[1]
    options = {"url": "jdbc:none:people;password=swordfish", "dbtable": "people", "driver": "swordfish"}
    with pytest.raises(InputError, match="Spark cannot read") as caught:
        run(None, None, census(left={"format": "jdbc", "options": options}), tmp_path / "b", session=spark.session)
    said = "".join(capfd.readouterr())
    assert "swordfish" not in "".join(traceback.format_exception(caught.value)) + said and "Exception" not in said


def test_spark_is_given_the_options_themselves(spark, data, paths, plain, tmp_path):
    data.census.to_pandas().to_json(tmp_path / "a.json", orient="records", indent=1)
    config = census(left={"path": str(tmp_path / "a.json"), "options": {"multiLine": "true"}})
    output = run(None, paths[1], config, tmp_path / "run", "patterns", session=spark.session)
    assert patterns_of(output) == patterns_of(plain)


CLIENT = """
import sys, arealink
from pyspark.sql import SparkSession
remote, left, right, config, out = sys.argv[1:]
spark = SparkSession.builder.remote(remote).getOrCreate()
linkage = arealink.link(spark.read.parquet(left), right, config, out=out)
print(type(linkage.pairs).__module__, linkage.pairs.where("decision = 'link'").count())
"""


def test_the_api_gives_the_local_links_through_spark_connect(spark, paths, plain, tmp_path):
    if spark.session.version.startswith("3."):
        pytest.skip("pyspark 3.5 comes without the server")
    pytest.importorskip("grpc")
    context = spark.session._jsc.sc()
    context.conf().set("spark.connect.grpc.binding.address", "127.0.0.1").set("spark.connect.grpc.binding.port", "0")
    server = getattr(
        getattr(spark.session._jvm.org.apache.spark.sql.connect.service, "SparkConnectService$"), "MODULE$"
    )
    server.start(context)
    try:
        # A process that has used Connect cannot go back to a classic session, so the client has its own.
        command = [sys.executable, "-c", CLIENT, f"sc://127.0.0.1:{server.localPort()}", *paths, CONF, tmp_path / "run"]
        client = subprocess.run(command, capture_output=True, text=True, timeout=600)
    finally:
        server.stop(getattr(server, "stop$default$1")(), getattr(server, "stop$default$2")())
    assert client.stdout.split() == ["pyspark.sql.connect.dataframe", str(len(plain.links))], client.stderr
    assert_same(plain, Output(tmp_path / "run"))


def test_three_sources_under_rules_give_the_local_people(spark, tmp_path):
    made = generate(records=600, areas=2, zip_size=60, seed=5, visits=True)
    tables = {"census": made.census, "survey": made.survey, **made.further}
    paths = {name: save(table, tmp_path / f"{name}.parquet") for name, table in tables.items()}
    config = three_sources(rules={"at_most_apart": {"dob": 15}}, work={"partitions": 3})
    arealink.link(None, None, config, sources=paths, out=tmp_path / "local")
    paths["visits"] = frame_of(spark.session, tables["visits"])
    arealink.link(None, None, config, sources=paths, out=tmp_path / "spark")
    assert_same(Output(tmp_path / "local"), Output(tmp_path / "spark"))
