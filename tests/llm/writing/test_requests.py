import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.llm.dialect import Memo
from tapd.llm.dialects import dialect_named
from tapd.llm.writing.anthropic_request import AnthropicRequest
from tapd.llm.writing.chat_request import ChatRequest
from tapd.llm.writing.failures import Failure
from tapd.llm.writing.names import chat_id, portable, wrapped_id
from tapd.llm.writing.options import read_options

HELLO = {"role": "user", "content": "Hello"}
MARK = {"type": "ephemeral"}
TOOL = {"type": "function", "function": {"name": "look"}}
PNG = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
PDF = {
    "type": "document",
    "source": {"type": "base64", "media_type": "application/pdf", "data": "BBBB"},
    "title": "a.pdf",
}
PNG_PART = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
PDF_PART = {
    "type": "file",
    "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,BBBB"},
}


def translate(protocol, *items, model="claude-sonnet-4-5", **fields):
    """To Chat from Anthropic's API, else to Anthropic's. Returns the body and what was dropped."""
    request = {"input" if protocol == "openai_responses" else "messages": [*items] or [HELLO]}
    conversation = dialect_named(protocol).read_request("", request | fields, Memo())
    kind = ChatRequest if protocol == "anthropic" else AnthropicRequest
    writer = kind(model, read_options(protocol, conversation.parameters))
    return writer.write(conversation), writer.dropped


def from_chat(*messages, **fields):
    return translate("openai_chat", *messages, **fields)[0]


def to_chat(*messages, model="local", **fields):
    return translate("anthropic", *messages, model=model, **fields)[0]


def text(words):
    return {"type": "text", "text": words}


def user(*content):
    return {"role": "user", "content": [*content]}


def calling(*ids):
    calls = [{"id": each, "function": {"name": "look", "arguments": "{}"}} for each in ids]
    return {"role": "assistant", "content": "", "tool_calls": calls}


def answer(call_id):
    return {"role": "tool", "tool_call_id": call_id, "content": "seen"}


def test_system_and_developer_messages_are_hoisted_in_order_and_marked_for_the_cache():
    body = from_chat(
        {"role": "system", "content": "A"}, HELLO, {"role": "developer", "content": "B"}, HELLO
    )
    assert body["system"] == [text("A"), text("B") | {"cache_control": MARK}]
    assert (body["messages"], body["cache_control"]) == ([user(text("Hello"), text("Hello"))], MARK)


def test_a_clients_own_cache_marks_stand_alone_and_never_pass_four():
    body = from_chat(user(*[text("A") | {"cache_control": MARK}] * 5))
    assert ["cache_control" in block for block in body["messages"][0]["content"]] == [True] * 4 + [
        False
    ]
    assert "cache_control" not in body


def test_results_come_first_in_their_turn_and_blank_text_is_left_out():
    body = from_chat(HELLO, calling("a", "b"), answer("a"), HELLO, answer("b"), user(text(" \n")))
    assert [[block["type"] for block in turn["content"]] for turn in body["messages"][1:]] == [
        ["tool_use", "tool_use"],
        ["tool_result", "tool_result", "text"],
    ]


