import pytest

from tapd.config import MAX_CONFIG, read_config
from tapd.errors import TapdError


def test_no_file_is_no_settings(tmp_path):
    assert read_config(tmp_path) == {}


@pytest.mark.parametrize(
    "text", [b"a = 1\nb = 2", b"\xef\xbb\xbfa = 1\r\n\r\nb = 2\r\n", b"a = 1\rb = 2"]
)
def test_file_reads_alike_however_it_was_saved(tmp_path, text):
    (tmp_path / "config.toml").write_bytes(text)
    assert read_config(tmp_path) == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"a = 1\nb = 1,5", "line 2"),
        ("a = 1".encode("utf-16"), "save it as UTF-8"),
        (b"#" * (MAX_CONFIG + 1), "longer than"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
    ],
    ids=["syntax", "encoding", "size", "nesting"],
)
def test_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "config.toml").write_bytes(text)
    with pytest.raises(TapdError, match=f"config.toml.*{cause}"):
        read_config(tmp_path)
