import pytest

from tapd.files import drafting, read_or_create, write_whole


def test_a_draft_that_fails_leaves_the_file_as_it_was_and_nothing_beside_it(tmp_path):
    write_whole(path := tmp_path / "file", b"old")
    with pytest.raises(KeyboardInterrupt), drafting(path) as draft:
        draft.write(b"new")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_the_first_content_stays_and_is_private(tmp_path):
    assert read_or_create(path := tmp_path / "key", b"first") == b"first"
    assert read_or_create(path, b"second") == b"first"
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]
