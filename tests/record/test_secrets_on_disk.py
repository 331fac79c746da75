import base64
import stat

import pytest

from tapd.llm.model import Reply, Text, ToolCall, Usage
from tapd.llm.writing import write_reply
from tapd.record import recorder
from tapd.store.history import Store
from tapd.wire.tee import Kind
from tests.support.frames import JSON, SSE, Relay, everything_stored
from tests.support.recording import asking, saying, sse, streaming
from tests.support.secrets import KEYS, noise

KEY = KEYS["github-token"]


def assert_absent(home, *secrets):
    stored = everything_stored(home).lower()
    for secret in secrets:
        assert secret[-16:].lower().encode() not in stored
        assert secret[:20].lower().encode() not in stored


def test_no_part_of_a_call_keeps_a_secret(home):
    own, query, cookie, refresh, option = (noise(30, seed=n) for n in range(5))
    relay = Relay(command=["agent", "--api-key", option])
    call = relay.ask(
        asking(f"use {KEY}"), path=f"/v1/messages?key={query}", headers={"x-api-key": own}
    )
    error = {"error": {"type": "authentication_error", "message": f"bad key {own}"}}
    relay.answer(call, error, status=401, headers={"set-cookie": f"s={cookie}"})
    sign_in = relay.ask(f"refresh_token={refresh}".encode(), path="/v1/oauth/token")
    relay.answer(sign_in, {"access_token": refresh[::-1]})
    turn = relay.close().turn(1)
    assert_absent(home, KEY, own, query, cookie, refresh, refresh[::-1], option)
    assert turn.conversation.messages[0].blocks[0].text.startswith("use [masked:github-token:")


def test_the_password_inside_basic_authorization_is_known_when_it_is_echoed(home):
    relay, password = Relay(), noise(20)
    headers = {"authorization": "Basic " + base64.b64encode(f"me:{password}".encode()).decode()}
    relay.answer(relay.ask(asking("hi"), headers=headers), {"error": f"{password}?"}, status=401)
    relay.close()
    assert_absent(home, password)


def test_a_value_from_an_env_file_is_masked_wherever_it_stands(home):
    value = noise(24)
    relay = Relay()
    call = relay.ask(asking(f"is {value} right?", "let me see", f"DB_PASSWORD={value}"))
    relay.answer(call, sse(streaming("It is ", value[:9], value[9:])), headers=SSE)
    relay.close()
    assert_absent(home, value)


@pytest.mark.parametrize(
    ("protocol", "path"),
    [
        ("anthropic", "/v1/messages"),
        ("anthropic", "/model/anthropic.claude/invoke-with-response-stream"),
        ("openai_chat", "/v1/chat/completions"),
        ("openai_responses", "/v1/responses"),
        ("gemini", "/v1beta/models/m:streamGenerateContent?alt=sse"),
        ("bedrock_converse", "/model/m/converse-stream"),
    ],
)
def test_a_reply_is_masked_in_every_framing(home, protocol, path):
    reply = Reply("id", "m", (Text(KEY), ToolCall("c", "run", {"with": KEY})), "tool_use", Usage(1))
    kind, pieces = write_reply(protocol, path, {"stream": True}, reply)
    relay = Relay()
    relay.answer(relay.ask({}, path=path), *pieces, headers={"content-type": kind})
    turn = relay.close().turn(1)
    assert turn.reply.text.startswith("[masked:github-token:")
    assert turn.reply.tool_calls[0].input == {"with": turn.reply.text}
    assert not any(KEY.encode() in event.data for _, event in turn.events)
    assert_absent(home, KEY)


def test_a_secret_is_never_shown_live_or_kept_in_part(home, monkeypatch):
    monkeypatch.setattr(recorder, "_RETRY_SECONDS", 0)  # so that every state is shown
    relay = Relay()
    call = relay.ask(asking("hi"))
    events = streaming("key: ", *(KEY[at : at + 5] for at in range(0, 30, 5)))[:-3]
    relay.answer(call, headers=SSE, end=None)
    for event in events:
        relay.send(Kind.RESPONSE_DATA, call, sse([event]))
        relay.recording.publish()
        assert KEY[4:8] not in str(Store().turn("last:1").live_reply())
    assert KEY[4:8] not in relay.close().turn(1).reply.text


def test_a_secret_spread_over_an_unknown_stream_is_masked():
    relay = Relay()
    events = [{"token": {"text": KEY[at : at + 5]}} for at in range(0, len(KEY), 5)]
    relay.answer(relay.ask({}, path="/generate_stream"), sse(events), headers=SSE)
    turn = relay.close().turn(1)
    text = "".join(event.value["token"]["text"] for _, event in turn.events)
    assert text.startswith("[masked:github-token:")


def test_token_lists_that_spell_a_secret_are_emptied():
    tokens = [{"token": KEY[at : at + 5]} for at in range(0, len(KEY), 5)]
    choice = {"message": {"content": KEY}, "logprobs": {"content": tokens}}
    relay = Relay()
    relay.answer(relay.ask({}, path="/v1/chat/completions"), {"choices": [choice]}, headers=JSON)
    assert relay.close().turn(1).message["choices"][0]["logprobs"] == {}


def test_the_store_is_private(home):
    home.mkdir(0o755)
    relay = Relay()
    relay.answer(relay.ask(asking("hi")), saying("ok"))
    relay.close()
    assert {stat.S_IMODE(path.stat().st_mode) for path in [home, *home.rglob("*")]} <= {
        0o700,
        0o600,
    }
