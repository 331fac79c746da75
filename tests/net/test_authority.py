import ssl
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from tapd.errors import TapdError
from tapd.net.authority import Authority
from tests.support.net import trusting

YEAR = 365 * 24 * 3600


def handshake(authority, name):
    """The certificate that a strict client accepted."""
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trusting(authority).wrap_bio(down, up, server_hostname=name)
    server = authority.server_context(name).wrap_bio(up, down, server_side=True)
    for side in (client, server) * 3:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return client.getpeercert()


def run(folder, code):
    start = "import sys; from tapd.net.authority import Authority; ca = Authority(sys.argv[1]);"
    return subprocess.Popen([sys.executable, "-c", start + code, folder], stdout=subprocess.PIPE)


@pytest.mark.parametrize("name", ["api.test", "127.0.0.1", "::1", ("a" * 60 + ".") * 3 + "test"])
def test_leaves_pass_strict_verification(tmp_path, name):
    [(kind, _)] = handshake(Authority(tmp_path), name)["subjectAltName"]
    assert kind == ("DNS" if name.endswith("test") else "IP Address")


def test_keys_are_private_and_the_public_file_holds_none(tmp_path):
    authority = Authority(tmp_path / "ca")
    authority.server_context("a")
    assert b"KEY" not in authority.certificate_path.read_bytes()
    private = set(tmp_path.rglob("*")) - {authority.certificate_path}
    assert [path.stat().st_mode & 0o077 for path in private] == [0] * 4


def test_first_runs_that_race_agree_on_one_ca(tmp_path):
    runs = [run(tmp_path, "print(ca.certificate_path.read_text(), end='')") for _ in range(4)]
    assert {each.communicate()[0] for each in runs} == {(tmp_path / "ca.pem").read_bytes()}


def test_a_later_run_imports_nothing_heavy(tmp_path):
    handshake(Authority(tmp_path), "a")
    heavy = "print({'ssl', 'asyncio', 'cryptography'} & set(sys.modules));"
    output, _ = run(
        tmp_path, f"ca.certificate_path;{heavy}ca.server_context('a');{heavy}"
    ).communicate()
    assert output == b"set()\n{'ssl'}\n"


@pytest.mark.parametrize("shift", [-YEAR, YEAR, -11 * YEAR])
def test_what_was_made_at_another_time_is_renewed(tmp_path, monkeypatch, shift):
    then = time.time() + shift
    if shift > 0:
        assert Authority(tmp_path).certificate_path
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: then)
        Authority(tmp_path).server_context("a")
    assert handshake(Authority(tmp_path), "a")


def test_a_leaf_is_renewed_in_a_process_that_outlives_it(tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    first, later = authority.server_context("a"), time.time() + YEAR
    assert authority.server_context("a") is first
    monkeypatch.setattr(time, "time", lambda: later)
    assert authority.server_context("a") is not first


@pytest.mark.parametrize("pattern", ["ca.pem", "ca-key.pem", "leaves/*"])
@pytest.mark.parametrize("damage", [lambda pem: pem[:-200], lambda pem: b""])
def test_a_file_that_was_cut_short_is_made_again(tmp_path, pattern, damage):
    handshake(Authority(tmp_path), "a")
    [path] = tmp_path.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert handshake(Authority(tmp_path), "a")


def test_a_leaf_that_cannot_be_kept_is_still_served(tmp_path):
    (tmp_path / "leaves").touch()
    assert handshake(Authority(tmp_path), "a")


def test_a_folder_that_cannot_be_written_is_a_plain_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TapdError, match="cannot write the CA"):
        assert Authority(tmp_path / "file" / "ca").certificate_path
