import os
import signal
import subprocess
import urllib.request
from contextlib import closing

import pytest
import uvloop

from tapd.insight.cache import cache_misses
from tapd.llm.prices import PriceBook
from tapd.playback.demo.project import LEAKED_KEY
from tapd.playback.demo.stage import perform
from tapd.store.history import Store
from tests.support.launching import TAPD, tapd
from tests.support.waiting import wait_for


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def test_the_script_shows_a_sub_agent_a_cache_miss_and_a_masked_key(home):
    assert uvloop.run(perform(home, "abc123", 0)) == []
    with closing(Store()) as store:
        session = store.session("last")
        rows = session.rows()
        assert {row.state for row in rows} == {"complete"}
        assert [row.number for row in rows if row.prompt and row.kind == "main"] == [1, 9]
        assert [row.spawned_by for row in rows if row.kind == "subagent"] == [2, None, None]
        [miss] = cache_misses(session, PriceBook(home))
        assert (miss["turn"], miss["cause"]) == (9, "system")
        sent = session.turn(len(rows)).request_body.decode()
    assert "PAYMENTS_SECRET_KEY=[masked:stripe-key:" in sent
    assert LEAKED_KEY not in sent


def test_without_a_terminal_it_prints_the_session_and_leaves_nothing(home, scratch):
    done = tapd("demo")
    assert done.returncode == 0
    assert "11 turns" in done.stdout
    assert not home.exists()
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_viewer_is_served_until_a_signal_and_then_the_store_goes(number, scratch):
    command = [*TAPD, "demo", "--no-open"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as demo:
        try:
            assert b"<html" in urllib.request.urlopen(demo.stdout.readline().strip()).read()
            wait_for(lambda: list(scratch.glob("*/sessions/*.seg")))
        finally:
            os.killpg(demo.pid, number)
        assert "Traceback" not in demo.stderr.read()
    assert demo.returncode == 0
    assert list(scratch.iterdir()) == []
