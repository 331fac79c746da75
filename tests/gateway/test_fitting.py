import pytest

from tests.support.gateway import CHAT, MESSAGES, RESPONSES, asking
from tests.support.policies import always, engine
from tests.support.provider import completion, message, whole

COLD = "set: {temperature: 0}"
NEW = {"anthropic-version": "2026-10-21"}
TOOLS = [{"name": "read", "input_schema": {"type": "object"}}]
ONE_AT_A_TIME = {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}


@pytest.mark.parametrize(
    ("action", "fields", "headers", "added", "dropped"),
    [
        (COLD, {}, {}, {"temperature": 0}, None),
        (COLD, {}, NEW, {}, "temperature"),
        (COLD, {"model": "claude-opus-4-7"}, {}, {}, "temperature"),
        (COLD, {"thinking": {"type": "adaptive"}}, {}, {}, "temperature"),
        (COLD, {"top_p": 0.5}, {}, {"temperature": 0}, "top_p"),
        ("set: {seed: 1, reasoning_effort: low}", {}, {}, {}, "seed, reasoning_effort"),
        ("set: {parallel_tool_calls: false}", {"tools": TOOLS}, {}, ONE_AT_A_TIME, None),
        ("set: {user: ann}", {}, {}, {"metadata": {"user_id": "ann"}}, None),
        ("set: {parallel_tool_calls: false}", {}, {}, {}, None),
    ],
)
def test_anthropic_gets_only_what_it_takes(
    start, provider, action, fields, headers, added, dropped
):
    provider.will_say(message("Hi"))
    asked = asking(MESSAGES, **fields)
    answer = start(policies=engine(always(action))).call(MESSAGES, asked, headers)
    assert provider.last == {k: v for k, v in asked.items() if k != dropped} | added
    assert answer.headers.get("x-tapd-dropped") == dropped


def test_an_openai_reasoner_gets_its_own_limit_and_no_sampling(start, provider):
    provider.will_say(completion("Hi"))
    policies = engine(always("set: {temperature: 0, max_tokens: 5}"))
    start("openai", policies=policies).ask(CHAT, model="gpt-5")
    assert provider.last.keys() == {"model", "messages", "max_completion_tokens"}
    assert provider.last["max_completion_tokens"] == 5


@pytest.mark.parametrize(
    ("api", "path", "field"),
    [
        ("openai", CHAT, "messages"),
        ("openai", RESPONSES, "input"),
        ("anthropic", MESSAGES, "system"),
    ],
)
def test_any_json_object_is_asked_for_in_words_too(start, provider, api, path, field):
    provider.will_say(whole({}, 400))
    start(api, policies=engine(always("response_format: json_object"))).ask(path)
    assert "JSON" in str(provider.last[field][0])
    assert "output_config" not in provider.last
