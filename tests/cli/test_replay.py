import sys
from socket import SHUT_RDWR
from threading import Thread

import orjson
import pytest
from websockets.sync.server import serve

from tests.support.launching import CLIENT, provider, python, tapd
from tests.support.recording import Planter, asking, saying
from tests.support.shared import SHARED, needs_shared

REQUEST = {"model": "claude-sonnet-4-5", "messages": [{"role": "user", "content": "hi"}]}
TRIES = """
try: print(call('https://api.anthropic.com'))
except OSError as error: print(getattr(error, 'code', 'hung up'))
"""


def test_a_loopback_upstream_is_replayed_and_nothing_is_added_to_the_store(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with provider() as server:
        agent = python(CLIENT + f"print(call({server.url!r})); sys.exit(4)")
        tapd("--intercept", server.url, "--", *agent)
        spend = tapd("stats", "--json").stdout
        done = tapd("replay", "last", "--", *agent, env={"TMPDIR": str(scratch)})
    assert (done.returncode, done.stdout, len(server.received)) == (4, "hello\n", 1)
    assert "tapd replayed 1 of 1 turn" in done.stderr
    assert tapd("stats", "--json").stdout == spend
    assert list(scratch.iterdir()) == []


def test_a_session_recorded_in_reverse_mode_replays_in_it():
    agent = python(CLIENT + "print(call(os.environ['ANTHROPIC_BASE_URL']))")
    with provider() as server:
        tapd("--target", server.url, "--", *agent)
        done = tapd("replay", "last", "--", *agent)
    assert (done.returncode, done.stdout, len(server.received)) == (0, "hello\n", 1)


def test_in_reverse_mode_a_call_that_ignores_the_base_url_is_still_answered():
    with Planter(mode="reverse", command=["agent"]) as planted:
        planted.call(REQUEST, saying("hello"))
    # Asked first, so that a fault here makes no call to the real host.
    script = f"assert os.environ['HTTPS_PROXY'] == os.environ['ANTHROPIC_BASE_URL']{TRIES}"
    assert tapd("replay", "last", "--", *python(CLIENT + script)).stdout == "hello\n"


def test_a_miss_is_an_api_error_and_a_diff():
    with Planter() as planted:
        planted.call(asking("hi \x1b[2J there"), saying("hello"))
    done = tapd("replay", "last", "--", *python(CLIENT + TRIES))
    assert (done.returncode, done.stdout) == (1, "400\n")
    assert f"{planted.id}:1, the nearest turn" in done.stderr
    assert "parameters.max_tokens" in done.stderr
    assert "there" in done.stderr
    assert "\x1b" not in done.stderr


def test_a_report_in_json_has_stdout_to_itself():
    with Planter() as planted:
        planted.call(asking("other"), saying("hello"))
    done = tapd("replay", "last", "--json", "--", *python(CLIENT + TRIES))
    report = orjson.loads(done.stdout)
    assert (done.returncode, done.stderr) == (1, "400\n")
    assert (report["played"], report["missed"], report["misses"][0]["nearest"]) == ([], 1, 1)


def test_a_call_that_got_no_reply_gets_none_again():
    with Planter() as planted:
        planted.scribe.finish(planted.begin(REQUEST), planted.now, "the upstream hung up")
        planted.call(REQUEST, saying("hello"))
    done = tapd("replay", "last", "--", *python(CLIENT + TRIES * 2))
    assert done.stdout in ("hung up\nhello\n", "502\nhello\n")
    assert done.stderr == f"tapd replayed 2 of 2 turns of {planted.id}\n"


def test_a_paced_reply_does_not_come_early():
    with Planter() as planted:
        planted.call(REQUEST, saying("hello"))  # which takes a second
    script = f"import time; began = time.time(){TRIES}print(time.time() - began >= 1)"
    done = tapd("replay", "last", "--pace", "--", *python(CLIENT + script))
    assert done.stdout == "hello\nTrue\n"


@pytest.mark.parametrize(("name", "cause"), [("nothing", "no session"), ("last", "no model calls")])
def test_a_session_that_cannot_be_replayed_is_refused(name, cause):
    with Planter() as planted:
        planted.call({}, {}, path="/v1/messages/count_tokens")
    done = tapd("replay", name, "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


@needs_shared
def test_a_claude_tap_trace_replays_as_streams_also_by_way_of_har(tmp_path):
    trace = SHARED / "claude-tap-samples" / "trace.jsonl"
    script = f"""
import json, urllib.request
for line in open({str(trace)!r}):
    body = json.dumps(json.loads(line)["request"]["body"]).encode()
    print(urllib.request.urlopen("https://api.anthropic.com/v1/messages", body).readline())
"""
    other = {"TAPD_HOME": str(tmp_path / "other")}
    tapd("import", trace)
    tapd("export", "last", "-o", tmp_path / "session.har")
    tapd("import", tmp_path / "session.har", env=other)
    for variables in ({}, other):
        done = tapd("replay", "last", "--", *python(script), env=variables)
        assert (done.returncode, done.stdout.count("event: message_start")) == (0, 3), done.stderr


ON_A_SOCKET = """
import json, os, sys
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect
url = os.environ["OPENAI_BASE_URL"].replace("http", "ws") + "/responses"
for _ in range(2):
    try:
        with connect(url, proxy=None) as socket:
            socket.send(json.dumps({"type": "response.create", "model": "gpt-5", "input": "hi"}))
            while True:
                print(json.loads(socket.recv(20))["type"])
    except InvalidStatus as refusal:
        print(refusal.response.status_code)
    except ConnectionClosed:
        print("hung up")
"""


def test_a_socket_that_was_refused_and_then_cut_is_so_again():
    handshakes = []

    def refuse_once(connection, request):
        handshakes.append(request)
        return connection.respond(426, "Not now") if len(handshakes) == 1 else None

    def cut(connection):
        connection.recv()
        connection.send('{"type":"response.created","response":{"id":"resp_1","output":[]}}')
        connection.socket.shutdown(SHUT_RDWR)

    agent = [sys.executable, "-c", ON_A_SOCKET]
    with serve(cut, "127.0.0.1", 0, process_request=refuse_once) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.socket.getsockname()[1]}"
        recorded = tapd("--target", url, "--", *agent)
        replayed = tapd("replay", "last", "--", *agent)
    assert replayed.stdout == recorded.stdout == "426\nresponse.created\nhung up\n"
    assert (replayed.returncode, len(handshakes)) == (0, 2)
