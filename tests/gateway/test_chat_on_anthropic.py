import json

import openai
import pytest
from pydantic import BaseModel, Field

from tests.support.gateway import CHAT, CLAUDE, HELLO, KEY
from tests.support.provider import (
    anthropic_error,
    message,
    message_events,
    sse,
    thought,
    use,
    whole,
)

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = {"name": "weather", "description": "Look outside", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": WEATHER}]


def complete(gateway, stream, messages=HELLO, **fields):
    chat = gateway.openai.chat.completions
    if not stream:
        return chat.create(model=CLAUDE, messages=messages, **fields)
    usage = {"include_usage": True}
    with chat.stream(model=CLAUDE, messages=messages, stream_options=usage, **fields) as events:
        return events.until_done().current_completion_snapshot


def test_text_and_usage_with_cached_tokens_come_back(gateway, provider, stream):
    provider.will_say(message("Grüße, 世界 and more"))
    done = complete(gateway, stream)
    assert done.choices[0].message.content == "Grüße, 世界 and more"
    assert done.choices[0].finish_reason == "stop"
    assert (done.usage.prompt_tokens, done.usage.completion_tokens) == (131, 7)
    assert done.usage.prompt_tokens_details.cached_tokens == 100
    [sent] = provider.received
    assert (sent.path, sent.headers["x-api-key"]) == ("/v1/messages", KEY)
    assert "authorization" not in sent.headers


def test_a_tool_loop_gets_its_signed_thinking_back_in_place(gateway, provider, stream):
    redacted = {"type": "redacted_thinking", "data": "opaque"}
    said = [
        *(thought("Two cities.", "sig-1"), redacted, {"type": "text", "text": "Looking."}),
        *(
            use("toolu_1", "weather", city="Oslo"),
            thought("And?", "sig-2"),
            use("toolu_2", "weather"),
        ),
    ]
    provider.will_say(message(*said), message("Cold."))
    choice = complete(gateway, stream, tools=TOOLS, reasoning_effort="low").choices[0]
    calls = choice.message.tool_calls
    assert choice.finish_reason == "tool_calls"
    assert [(call.id, json.loads(call.function.arguments)) for call in calls] == [
        ("toolu_1", {"city": "Oslo"}),
        ("toolu_2", {}),
    ]
    assistant = {
        "role": "assistant",
        "content": "Looking.",
        "tool_calls": [c.to_dict() for c in calls],
    }
    results = [{"role": "tool", "tool_call_id": call.id, "content": "-3"} for call in calls]
    complete(gateway, stream, [*HELLO, assistant, *results], tools=TOOLS, reasoning_effort="low")
    _, resent, answered = provider.last["messages"]
    assert resent["content"] == said
    assert [block["tool_use_id"] for block in answered["content"]] == ["toolu_1", "toolu_2"]
    assert provider.last["thinking"] == {"type": "enabled", "budget_tokens": 2048}


def test_a_budget_is_left_out_when_the_loops_thinking_is_lost(gateway, provider):
    call = {"id": "t", "type": "function", "function": {"name": "weather", "arguments": ""}}
    history = [*HELLO, {"role": "assistant", "tool_calls": [call]}]
    history.append({"role": "tool", "tool_call_id": "t", "content": "-3"})
    provider.will_say(message("Cold."))
    complete(gateway, False, history, tools=TOOLS, reasoning_effort="low")
    assert "thinking" not in provider.last
    assert gateway.trace["dropped"] == ["reasoning_effort"]


def test_legacy_functions_make_a_loop(gateway, provider, stream):
    provider.will_say(message(use("toolu_1", "weather", city="Oslo")), message("Cold."))
    choice = complete(
        gateway, stream, functions=[WEATHER], function_call={"name": "weather"}
    ).choices[0]
    call = choice.message.function_call
    assert (choice.finish_reason, json.loads(call.arguments)) == ("function_call", {"city": "Oslo"})
    forced = {"type": "tool", "name": "weather", "disable_parallel_tool_use": True}
    assert provider.last["tool_choice"] == forced
    history = [*HELLO, {"role": "assistant", "content": None, "function_call": call.to_dict()}]
    history.append({"role": "function", "name": "weather", "content": "-3"})
    complete(gateway, stream, history, functions=[WEATHER])
    [used], [result] = (turn["content"] for turn in provider.last["messages"][1:])
    assert used["id"] == result["tool_use_id"] != ""


def test_a_name_that_anthropic_refuses_is_shortened_and_restored(gateway, provider, stream):
    name = "server.tools/" + "long" * 20
    tools = [{"type": "function", "function": {"name": name}}]
    provider.will_say(message("First."))
    complete(gateway, stream, tools=tools)
    short = provider.last["tools"][0]["name"]
    provider.will_say(message(use("toolu_1", short)))
    assert len(short) == 64
    assert (
        complete(gateway, stream, tools=tools).choices[0].message.tool_calls[0].function.name
        == name
    )


@pytest.mark.parametrize(
    ("stop", "reason"),
    [("max_tokens", "length"), ("stop_sequence", "stop"), ("refusal", "content_filter")],
)
def test_each_stop_has_its_finish_reason(gateway, provider, stop, reason):
    provider.will_say(*[message("Hi", stop=stop)] * 2)
    assert gateway.ask(CHAT).body["choices"][0]["finish_reason"] == reason
    *_, last, done = gateway.ask(CHAT, stream=True).events  # and no usage, which was not asked for
    assert (last["choices"][0]["finish_reason"], done) == (reason, "[DONE]")


class Place(BaseModel):
    city: str
    people: int = Field(ge=0)


def test_structured_output_is_enforced_by_the_provider_and_parsed(gateway, provider):
    provider.will_say(message('{"city": "Oslo", "people": 7}'))
    done = gateway.openai.chat.completions.parse(
        model=CLAUDE, messages=HELLO, response_format=Place
    )
    assert done.choices[0].message.parsed == Place(city="Oslo", people=7)
    people = provider.last["output_config"]["format"]["schema"]["properties"]["people"]
    assert "minimum" not in people
    assert gateway.trace["validation"] == "passed"


@pytest.mark.parametrize("text", ['{"city": "Oslo", "people": -1}', "Oslo, I think"])
def test_a_reply_that_breaks_the_schema_is_an_error(gateway, provider, stream, text):
    provider.will_say(message(text))
    declared = {"name": "place", "schema": Place.model_json_schema()}
    with pytest.raises(openai.APIError) as caught:
        complete(gateway, stream, response_format={"type": "json_schema", "json_schema": declared})
    assert caught.value.code == "invalid_json_response"
    assert gateway.trace["validation"].startswith("failed: ")
    assert len(provider.received) == 1


@pytest.mark.parametrize(
    ("status", "kind", "expected", "error"),
    [
        (400, "invalid_request_error", 400, openai.BadRequestError),
        (401, "authentication_error", 401, openai.AuthenticationError),
        (402, "billing_error", 429, openai.RateLimitError),
        (404, "not_found_error", 404, openai.NotFoundError),
        (429, "rate_limit_error", 429, openai.RateLimitError),
        (529, "overloaded_error", 503, openai.InternalServerError),
    ],
)
def test_errors_come_in_openais_shape(gateway, provider, stream, status, kind, expected, error):
    provider.will_say(
        whole(anthropic_error(kind, "Why."), status, retry_after="30", request_id="r1")
    )
    with pytest.raises(error) as caught:
        complete(gateway, stream)
    assert (caught.value.status_code, caught.value.body["message"]) == (expected, "Why.")
    assert (caught.value.response.headers["retry-after"], caught.value.request_id) == ("30", "r1")


def test_an_error_inside_a_stream_is_raised_and_not_retried(gateway, provider):
    events = message_events(message("Half a sentence"))[:3]
    provider.will_say(sse(*events, anthropic_error("overloaded_error", "Overloaded")))
    with pytest.raises(openai.APIError, match="Overloaded"):
        complete(gateway, True)
    assert len(provider.received) == 1


def test_what_is_dropped_is_named_in_a_header_and_the_trace(gateway, provider):
    provider.will_say(message("Hi"))
    named = [{"role": "user", "content": "Hello", "name": "ada"}]
    answer = gateway.ask(CHAT, seed=1, messages=named, temperature=1.5, n=1, logprobs=False)
    assert answer.headers["x-tapd-dropped"] == "seed, temperature above 1, messages.name"
    assert gateway.trace["dropped"] == ["seed", "temperature above 1", "messages.name"]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [*HELLO, "Hi"]}, "messages[1]"),
        ({"messages": [{"role": "robot", "content": "Hi"}]}, "role"),
        ({"messages": [{"role": "assistant", "audio": {"id": "a"}}, *HELLO]}, "messages"),
        ({"tools": "read"}, "tools"),
    ],
)
def test_a_misshapen_request_is_refused_by_its_field(gateway, provider, fields, named):
    answer = gateway.ask(CHAT, **fields)
    assert (answer.status, answer.body["error"]["param"], provider.received) == (400, named, [])


@pytest.mark.parametrize(
    ("said", "last"),
    [
        ([("system", "Greet")], ("user", "(no message)")),
        ([("user", "Hi"), ("assistant", "Hello"), ("user", "")], ("user", "(no message)")),
        ([("user", "Hi"), ("assistant", "Well, ")], ("assistant", "Well,")),
    ],
)
def test_the_history_ends_in_a_way_that_anthropic_takes(gateway, provider, said, last):
    provider.will_say(message("Hi"))
    gateway.ask(CHAT, messages=[{"role": role, "content": text} for role, text in said])
    turn = provider.last["messages"][-1]
    assert (turn["role"], turn["content"][0]["text"]) == last
