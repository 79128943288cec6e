"""What every engine promises of steps and datasets, whoever opens the files, and whatever goes wrong."""

import os
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from arealink.engines import Kept, Shuffled, Step, Total, added, listed, relays, waiting
from arealink.engines.cluster import count_cores
from arealink.engines.local import LocalEngine
from arealink.engines.spark import SparkEngine
from arealink.errors import InputError, StorageError
from arealink.files.storage import Folder
from arealink.method.tables import table_of, to_numpy
from pipeline.runs import assert_same, assert_sound, census, run, save

SENT, NONE, KEPT = Shuffled("sent", "value:int64"), Shuffled("none", "value:int64"), Kept("kept", "value:int64")
SEEN, SUM = Total("seen", listed), Total("sum", added)


@pytest.fixture(params=["local", "spark", "spark opens the files"])
def engine(request):
    if request.param == "local":
        return LocalEngine()
    return replace(request.getfixturevalue("spark"), files="auto" if request.param == "spark" else "spark")


@pytest.fixture
def folder(tmp_path):
    return Folder.at(tmp_path / "stage").create()


def seeing():
    def see(task, inputs):
        yield SEEN.of([(task, {name: to_numpy(table["value"]).tolist() for name, table in inputs.tables.items()})])

    return see


def keeping():
    def keep(task, _):
        yield KEPT.part(table_of(value=np.arange(2) + 10 * task))
        yield KEPT.part(table_of(value=np.arange(2, 3) + 10 * task))

    return Step("keep", 2, keep, writes=[KEPT])


def test_a_task_gets_just_what_it_declares_in_the_order_sent_and_every_task_runs(engine, folder):
    def send(task, _):
        values = np.arange(6) + 10 * task
        yield from SENT.scatter(table_of(value=values), values % 2 * 2)
        yield NONE.to(1, table_of(value=values[:0]))

    steps = [
        Step("send", 2, send, writes=[SENT, NONE]),
        keeping(),
        Step("idle", 1, seeing(), writes=[SEEN]),
        Step("receive", 4, seeing(), [SENT, NONE, KEPT], [SEEN], light=True),
    ]
    assert engine.run(steps, folder)[SEEN] == [
        (0, {}),
        (0, {"sent": [0, 2, 4, 10, 12, 14], "kept": [0, 1, 2]}),
        (1, {"none": [], "kept": [10, 11, 12]}),
        (2, {"sent": [1, 3, 5, 11, 13, 15]}),
        (3, {}),
    ]
    assert engine.run([Step("nothing", 0, send)]).get(SEEN, None) is None


def test_rows_that_are_relayed_between_many_tasks_arrive_as_if_sent_directly(engine, folder, monkeypatch):
    def send(task, _):
        values = np.arange(6) + 10 * task
        yield from SENT.scatter(table_of(value=values), values % 4)
        yield SENT.to(3, table_of(value=-values[1:2]))
        yield KEPT.part(table_of(value=values[:1]))

    steps = [Step("send", 3, send, writes=[SENT, KEPT]), Step("receive", 4, seeing(), [SENT, KEPT], [SEEN], light=True)]
    monkeypatch.setattr(relays, "MANY_TASKS", 3)
    assert [step.tasks for step in relays.with_relays(steps)] == [3, 4, 4]
    assert engine.run(steps, folder)[SEEN] == [
        (0, {"sent": [0, 4, 12, 20, 24], "kept": [0]}),
        (1, {"sent": [1, 5, 13, 21, 25], "kept": [10]}),
        (2, {"sent": [2, 10, 14, 22], "kept": [20]}),
        (3, {"sent": [3, -1, 11, 15, -11, 23, -21]}),
    ]


def test_a_committed_dataset_is_read_by_task_or_part_by_part_and_by_the_driver(engine, folder):
    stored = engine.run([keeping()], folder).stored(KEPT)
    parts = [[0, 1], [2], [10, 11], [12]]
    assert [table["value"].to_pylist() for table in stored.tables()] == parts and stored.rows == 6
    seen = engine.run([Step("see", 4, seeing(), [stored.one_to_a_task()], [SEEN])])[SEEN]
    assert [inputs["kept"] for _, inputs in seen] == parts
    put = engine.put(KEPT, [(1, table_of(value=np.arange(2)))], folder)
    assert engine.run([Step("see", 2, seeing(), [put], [SEEN])])[SEEN] == [(0, {}), (1, {"kept": [0, 1]})]


