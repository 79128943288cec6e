"""Both engines against the same contract, and what only Spark does, all in one session."""

import shutil
import subprocess
import sys
import traceback
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from arealink.engines import Send, Step, scatter
from arealink.engines.local import LocalEngine
from arealink.engines.start import open_engine
from arealink.errors import InputError
from arealink.files.sources import open_source
from arealink.method.standardise import as_text
from arealink.method.tables import table_of, to_numpy
from arealink.spec.source import Source
from pipeline.runs import CONF, Output, assert_same, census, run


@pytest.fixture(scope="module")
def spark():
    with open_engine("spark", "local[2]") as engine:
        yield engine


@pytest.fixture(params=["local", "spark"])
def engine(request):
    return LocalEngine() if request.param == "local" else request.getfixturevalue("spark")


def test_mail_arrives_in_the_order_sent_and_every_task_runs(engine):
    def send(task, _):
        values = np.arange(6) + 10 * task
        yield from scatter("values", table_of(value=values), values % 2 * 2)
        yield Send(1, "none", table_of(value=values[:0]))
        yield f"sent {task}"

    def receive(task, inbox):
        yield {name: to_numpy(table["value"]).tolist() for name, table in inbox.items()}

    def idle(task, inbox):
        yield task, inbox

    assert engine.run([Step("send", 2, send), Step("receive", 4, receive), Step("idle", 2, idle)]) == [
        *("sent 0", "sent 1"),
        *({"values": [0, 2, 4, 10, 12, 14]}, {"none": []}, {"values": [1, 3, 5, 11, 13, 15]}, {}),
        *((0, {}), (1, {})),
    ]
    assert engine.run([Step("nothing", 0, send)]) == []


def test_a_worker_carries_mail_without_importing_pandas(spark):
    def tell(task, _):
        yield Send(0, "values", table_of(value=np.arange(3)))
        yield "pandas" in sys.modules

    assert spark.run([Step("first", 1, tell), Step("second", 1, tell)]) == [False, False]


def test_a_table_larger_than_one_letter_arrives_whole(engine):
    def send(task, _):
        yield Send(0, "values", table_of(value=np.arange(9_000_000)))

    def receive(task, inbox):
        yield np.array_equal(to_numpy(inbox["values"]["value"]), np.arange(9_000_000))

    assert engine.run([Step("send", 1, send), Step("receive", 1, receive)]) == [True]


def test_a_tasks_input_error_reaches_the_caller_and_stops_later_steps(engine, tmp_path):
    def fail(task, _):
        if task == 1:
            raise InputError("the cause. The remedy")
        yield task

    def later(task, _):
        (tmp_path / str(task)).touch()
        yield task

    with pytest.raises(InputError, match=r"^the cause\. The remedy$"):
        engine.run([Step("fail", 2, fail), Step("later", 2, later), Step("last", 1, later)])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(28, "No space left on device"), "is full"),
        (ImportError("No module named 'numba'"), "import numba"),
        (MemoryError(), "not enough memory"),
    ],
)
def test_a_fault_of_the_cluster_is_explained(spark, error, message):
    def fail(task, _):
        raise error

    with pytest.raises(InputError, match=message):
        spark.run([Step("fail", 1, fail)])


def test_a_catalogue_table_and_orc_files_give_the_local_links_and_are_not_counted_twice(spark, paths, plain, tmp_path):
    spark.session.read.parquet(paths[0]).repartition(3).createOrReplaceTempView("people")
    spark.session.read.parquet(paths[1]).write.orc(str(tmp_path / "survey.orc"))
    config = census(left={"table": "people"}, right={"path": str(tmp_path / "survey.orc")}, work={"partitions": 3})
    output = run(None, None, config, tmp_path / "run", session=spark.session)
    assert output.summary["engine"] == "spark"
    assert_same(plain, output)
    again = run(None, None, config, tmp_path / "run", session=spark.session)
    assert again.summary["stages"] == output.summary["stages"]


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
    frame = spark.session.createDataFrame(both.append_column("odd.`name", both["id"]))
    output = run(None, None, census(id="odd.`name"), tmp_path / "run", session=spark.session, tables={"left": frame})
    assert_same(run(both, None, census(), tmp_path / "local"), output)


def test_text_at_a_uri_that_only_spark_reaches_and_json_keep_every_value(spark, data, paths, plain, tmp_path):
    hadoop = spark.session._jsc.hadoopConfiguration()
    hadoop.set("fs.site.impl", "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme")
    hadoop.set("fs.viewfs.mounttable.store.link./in", tmp_path.as_uri())
    pyarrow.csv.write_csv(data.census, tmp_path / "census.csv", pyarrow.csv.WriteOptions(delimiter=";"))
    data.survey.to_pandas().to_json(tmp_path / "survey.jsonl", orient="records", lines=True)
    files = "site://store/in/census.csv", str(tmp_path / "survey.jsonl")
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
        stages.append(run(None, paths[1], config, tmp_path / "run", session=spark.session).summary["stages"])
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
