"""The same API on both sides."""

import gzip
import json

import pytest
import zstandard

from tests.support.gateway import CHAT, HELLO, MESSAGES, RESPONSES, asking
from tests.support.provider import (
    Scripted,
    anthropic_error,
    completion,
    completion_events,
    message,
    message_events,
    sse,
    thought,
    whole,
)

RESPONSE = {"id": "resp_1", "status": "completed", "output": []}
APIS = [
    ("anthropic", MESSAGES, message("Hi"), message_events(message("Hi"))),
    ("openai", CHAT, completion("Hi"), completion_events(completion("Hi"))),
    ("openai", RESPONSES, RESPONSE, [{"type": "response.completed", "response": RESPONSE}]),
]


@pytest.mark.parametrize(("api", "path", "reply", "events"), APIS)
def test_no_byte_changes_in_either_direction(start, provider, stream, api, path, reply, events):
    scripted = sse(b": hello\n\n", {"novel": 1}, *events) if stream else whole(reply | {"novel": 1})
    provider.will_say(scripted)
    raw = json.dumps(asking(path, stream=stream, n=2, novel=10**30), indent=1).encode()
    answer = start(api).call(f"{path}?beta=true", raw, {"anthropic-beta": "a,b", "cookie": "c"})
    [sent] = provider.received
    assert (sent.path, sent.raw, sent.headers["anthropic-beta"]) == (
        f"{path}?beta=true",
        raw,
        "a,b",
    )
    assert "cookie" not in sent.headers
    assert answer.raw == b"".join(scripted.pieces)


def test_an_alias_changes_only_the_model(start, provider):
    provider.will_say(message("Hi"))
    start(yaml="models: {fast: claude-haiku-4-5}").ask(MESSAGES, model="fast", top_k=3)
    assert provider.last == asking(MESSAGES, model="claude-haiku-4-5", top_k=3)


def test_errors_keep_their_status_and_fields(gateway, provider):
    error = anthropic_error("novel_error", "Why.") | {"request_id": "req_1"}
    provider.will_say(whole(error, 422), sse(*message_events(message("Hi"))[:2], error))
    answer = gateway.ask(MESSAGES)
    assert (answer.status, answer.body) == (422, error)
    assert gateway.ask(MESSAGES, stream=True).events[-1] == error


@pytest.mark.parametrize(("api", "path"), [each[:2] for each in APIS])
def test_a_stream_that_just_stops_ends_with_an_error(start, provider, api, path):
    provider.will_say(sse({"type": "ping"}))
    assert "ended before" in start(api).ask(path, stream=True).events[-1]["error"]["message"]


def test_a_server_that_ignores_the_format_is_caught(on_chat, provider, stream):
    provider.will_say(completion("Not JSON"))
    answer = on_chat.ask(CHAT, stream=stream, response_format={"type": "json_object"})
    told = answer.events[-1] if stream else answer.body
    assert told["error"]["code"] == "invalid_json_response"


def test_thinking_from_a_chat_server_is_not_sent_to_anthropic(start, provider):
    provider.will_say(completion("Hi", reasoning_content="Hmm."), message("Hi"))
    foreign, text = start("openai").ask(MESSAGES).body["content"]
    own = thought("Yes.", "sig")
    history = [*HELLO, {"role": "assistant", "content": [foreign, own, text]}, *HELLO]
    start("anthropic").ask(MESSAGES, messages=history)
    assert provider.last["messages"][1]["content"] == [own, text]


def test_compressed_bodies_are_read(gateway, provider):
    reply = json.dumps(message("Hi")).encode()
    provider.will_say(Scripted([gzip.compress(reply)], headers={"content-encoding": "gzip"}))
    request = json.dumps(asking(MESSAGES)).encode()
    answer = gateway.call(MESSAGES, zstandard.compress(request), {"content-encoding": "zstd"})
    assert (provider.received[0].raw, answer.raw) == (request, reply)


def test_tokens_are_counted_by_anthropic(gateway, provider):
    provider.will_say(whole({"input_tokens": 42}))
    assert gateway.anthropic.messages.count_tokens(model="m", messages=HELLO).input_tokens == 42
    assert provider.received[0].path == "/v1/messages/count_tokens"


def test_an_event_that_tapd_cannot_fold_is_passed_on_but_not_cached(gateway, provider):
    scripted = sse({"type": "content_block_delta"}, *message_events(message("Hi")))
    provider.will_say(scripted, scripted)
    for _ in range(2):
        assert gateway.ask(MESSAGES, stream=True, temperature=0).raw == b"".join(scripted.pieces)
    assert len(provider.received) == 2


@pytest.mark.parametrize("count", [1, 2])
def test_a_responses_error_is_passed_on_with_the_event_that_repeats_it(on_chat, provider, count):
    failed = {"status": "failed", "error": {"message": "No."}}
    events = [{"type": "error", "message": "No."}, {"type": "response.failed", "response": failed}]
    provider.will_say(sse(*events[:count]))
    assert on_chat.ask(RESPONSES, stream=True).events == events[:count]