@given(
    st.lists(
        st.lists(
            st.sampled_from(["", "a", "a.b", "a_1", "call_1", "é" * 70]), min_size=1, max_size=3
        ),
        max_size=4,
    )
)
def test_every_call_gets_a_valid_id_of_its_own_that_later_turns_do_not_change(turns):
    history = [each for ids in turns for each in (calling(*ids), *map(answer, ids))]
    messages = from_chat(HELLO, *history)["messages"]
    blocks = [block for message in messages for block in message["content"]]
    ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
    assert ids == [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
    assert len(set(ids)) == len(ids)
    assert all(re.fullmatch(r"[\w-]{1,64}", each, re.ASCII) for each in ids)
    assert from_chat(HELLO, *history, calling("a"), answer("a"))["messages"][:-2] == messages


@given(st.text(min_size=1, max_size=40))
def test_a_servers_call_id_survives_the_trip_through_any_client(call_id):
    assert re.fullmatch(r"[\w-]+", wrapped_id(call_id), re.ASCII)
    assert chat_id(wrapped_id(call_id)) == call_id


def test_names_that_differ_stay_different():
    assert len({portable(name) for name in ("a.b", "a/b", "a_b", "x" * 65, "x" * 66)}) == 5


def test_images_and_pdfs_cross_in_both_directions():
    assert from_chat(user(PNG_PART, PDF_PART))["messages"] == [user(PNG, PDF)]
    assert to_chat(user(PNG, PDF))["messages"] == [user(PNG_PART, PDF_PART)]
    linked = user({"type": "input_file", "file_url": "https://example.com/a.pdf"})
    [block] = translate("openai_responses", linked)[0]["messages"][0]["content"]
    assert block == {
        "type": "document",
        "source": {"type": "url", "url": "https://example.com/a.pdf"},
    }


def test_a_results_image_follows_all_the_results_and_an_error_is_told_in_words():
    uses = [{"type": "tool_use", "id": each, "name": "look", "input": {}} for each in "ab"]
    first = {"type": "tool_result", "tool_use_id": "a", "content": [PNG]}
    second = {"type": "tool_result", "tool_use_id": "b", "content": "No file", "is_error": True}
    messages = to_chat({"role": "assistant", "content": uses}, user(first), user(second))[
        "messages"
    ]
    assert [message["role"] for message in messages] == ["assistant", "tool", "tool", "user"]
    assert (messages[2]["content"], messages[3]["content"][-1]) == ("Error: No file", PNG_PART)


def test_text_documents_and_changes_of_tools_become_text():
    document = {"type": "document", "title": "T", "source": {"type": "text", "data": "Words"}}
    added = {"type": "tool_addition", "tool": {"definition": {"name": "late", "input_schema": {}}}}
    body = to_chat(
        user(document), user({"type": "tool_reference", "tool_name": "look"}), user(added)
    )
    assert [message["content"] for message in body["messages"]] == [
        "T\n\nWords",
        "The tool look is now available.",
        "These tools are now available: late.",
    ]
    assert body["tools"][0]["function"]["name"] == "late"


@pytest.mark.parametrize(
    ("chat", "anthropic"),
    [
        ({"tool_choice": "none"}, {"type": "none"}),
        ({"tool_choice": "required"}, {"type": "any"}),
        ({"tool_choice": TOOL}, {"type": "tool", "name": "look"}),
        ({"parallel_tool_calls": False}, {"type": "auto", "disable_parallel_tool_use": True}),
    ],
)
def test_the_choice_of_tool_crosses_in_both_directions(chat, anthropic):
    body = from_chat(tools=[TOOL], **chat)
    assert body["tool_choice"] == anthropic
    assert chat.items() <= to_chat(tools=body["tools"], tool_choice=anthropic).items()


def test_a_schema_with_references_and_long_stops_pass_whole():
    schema = {
        "type": "object",
        "properties": {"a": {"$ref": "#/$defs/A"}},
        "$defs": {"A": {"minimum": 1}},
    }
    tool = {"type": "function", "function": {"name": "look", "parameters": schema}}
    body, dropped = translate(
        "openai_chat", tools=[tool], stop=["</evaluation>", "\n"], max_tokens=5
    )
    assert (body["tools"][0]["input_schema"], body["stop_sequences"]) == (schema, ["</evaluation>"])
    assert (body["max_tokens"], dropped) == (5, ["stop (whitespace only)"])


@pytest.mark.parametrize(
    ("model", "fields", "kept"),
    [
        ("claude-3-5-haiku-20241022", {}, {"temperature", "top_p"}),
        ("claude-sonnet-4-20250514", {}, {"temperature", "top_p"}),
        ("claude-haiku-4-5", {}, {"temperature"}),
        ("claude-haiku-4-5", {"reasoning_effort": "low"}, set()),
        ("claude-opus-4-7", {}, set()),
        ("anthropic/claude-sonnet-5", {}, set()),
        ("kimi-k2", {}, {"temperature", "top_p"}),
    ],
)
def test_a_model_is_sent_only_the_sampling_that_it_takes(model, fields, kept):
    sampling = {"temperature": 0.5, "top_p": 0.9}
    body, dropped = translate("openai_chat", model=model, **sampling, **fields)
    assert (body.keys() & sampling.keys(), set(dropped)) == (kept, sampling.keys() - kept)


@pytest.mark.parametrize(
    ("fields", "thinking"),
    [
        ({"model": "claude-opus-4-7"}, {"type": "adaptive"}),
        ({"max_tokens": 4000}, {"type": "enabled", "budget_tokens": 3000}),
        ({"max_tokens": 1024}, None),
        ({"tools": [TOOL], "tool_choice": "required"}, None),
    ],
)
def test_an_effort_becomes_the_thinking_that_the_model_takes(fields, thinking):
    body, dropped = translate("openai_chat", reasoning_effort="high", **fields)
    assert (body.get("thinking"), dropped) == (thinking, [] if thinking else ["reasoning_effort"])


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("qwen3", {"max_tokens": 9, "temperature": 0, "reasoning_effort": "medium"}),
        ("gpt-4o", {"max_tokens": 9, "temperature": 0}),
        ("gpt-5", {"max_completion_tokens": 9, "reasoning_effort": "medium"}),
    ],
)
def test_a_chat_model_is_sent_the_parameters_that_it_takes(model, sent):
    thinking = {"type": "enabled", "budget_tokens": 5000}
    body = to_chat(model=model, max_tokens=9, temperature=0, thinking=thinking)
    assert body == {"model": model, "messages": [HELLO], **sent}


