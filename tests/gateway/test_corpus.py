"""Real replies and requests, translated, as the other vendor's SDK reads them."""

import json

import anthropic
import openai
import pytest

from tests.support.gateway import CHAT, HELLO, MESSAGES, RESPONSES
from tests.support.provider import Scripted, completion, message
from tests.support.shared import SHARED, needs_shared

pytestmark = needs_shared


def exchanges(folder):
    found = sorted((SHARED / "corpus" / folder).glob("*.meta.json"))
    return pytest.mark.parametrize("meta", found, ids=lambda path: path.name.split(".")[0])


def script(provider, meta):
    """Has the provider give the recorded reply. Returns what it holds, or None for an error."""
    [path] = meta.parent.glob(meta.name.replace("meta.json", "response.*"))
    about = json.loads(meta.read_text())
    provider.will_say(Scripted([path.read_bytes()], about["status"]))
    if about["status"] != 200 or "midstream_error" in meta.name:
        return None
    expect = about["expect"]
    counts = [
        expect.get("usage", expect)[name]
        for name in ("input", "cache_read", "cache_write", "output")
    ]
    return expect["text"], [(call["name"], call["input"]) for call in expect["tool_calls"]], counts


def through_chat(gateway, stream):
    chat, request = gateway.openai.chat.completions, {"model": "m", "messages": HELLO}
    if stream:
        with chat.stream(**request, stream_options={"include_usage": True}) as events:
            done = events.until_done().current_completion_snapshot
    else:
        done = chat.create(**request)
    said, usage = done.choices[0].message, done.usage
    calls = [(c.function.name, json.loads(c.function.arguments)) for c in said.tool_calls or ()]
    counts = split(usage.prompt_tokens, usage.prompt_tokens_details, usage.completion_tokens)
    return said.content or "", calls, counts


def through_responses(gateway, stream):
    if stream:
        with gateway.openai.responses.stream(model="m", input="Hello") as events:
            done = events.get_final_response()
    else:
        done = gateway.openai.responses.create(model="m", input="Hello")
    usage = done.usage
    calls = [(c.name, json.loads(c.arguments)) for c in done.output if c.type == "function_call"]
    return (
        done.output_text,
        calls,
        split(usage.input_tokens, usage.input_tokens_details, usage.output_tokens),
    )


def split(prompt, details, output):
    read, written = details.cached_tokens, details.cache_write_tokens
    return [prompt - read - written, read, written, output]


def through_messages(gateway, stream):
    request = {"model": "m", "max_tokens": 9, "messages": HELLO}
    if stream:
        with gateway.anthropic.messages.stream(**request) as events:
            done = events.get_final_message()
    else:
        done = gateway.anthropic.messages.create(**request)
    usage = done.usage
    return (
        "".join(block.text for block in done.content if block.type == "text"),
        [(block.name, block.input) for block in done.content if block.type == "tool_use"],
        [
            usage.input_tokens,
            usage.cache_read_input_tokens,
            usage.cache_creation_input_tokens,
            usage.output_tokens,
        ],
    )


def check(gateway, provider, meta, client, error):
    for stream in (False, True):
        if expected := script(provider, meta):
            assert client(gateway, stream) == expected
        else:
            with pytest.raises(error):
                client(gateway, stream)


@exchanges("anthropic")
def test_anthropics_replies_reach_openais_sdk(gateway, provider, meta):
    check(gateway, provider, meta, through_chat, openai.APIStatusError)
    check(gateway, provider, meta, through_responses, openai.APIStatusError)


@exchanges("openai_chat")
def test_chat_replies_reach_anthropics_sdk(start, provider, meta):
    gateway = start("openai", "limits: {retries: 0}")
    check(gateway, provider, meta, through_messages, anthropic.APIError)


@pytest.mark.parametrize(
    ("folder", "path", "api", "reply"),
    [
        ("anthropic", MESSAGES, "openai", completion("{}")),
        ("openai_chat", CHAT, "anthropic", message("{}")),
        ("openai_responses", RESPONSES, "anthropic", message("{}")),
    ],
    ids=["anthropic", "chat", "responses"],
)
def test_real_requests_are_translated_or_refused_by_a_fields_name(
    start, provider, folder, path, api, reply
):
    gateway, refusals = start(api), []
    requests = sorted((SHARED / "corpus" / folder).glob("*.request.json"))
    provider.will_say(*[reply] * len(requests))
    for request in requests:
        answer = gateway.call(path, {"model": "m"} | json.loads(request.read_text()))
        if answer.status == 400:
            refusals.append(answer.body["error"]["message"])
    print(*refusals, sep="\n")
    assert all("has no counterpart" in told or "is not known here" in told for told in refusals)
    assert len(provider.received) == len(requests) - len(refusals) > len(refusals)
