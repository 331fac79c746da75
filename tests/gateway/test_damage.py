"""Whatever is wrong with a request or a reply, the caller gets an answer in its own API."""

import json
from copy import deepcopy
from random import Random

import pytest

from tests.support.gateway import CHAT, MESSAGES, RESPONSES, asking
from tests.support.provider import (
    completion,
    completion_events,
    function_call,
    message,
    message_events,
    sse,
    thought,
    use,
    whole,
)

ROUNDS = 120
ODD = [None, True, -1, 1.5, "", "é\n", [], [None], [[]], {}, {"type": []}, 10**30]
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
CLAUDES = message(thought("Hmm.", "sig"), "Hi", use("a", "look", at="x"))
CHATS = completion("Hi", function_call("a", "look", at="x"), reasoning_content="Hmm.")
REQUESTS = {
    CHAT: {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]},
            CHATS["choices"][0]["message"],
            {"role": "tool", "tool_call_id": "a", "content": "Seen."},
        ],
        "tools": [
            {"type": "function", "function": {"name": "look", "parameters": SCHEMA, "strict": True}}
        ],
        "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}},
        "stream_options": {"include_usage": True},
        "stop": ["x"],
    },
    RESPONSES: {
        "input": [
            {
                "type": "reasoning",
                "summary": [{"text": "Hmm."}],
                "encrypted_content": "tapd-seal:x",
            },
            {"type": "custom_tool_call", "call_id": "a", "name": "look", "input": "x"},
            {"type": "custom_tool_call_output", "call_id": "a", "output": "Seen."},
        ],
        "tools": [
            {"type": "namespace", "name": "n", "tools": [{"type": "custom", "name": "look"}]}
        ],
        "text": {"format": {"type": "json_schema", "name": "n", "schema": SCHEMA}},
        "reasoning": {"effort": "low"},
    },
    MESSAGES: {
        "messages": [
            {"role": "assistant", "content": [thought("Hmm.", "tapd-seal:x"), use("a", "look")]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]},
        ],
        "tools": [{"name": "look", "input_schema": SCHEMA}],
        "tool_choice": {"type": "tool", "name": "look"},
        "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}},
    },
}


def damaged(value, random):
    def places(holder):
        for key in holder if type(holder) is dict else range(len(holder)):
            yield holder, key
            if type(holder[key]) in (dict, list):
                yield from places(holder[key])

    value = json.loads(json.dumps(value))
    holder, key = random.choice([*places(value)])
    if random.random() < 0.2:
        del holder[key]
    else:
        holder[key] = deepcopy(random.choice(ODD))
    return value


@pytest.mark.parametrize("path", REQUESTS)
@pytest.mark.parametrize(("api", "reply"), [("anthropic", CLAUDES), ("openai", CHATS)])
def test_no_damage_is_a_fault_of_the_gateways_own(start, provider, path, api, reply):
    gateway, random = start(api, "limits: {retries: 0}\ncache: {calls: all, ttl: 0}"), Random(0)
    events = (message_events if api == "anthropic" else completion_events)(reply)
    for number in range(ROUNDS):
        request = asking(path, stream=bool(number % 2), **REQUESTS[path])
        provider.replies.clear()
        if number % 4 < 2:
            provider.will_say(whole(reply))
            request = damaged(request, random)
        elif request["stream"]:
            provider.will_say(sse(*(e for e in damaged(events, random) if type(e) in (dict, str))))
        else:
            provider.will_say(whole(damaged(reply, random), random.choice([200, 200, 400])))
        assert gateway.call(path, request).status in (200, 400, 502), request
    assert not gateway.faults