def test_a_part_that_is_hidden_or_has_lost_rows_is_an_error(engine, folder):
    stored = engine.run([keeping()], folder).stored(KEPT)
    first, last = (Path(folder.uri, stored.parts[k].file) for k in (0, -1))
    for crc in Path(folder.uri).rglob("*.crc"):
        crc.unlink()
    last.write_bytes(first.read_bytes())
    with pytest.raises(StorageError, match="rows"):
        engine.run([Step("see", 2, seeing(), [stored], [SEEN])])
    last.unlink()
    with pytest.raises(Exception, match=r"is missing|PATH_NOT_FOUND"):
        engine.run([Step("see", 2, seeing(), [stored], [SEEN])])


def test_what_a_step_has_not_declared_is_refused():
    for output in (lambda: SUM.of(1), lambda: SENT.to(0, table_of(value=np.zeros(1)))):
        with pytest.raises(TypeError, match=r"does not declare|differs from the schema of sent in value:double"):
            LocalEngine().run([Step("odd", 1, lambda *_, output=output: [output()], writes=[SENT])])


def test_the_totals_of_many_tasks_are_merged_before_they_reach_the_driver(engine):
    outputs = engine.run([Step("count", 20, lambda task, _: [SUM.of(task), SEEN.of([task])], writes=[SUM, SEEN])])
    assert outputs[SUM] == 190 and outputs[SEEN] == list(range(20)) and len(outputs.totals["sum"]) <= 5


def test_a_table_larger_than_one_block_arrives_whole(engine, folder):
    def receive(task, inputs):
        yield SUM.of(np.array_equal(to_numpy(inputs[KEPT]["value"]), np.arange(3_000_000)))

    keep = Step("keep", 1, lambda *_: [KEPT.part(table_of(value=np.arange(3_000_000)))], writes=[KEPT])
    outputs = engine.run([keep, Step("receive", 1, receive, [KEPT], [SUM])], folder)
    assert outputs[SUM] and outputs.stored(KEPT).of_task(0)["value"].to_pylist() == list(range(3_000_000))


def test_a_tasks_input_error_reaches_the_caller_and_stops_later_steps(engine, folder, tmp_path):
    def fail(task, _):
        if task == 1:
            raise InputError("the cause. The remedy")
        return []

    def later(task, _):
        (tmp_path / str(task)).touch()
        return []

    with pytest.raises(InputError, match=r"^the cause\. The remedy$"):
        engine.run([Step("fail", 2, fail), Step("later", 2, later), keeping(), Step("last", 1, later)], folder)
    assert os.listdir(tmp_path) == ["stage"]


def test_a_worker_runs_steps_without_importing_pandas_and_spark_shows_their_names(spark):
    from pyspark import TaskContext

    def tell(task, _):
        yield SENT.to(0, table_of(value=np.arange(3)))
        yield SEEN.of([("pandas" in sys.modules, TaskContext.get().getLocalProperty("spark.job.description"))])

    spark.session.sparkContext.setJobDescription("the caller's")
    seen = spark.run([Step(name, 1, tell, writes=[SENT, SEEN]) for name in ("first", "second")])[SEEN]
    assert [description for _, description in seen] == ["arealink: first, second"] * 2
    assert spark.session.version.startswith(("3.", "4.0")) or not any(loaded for loaded, _ in seen)
    assert spark.session.sparkContext.getLocalProperty("spark.job.description") == "the caller's"


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(28, "No space left on device"), "is full"),
        (MemoryError(), "not enough memory"),
        (StorageError("cannot read a.csv: the store is down"), r"^cannot read a\.csv: the store is down$"),
    ],
)
def test_a_fault_of_the_cluster_is_explained(spark, error, message):
    def fail(task, _):
        raise error

    with pytest.raises(InputError, match=message):
        spark.run([Step("fail", 1, fail)])


def test_a_module_that_the_executors_lack_is_named(spark, monkeypatch):
    monkeypatch.setattr("arealink.engines.cluster._NEEDED", ("numpy", "never_installed"))
    with pytest.raises(InputError, match=r"cannot import never_installed\."):
        spark.run([Step("fail", 1, lambda *_: __import__("never_installed"))])


