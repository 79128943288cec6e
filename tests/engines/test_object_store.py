"""A whole job on S3, against moto on loopback, with a role that may touch only one prefix."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import parse_qs

import pyarrow as pa
import pyarrow.fs as fs
import pytest

from arealink.files import storage
from pipeline.runs import CONF, ROOT, Output, assert_same, census, run

PREFIX = "teams/linkage/"
KEYS = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}


@pytest.fixture(scope="module")
def store(paths):
    """A client, the environment of a job, and the requests that the role was denied."""
    moto, boto3 = pytest.importorskip("moto.server"), pytest.importorskip("boto3")
    from werkzeug.serving import make_server

    service, denied = moto.DomainDispatcherApplication(moto.create_backend_app), None

    def limited(request, respond):
        key = request["PATH_INFO"].removeprefix("/data").lstrip("/")
        key = key or parse_qs(request["QUERY_STRING"]).get("prefix", [""])[0]
        if denied is None or key.startswith(PREFIX):
            return service(request, respond)
        denied.append((request["REQUEST_METHOD"], key))
        respond("403 Forbidden", [("Content-Type", "application/xml")])
        return [b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"]

    server = make_server("127.0.0.1", 0, limited, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    client = boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{server.port}", **KEYS)
    client.create_bucket(Bucket="data")
    for path in (CONF, *map(Path, paths)):
        client.put_object(Bucket="data", Key=PREFIX + path.name, Body=path.read_bytes())
    denied = []
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("AWS_", "SPARK_"))} | {
        **{key.upper(): value for key, value in KEYS.items()},
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
    }
    yield client, environment, denied
    server.shutdown()


@pytest.mark.parametrize("engine", ["local", "spark"])
def test_a_job_reads_and_writes_within_its_prefix(store, plain, tmp_path, engine):
    (client, environment, denied), here = store, f"s3://data/{PREFIX}"
    start = ["arealink", "link"] if engine == "local" else ["spark-submit", ROOT / "jobs" / "link.py"]
    files = ["--left", f"{here}census.parquet", "--right", f"{here}survey.parquet", "--out", here + engine]
    commands = [[*start, f"{here}census.toml", *files]]
    if engine == "local":
        commands += [commands[0], ["arealink", "explain", here + engine, *min(plain.links)]]
    for command in commands:
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr + done.stdout
    for item in client.list_objects_v2(Bucket="data", Prefix=f"{PREFIX}{engine}/")["Contents"]:
        if not item["Key"].endswith("/"):
            (copy := tmp_path / item["Key"]).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(client.get_object(Bucket="data", Key=item["Key"])["Body"].read())
    assert_same(plain, Output(tmp_path / PREFIX / engine))
    assert [request for request in denied if request[0] not in ("GET", "HEAD")] == []


class FlatNamespace(fs.LocalFileSystem):
    """As Arrow's file system for Azure is without a hierarchical namespace: it cannot move, and has no folders."""

    def move(self, source, target):
        raise pa.ArrowNotImplementedError("FileSystem::Move() is not implemented")

    def copy_file(self, source, target):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)

    def open_output_stream(self, path, compression):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return super().open_output_stream(path, compression)


def test_a_store_that_cannot_move_a_file_holds_a_run(paths, plain, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_connect", lambda _: (FlatNamespace(), str(tmp_path)))
    run(*paths, census(), "abfss://box@account/run")
    assert_same(plain, Output(tmp_path / "run"))
