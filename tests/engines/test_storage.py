import pytest

from arealink.errors import InputError
from arealink.files.storage import Folder, reachable


@pytest.mark.parametrize(
    ("given", "uri"),
    [
        ("file:///a/b%20c/", "/a/b c"),
        ("file:/a/b", "/a/b"),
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


def test_a_password_in_a_uri_is_refused_and_not_repeated():
    with pytest.raises(InputError, match="password") as caught:
        Folder.at("s3://key:swordfish@bucket/run")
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