def test_another_vendors_reasoning_is_never_sent_on():
    item = {"type": "reasoning", "summary": [], "encrypted_content": "theirs"}
    body, dropped = translate("openai_responses", HELLO, item, HELLO)
    assert ("theirs" in str(body), dropped) == (False, ["another vendor's reasoning"])


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        {"type": "object", "properties": {"next": {"$ref": "#"}}},
        {"properties": {"a": {"type": "object", "additionalProperties": {"type": "string"}}}},
        {"$ref": "#/$defs/A", "$defs": {"A": {"type": "array", "items": {"$ref": "#/$defs/A"}}}},
    ],
)
def test_a_schema_that_anthropic_cannot_enforce_is_asked_for_in_words(schema):
    body = from_chat(response_format={"type": "json_schema", "json_schema": {"schema": schema}})
    assert "output_config" not in body
    assert "JSON Schema" in body["system"][-1]["text"]


def test_a_property_may_be_named_like_a_keyword():
    schema = {"type": "object", "properties": {"minimum": {"type": "string", "maxLength": 3}}}
    body = from_chat(response_format={"type": "json_schema", "json_schema": {"schema": schema}})
    assert body["output_config"]["format"]["schema"] == {
        "type": "object",
        "properties": {"minimum": {"type": "string", "description": '{"maxLength":3}'}},
        "additionalProperties": False,
    }


AUDIO = {"type": "input_audio", "input_audio": {"format": "wav", "data": "AAAA"}}


@pytest.mark.parametrize(
    ("protocol", "items", "fields", "named"),
    [
        ("openai_chat", [], {"n": 2}, "n:"),
        ("openai_chat", [], {"logprobs": True}, "logprobs"),
        ("openai_chat", [], {"modalities": ["text", "audio"]}, "modalities"),
        ("openai_chat", [], {"web_search_options": {}}, "web_search_options"),
        ("openai_chat", [], {"tool_choice": "required"}, "tool_choice"),
        ("openai_chat", [user(AUDIO)], {}, "audio"),
        ("openai_chat", [user({"type": "file", "file": {"file_id": "f"}})], {}, "file_id"),
        ("openai_responses", [], {"background": True}, "background"),
        ("openai_responses", [], {"conversation": "c"}, "conversation"),
        ("openai_responses", [], {"tools": [{"type": "web_search"}]}, "web_search"),
        ("openai_responses", [{"type": "item_reference", "id": "i"}], {}, "item_reference"),
        ("openai_responses", [user({"type": "input_image", "file_id": "f"})], {}, "file_id"),
        ("anthropic", [HELLO, {"role": "assistant", "content": "{"}], {}, "prefill"),
        ("anthropic", [], {"stop_sequences": [*"abcde"]}, "stop_sequences"),
        ("anthropic", [], {"container": "c"}, "container"),
        ("anthropic", [], {"tools": [{"type": "web_search_20250305", "name": "s"}]}, "web_search"),
        (
            "anthropic",
            [user(PDF | {"source": {"type": "url", "url": "https://example.com"}})],
            {},
            "URL",
        ),
        ("anthropic", [user(PNG | {"source": {"type": "file", "file_id": "f"}})], {}, "file_id"),
    ],
)
def test_what_would_change_the_answer_is_refused_by_name(protocol, items, fields, named):
    with pytest.raises(Failure, match=named) as caught:
        translate(protocol, *items, **fields)
    assert caught.value.status == 400
