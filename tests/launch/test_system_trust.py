import os
import sys

import pytest
from click.testing import CliRunner

from tapd.cli.ca import ca
from tapd.errors import TapdError
from tapd.launch import system_trust


def tapd_ca(word):
    return CliRunner().invoke(ca, [word], catch_exceptions=False)


@pytest.fixture
def anchors(tmp_path, monkeypatch):
    """A Linux trust store of our own, whose update command lists it."""
    (folder := tmp_path / "anchors").mkdir()
    update = ["sh", "-c", f"cat {folder}/* > {tmp_path}/bundle 2>/dev/null || true"]
    monkeypatch.setattr(system_trust, "_LINUX_STORES", [(str(folder), update)])
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setenv("HOME", str(tmp_path))
    return folder


def test_trust_adds_only_the_certificate_and_untrust_removes_it(anchors, home):
    assert tapd_ca("path").stdout == f"{home}/ca/ca.pem\n"
    assert list(anchors.iterdir()) == []
    tapd_ca("trust")
    bundle = anchors.parent / "bundle"
    assert bundle.read_text() == (home / "ca" / "ca.pem").read_text()
    assert "PRIVATE KEY" not in bundle.read_text()
    assert tapd_ca("untrust").exit_code == tapd_ca("untrust").exit_code == 0
    assert bundle.read_text() == ""


def test_on_macos_the_login_keychain_trusts_it_for_tls_only(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "platform", "darwin")
    [command] = system_trust.trusting_commands(tmp_path / "ca.pem")
    assert " ".join(command).startswith("security add-trusted-cert -r trustRoot -p ssl -k ")


def test_a_step_that_fails_is_named():
    with pytest.raises(TapdError, match="`false` failed with status 1"):
        system_trust.carry_out(["false"])
