import os
from pathlib import Path

import pytest

from tapd.launch.trust import trust_variables


@pytest.fixture
def bundle_for(tmp_path):
    (tmp_path / "ca").mkdir()
    (certificate := tmp_path / "ca" / "ca.pem").write_text("OURS")

    def bundle(name, roots=None):
        if roots:
            (tmp_path / name).write_text(roots)
        theirs = dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), str(name))
        return Path(trust_variables(certificate, theirs, tmp_path)["SSL_CERT_FILE"])

    return bundle


def test_a_bundle_keeps_its_name_and_follows_its_source(bundle_for):
    first = bundle_for("roots.pem", "OLD")
    assert bundle_for("roots.pem", "NEW") == first
    assert first.read_text() == "NEW\nOURS"
    assert bundle_for(first) == first
    assert list(first.parent.glob("*.pem")) == [first]


def test_a_bundle_goes_once_it_is_old_and_its_source_has_gone(bundle_for, tmp_path):
    old, gone, both = (bundle_for(name, "ROOTS") for name in ("old", "gone", "both"))
    for bundle in (old, both):
        os.utime(bundle.with_suffix(".source"), (0, 0), follow_symlinks=False)
    for name in ("gone", "both"):
        (tmp_path / name).unlink()
    new = bundle_for("new", "ROOTS")
    assert set(new.parent.glob("*.pem")) == {old, gone, new}
