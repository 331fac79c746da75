import shutil
from contextlib import closing

import pytest

from tapd_viewer import server
from tests.viewer import showcase
from tests.viewer.serving import Viewer


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    root = tmp_path_factory.mktemp("showcase") / "store"
    showcase.plant(root)
    return root


@pytest.fixture
def store(home, planted):
    """A copy, which also spares the test the first look-up of prices."""
    return shutil.copytree(planted, home)


@pytest.fixture
def viewer(store, monkeypatch):
    monkeypatch.setattr(server, "_TICK_SECONDS", 0.02)
    with closing(Viewer(store)) as serving:
        yield serving