@pytest.mark.parametrize(("most", "cores"), [({}, 200), ({"spark.dynamicAllocation.maxExecutors": "5"}, 20)])
def test_work_is_planned_for_the_cores_that_dynamic_allocation_will_bring(spark, monkeypatch, most, cores):
    settings = {"spark.master": "yarn", "spark.dynamicAllocation.enabled": "true", "spark.executor.cores": "4"} | most
    monkeypatch.setattr(type(spark.session.conf), "get", lambda _, key, default=None: settings.get(key, default))
    assert count_cores(spark.session) == cores


@pytest.mark.parametrize("files", ["auto", pytest.param("spark", marks=pytest.mark.slow)])
def test_a_failed_attempt_in_every_step_changes_nothing(spark, data, paths, plain, tmp_path, monkeypatch, files):
    """The first task of each step fails once it has written all that it would. Other tasks fail to open an input."""

    def failing(step):
        def work(task, inputs):
            from pyspark import TaskContext

            from arealink.files import places

            first, locate = TaskContext.get().attemptNumber() == 0, places.locate
            places.locate = (lambda uri: locate(f"{uri}.unseen")) if first and task else locate
            try:
                yield from step.work(task, inputs)
            finally:
                places.locate = locate
            if first and not task:
                (tmp_path / f"failed in {step.label}").touch()
                raise OSError("Connection reset by peer")

        return replace(step, work=work)

    running = SparkEngine.run
    monkeypatch.setattr(SparkEngine, "run", lambda self, steps, *more: running(self, list(map(failing, steps)), *more))
    frame, config = spark.session.read.parquet(paths[0]).repartition(2), census(work={"partitions": 2, "files": files})
    for start in (0, 600):
        save(data.survey.slice(start, 600), tmp_path / "right" / f"{start}.parquet")
    output = run(None, str(tmp_path / "right"), config, tmp_path / "run", session=spark.session, tables={"left": frame})
    assert len(list(tmp_path.glob("failed in *"))) > 25
    assert_same(plain, output)
    assert_sound(output, data.census, data.survey)


def test_a_part_hidden_after_any_step_is_an_error_and_never_a_smaller_result(paths, plain, tmp_path, monkeypatch):
    write, written, hidden = Folder.write, [], []

    def hiding(self, name, table, **options):
        write(self, name, table, **options)
        if name.startswith("part-") and (dataset := self.uri.rpartition("/")[2]) not in written:
            written.append(dataset)
            if dataset not in hidden and len(hidden) == attempt:
                hidden.append(dataset)
                os.rename(f"{self.uri}/{name}", tmp_path / dataset)

    monkeypatch.setattr(Folder, "write", hiding)
    for attempt in range(99):
        written.clear()
        try:
            output = run(*paths, census(work={"partitions": 3}), tmp_path / "run")
        except StorageError:
            assert len(hidden) == attempt + 1 and not (tmp_path / "run" / "summary.json").exists()
        else:
            break
    assert len(hidden) == attempt > 18 and {"values", "encoded", "resolved", "pairs", "records"} < set(hidden)
    assert_same(plain, output)


def test_rows_that_wait_on_disk_give_the_same_links_and_leave_no_file_open(paths, plain, tmp_path, monkeypatch):
    opened, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(waiting, "MEMORY_BYTES", 20_000)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: opened.append(make(**options)) or opened[-1])
    assert_same(plain, run(*paths, census(work={"partitions": 3}), tmp_path / "run"))
    assert len(opened) > 10 and all(file.closed for file in opened)


def test_rows_that_two_steps_take_free_their_memory_once(monkeypatch):
    monkeypatch.setattr(waiting, "MEMORY_BYTES", 100)
    queue, table = waiting.Waiting(None), table_of(value=np.arange(10))
    piece = queue.put("sent", 0, table, 80)
    assert queue.take(piece) is queue.take(piece) is table
    del piece
    first, second = (queue.put("sent", 0, table, 80) for _ in range(2))
    assert first.held is table and second.held is not table


def test_a_job_that_the_disk_cannot_hold_is_refused_before_comparing(paths, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100_000))
    with pytest.raises(InputError, match="the disk has"):
        run(*paths, census(), tmp_path / "run")
    assert not list((tmp_path / "run").glob("work/count-*"))
