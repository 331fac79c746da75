"""The real command, with its recorder."""

import json
import os
import re
import signal
import ssl
import subprocess
from contextlib import closing, contextmanager

import openai
import pytest
from websockets.sync.client import connect

from tapd.python import python_calling
from tapd.store.history import Store
from tests.support.gateway import CLAUDE, HELLO, KEY
from tests.support.provider import Provider, anthropic_error, message, whole
from tests.support.secrets import noise

TAPD = python_calling("tapd.cli", "main")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("ANTHROPIC_API_KEY", "TAPD_GATEWAY_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@contextmanager
def running(*options):
    """Yields its URL and what it said at the start."""
    command = [*TAPD, "gateway", "--port", "0", *options]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            said = ""
            while "The token is in" not in said:
                said += (line := child.stderr.readline())
                assert line, said
            yield re.search(r" on (\S+)", said)[1], said
        finally:
            child.send_signal(signal.SIGINT)
            rest = child.stderr.read()
    assert child.returncode == 0, rest


def test_calls_are_recorded_with_their_trace_and_a_hit_costs_nothing(tmp_path, home):
    (tmp_path / ".env").write_text(f"ANTHROPIC_API_KEY={KEY}\n")
    with closing(Provider()) as provider, running("--upstream", provider.url) as (url, said):
        provider.will_say(whole(anthropic_error("api_error", KEY), 500), message("Hi"))
        token = re.search(r"this token: (\S+)", said)[1]
        with openai.OpenAI(base_url=url, api_key=token) as client:
            for _ in range(2):
                client.chat.completions.create(model=CLAUDE, messages=HELLO, temperature=0)
    assert provider.received[0].headers["x-api-key"] == KEY
    with closing(Store(home)) as store:
        store.refresh()
        miss, hit = store.select_turns("1")
        turn = store.turn("last:1")
        assert turn.trace["retries"] == 1
        assert [each.response.status for each in turn.attempts] == [500, 200]
        stored = repr([(each.request, each.response) for each in (turn, *turn.attempts)])
    assert ("[provider key]" in stored, KEY in stored, token in stored) == (True, False, False)
    assert (miss.protocol, miss.cache_hit, hit.cache_hit) == ("openai_chat", 0, 1)
    assert miss.cost_usd > 0 == hit.cost_usd
    with running("--upstream", provider.url) as (_, said):
        assert token not in said  # it is printed once
    assert (home / "gateway-token").read_text().strip() == token
    assert os.stat(home / "gateway-token").st_mode & 0o077 == 0


def test_a_response_on_a_socket_is_recorded_as_one(monkeypatch):
    monkeypatch.setenv("TAPD_GATEWAY_TOKEN", "my-own")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with closing(Provider()) as provider, running("--upstream", provider.url) as (url, _):
        provider.will_say(message("Hi"))
        address = url.replace("http", "ws", 1).removesuffix("/v1") + "/v1/responses"
        with connect(address, additional_headers={"x-api-key": "my-own"}) as socket:
            socket.send(json.dumps({"type": "response.create", "model": CLAUDE, "input": "Hello"}))
            while json.loads(socket.recv(20))["type"] != "response.completed":
                pass
    turn = Store().turn("last:1")
    assert (turn.request.transport, turn.reply.text) == ("websocket", "Hi")


def test_tls_is_served_with_the_local_ca(home, monkeypatch):
    monkeypatch.setenv("TAPD_GATEWAY_TOKEN", "my-own")
    with closing(Provider()) as provider, running("--tls", "--upstream", provider.url) as (url, _):
        provider.will_say(message("Hi"))
        http = openai.DefaultHttpxClient(
            verify=ssl.create_default_context(cafile=home / "ca/ca.pem")
        )
        with openai.OpenAI(base_url=url, api_key="my-own", http_client=http) as client:
            assert client.responses.create(model=CLAUDE, input="Hello").output_text == "Hi"
    assert url.startswith("https://127.0.0.1:")


def test_policies_are_read_from_their_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TAPD_GATEWAY_TOKEN", "my-own")
    (tmp_path / "policies").mkdir()
    rule = "- {name: brief, when: [{model: claude-sonnet-4-5}], then: [{inject_prompt: Be brief.}]}"
    (tmp_path / "policies/rules.yaml").write_text(rule)
    with closing(Provider()) as provider, running("--upstream", provider.url) as (url, _):
        provider.will_say(message("Hi"))
        with openai.OpenAI(base_url=url, api_key="my-own") as client:
            client.chat.completions.create(model=CLAUDE, messages=HELLO)
            assert client.get("/health", cast_to=object)["policies_loaded"] == 1
    assert b"Be brief." in provider.received[0].raw


def test_a_missing_key_is_one_line():
    done = subprocess.run([*TAPD, "gateway", "--port", "0"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "set ANTHROPIC_API_KEY" in done.stderr


def test_a_key_of_no_known_shape_that_is_streamed_back_is_neither_stored_nor_cached(tmp_path, home):
    key = noise(32)
    (tmp_path / ".env").write_text(f"ANTHROPIC_API_KEY={key}\n")
    with closing(Provider()) as provider, running("--upstream", provider.url) as (url, said):
        provider.will_say(message(key))
        token = re.search(r"this token: (\S+)", said)[1]
        with openai.OpenAI(base_url=url, api_key=token) as client:
            ask = client.chat.completions.create
            list(ask(model=CLAUDE, messages=HELLO, temperature=0, stream=True))
    with closing(Store(home)) as store:
        assert store.turn("last:1").reply.text.startswith("[provider key]")
    assert list((home / "gateway-cache").iterdir()) == []
