import os
import signal
import socket
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import orjson
import pytest
from websockets.sync.client import connect

from tapd.errors import TapdError
from tapd_viewer import access, presence, shared
from tapd_viewer.shared import ensure_viewer, stop_viewer, viewer_ports
from tests.support.launching import TAPD
from tests.support.waiting import wait_for
from tests.viewer import showcase
from tests.viewer.serving import Viewer, fetch


@pytest.fixture(autouse=True)
def no_viewer_is_left(home, monkeypatch):
    monkeypatch.setattr(shared, "USUAL_PORT", 0)
    yield
    for viewer in presence.running(home):
        presence.dismiss(home, viewer)


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """The addresses that a browser was asked to open."""
    log, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" >> {log}\n')
    browser.chmod(0o700)
    log.touch()
    monkeypatch.setenv("BROWSER", str(browser))
    return lambda: log.read_text().split()


def ensure(root, **how):
    return ensure_viewer(root, **{"open_tab": False, "session": None} | how)


def test_runs_that_start_together_share_one_viewer_whose_address_gives_data(store):
    with ThreadPoolExecutor(4) as pool:
        [url] = set(pool.map(ensure, [store] * 4))
    port, token = urlsplit(url).port, url.partition("token=")[2]
    assert viewer_ports(store) == [port]
    assert showcase.ID.encode() in fetch(port, "/api/sessions", token)[2]


def test_the_viewer_outlives_the_run_until_it_is_stopped_and_comes_back_at_its_address(store):
    run = f"import tapd_viewer.shared as s, pathlib; s.USUAL_PORT = 0; print(s.ensure_viewer(pathlib.Path({str(store)!r}), open_tab=False, session=None))"  # noqa: E501
    url = subprocess.check_output([sys.executable, "-c", run], text=True).strip()
    assert fetch(urlsplit(url).port, "/")[0] == 200
    assert (
        "stopped"
        in subprocess.run([*TAPD, "view", "--stop"], capture_output=True, text=True).stderr
    )
    with pytest.raises(ConnectionRefusedError):
        fetch(urlsplit(url).port, "/")
    assert not stop_viewer(store)
    assert ensure(store) == url


def test_an_older_viewer_gives_way_and_a_newer_one_does_not(store, monkeypatch):
    older = Viewer(store)
    monkeypatch.setattr(presence, "__version__", "10.0.0")
    url = ensure(store)
    older.thread.join()
    monkeypatch.setattr(presence, "__version__", "9.0.0")
    assert ensure(store) == url
    assert presence.running(store) == [(older.port, "10.0.0", True)]


def test_a_viewer_that_died_is_replaced_even_if_its_port_was_taken(store):
    post = shared.claim(store)
    os.close(post.registration)
    with closing(post.listener):
        port = urlsplit(ensure(store)).port
        assert viewer_ports(store) == [port] != [post.port]


def test_a_chosen_port_that_is_taken_is_an_error(store):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(TapdError, match="in use"):
        ensure(store, port=taken.getsockname()[1])


def test_a_tab_is_opened_only_when_none_is_connected(viewer, opened):
    with connect(f"ws://127.0.0.1:{viewer.port}/api/live") as tab:
        tab.send(orjson.dumps({"token": viewer.token}))
        tab.recv()
        ensure(viewer.root, open_tab=True, session="aaaa")
    wait_for(lambda: not presence.is_held(viewer.root, presence.TABS))
    ensure(viewer.root, open_tab=True, session="bbbb")
    [url] = wait_for(opened)
    assert "#/bbbb?ticket=" in url and viewer.token not in url


def test_a_ticket_buys_the_token_once_and_not_late(viewer):
    def redeem(ticket):
        return fetch(viewer.port, "/api/ticket", body=orjson.dumps({"ticket": ticket}))[::2]

    fresh, stale = access.issue_ticket(viewer.root), access.issue_ticket(viewer.root)
    os.utime(presence.folder(viewer.root) / f"ticket-{stale}", (0, 0))
    assert redeem(stale)[0] == redeem("../token")[0] == 401
    assert redeem(fresh) == (200, orjson.dumps({"token": viewer.token}))
    assert redeem(fresh)[0] == 401


@pytest.mark.parametrize("holder", [presence.TABS, presence.RUNS])
def test_the_viewer_ends_by_itself_once_no_tab_and_no_run_wants_it(store, holder):
    with presence.alone(store):
        held = presence.hold(store, holder)
    idle = Viewer(store, idle=0.01)
    time.sleep(0.6)
    assert viewer_ports(store) == [idle.port]
    os.close(held)
    idle.thread.join()
    assert viewer_ports(store) == []


def test_the_token_is_private_and_never_empty(store):
    shared.claim(store, 0).close()
    path = presence.folder(store) / "token"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_text("\n")
    assert len(access.token(store)) == 32


def test_view_prints_its_address_first_and_ends_cleanly_on_a_signal(store, opened):
    command = [*TAPD, "view", "last:3", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as view:
        url = view.stdout.readline().strip()
        assert f"/#/{showcase.ID}/3?token=" in url
        assert fetch(urlsplit(url).port, "/")[0] == 200
        assert ensure(store).startswith(url.partition("#")[0])
        wait_for(opened)
        view.send_signal(signal.SIGTERM)
    assert view.returncode == 0


def test_view_names_a_session_that_it_cannot_find(store):
    view = subprocess.run([*TAPD, "view", "nothing", "--no-open"], capture_output=True, text=True)
    assert (view.returncode, view.stdout) == (1, "")
    assert "no session 'nothing'" in view.stderr


def test_the_proxy_does_not_relay_to_the_viewer(viewer):
    through_the_proxy = f"""
import http.client, os
proxy = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
proxy.request("GET", "http://localhost:{viewer.port}/")
print(proxy.getresponse().read())"""
    command = [*TAPD, "--no-viewer", "--", sys.executable, "-c", through_the_proxy]
    assert "own ports" in subprocess.run(command, capture_output=True, text=True).stdout
