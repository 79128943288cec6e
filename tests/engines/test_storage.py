import os

import pytest

from arealink.errors import InputError
from arealink.files.storage import Folder, reachable


@pytest.mark.parametrize(
    ("given", "uri"),
    [
        ("file:///a/b%20c/", "/a/b c"),
        ("file:/a/b", "/a/b"),
        ("~/a", os.path.expanduser("~/a")),
        ("/a/b%20c", "/a/b%20c"),
        ("dbfs:/a/b", "dbfs:///a/b"),
        ("s3a://bucket/a/", "s3a://bucket/a"),
        ("abfss://box@account/a", "abfss://box@account/a"),
        ("hdfs://name:8020/a@b", "hdfs://name:8020/a@b"),
    ],
)
def test_a_place_has_one_spelling(given, uri):
    assert Folder.at(given).uri == uri
    assert reachable(given) != given.startswith("dbfs")


@pytest.mark.parametrize("uri", ["s3://key:swordfish@bucket/run", "abfss://box@account/run?sig=swordfish"])
def test_a_password_or_options_in_a_uri_are_refused_and_not_repeated(uri):
    with pytest.raises(InputError, match="in the environment") as caught:
        Folder.at(uri)
    assert "swordfish" not in str(caught.value)


def test_a_file_appears_whole_or_not_at_all(tmp_path):
    folder = Folder.at(tmp_path)
    folder.write_bytes("kept", b"old")
    with pytest.raises(ZeroDivisionError), folder.writing("kept") as stream:
        stream.write(b"half")
        assert folder.names() == ["kept"]
        raise ZeroDivisionError
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_folder_that_this_machine_lacks_is_explained(tmp_path):
    with pytest.raises(InputError, match="every machine"):
        Folder.at(tmp_path / "elsewhere").write_bytes("part", b"")
