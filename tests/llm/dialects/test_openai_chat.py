import pytest

from tapd.llm.dialects import dialect_named
from tapd.llm.model import (
    Charge,
    Media,
    Message,
    Opaque,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
)
from tests.support.replies import Folded, digests, read_request


def chunk(finish=None, index=0, **delta):
    return {
        "id": "c1",
        "model": "m",
        "choices": [{"index": index, "delta": delta, "finish_reason": finish}],
    }


def call(index, arguments, call_id=None, name=None):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": call_id, "function": function}])


def fold(*events):
    return Folded("openai_chat", list(events))


def test_request_is_read_into_the_model():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    asked = {"id": "a", "type": "function", "function": {"name": "ls", "arguments": ""}}
    result = [{"type": "text", "text": "x.py", "cache_control": {"type": "ephemeral"}}]
    request = {
        "messages": [
            {"role": "developer", "content": "Be brief."},
            {"role": "user", "content": [image]},
            {"role": "assistant", "content": None, "tool_calls": [asked]},
            {"role": "tool", "tool_call_id": "a", "content": result},
            {"role": "system", "content": "Later."},
        ],
        "tools": [{"type": "function", "function": {"name": "ls", "parameters": {"a": 1}}}],
        "seed": 1,
    }
    read = read_request("openai_chat", request, "/openai/deployments/mine/chat/completions")
    assert (read.model, read.system, read.parameters) == ("mine", (Text("Be brief."),), {"seed": 1})
    assert [(tool.name, tool.schema) for tool in read.tools] == [("ls", {"a": 1})]
    assert read.messages == (
        Message("user", (Media("image/png", "AAAA"),)),
        Message("assistant", (ToolCall("a", "ls", {}),)),
        Message("user", (ToolResult("a", (Text("x.py"),)),)),
        Message("system", (Text("Later."),)),
    )
    assert read.messages[2].blocks[0].cache_mark == "5m"


def test_interleaved_calls_are_kept_apart_and_keep_their_digests():
    folded = fold(
        call(0, '{"a"', "x", "f"), call(1, "", "y", "g"), call(0, ": 1}", "x", "f"), chunk("stop")
    )
    assert folded.reply.blocks == (ToolCall("x", "f", {"a": 1}), ToolCall("y", "g", {}))
    assert (folded.opened, folded.reply.stop) == ([("x", "f"), ("y", "g")], "tool_use")
    respelt = {"id": "x", "function": {"name": "f", "arguments": '{"a":1}'}}
    resent = read_request(
        "openai_chat", {"messages": [{"role": "assistant", "tool_calls": [respelt]}]}
    )
    assert digests(resent.blocks()) == digests(folded.reply.blocks[:1])


@pytest.mark.parametrize(("index", "ids"), [(None, ["", ""]), (0, ["x", "y"])])
def test_calls_without_indexes_of_their_own_are_kept_apart(index, ids):
    folded = fold(call(index, "{}", ids[0], "f"), call(index, {"b": 2}, ids[1], "f"))
    assert [each.input for each in folded.reply.tool_calls] == [{}, {"b": 2}]


def test_cut_stream_keeps_its_part_of_a_call():
    folded = fold(call(0, '{"a', "x", "f"))
    assert (folded.finished, folded.reply.usage, folded.reply.bill) == (False, None, ())
    assert folded.reply.tool_calls[0].input == '{"a'


def test_reasoning_that_is_sent_twice_counts_once_and_is_covered_twice():
    def thought(text):
        return chunk(reasoning=text, reasoning_details=[{"type": "reasoning.text", "text": text}])

    sealed = chunk(reasoning_details=[{"type": "reasoning.text", "signature": "s"}])
    folded = fold(thought("a"), thought("b"), sealed)
    assert folded.reply.blocks == (Thinking("ab", "s"),)
    assert folded.streamed("thinking") == folded.streamed("other") == ["ab"]


def test_reasoning_may_come_as_parts_of_the_content():
    part = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    assert fold(chunk(content=[part]), chunk(content="4")).reply.blocks == (
        Thinking("hm"),
        Text("4"),
    )


def test_other_choices_and_unknown_fields_are_covered_but_are_not_the_reply():
    folded = fold(
        chunk(index=1, content="no"), chunk("stop", content="yes"), chunk(audio={"transcript": "t"})
    )
    assert (folded.reply.text, folded.streamed("other")) == ("yes", ["no", "t"])
    assert not folded.finished


def test_refusal_is_text():
    reply = fold(chunk(refusal="I can"), chunk("stop", refusal="not")).reply
    assert (reply.text, reply.stop) == ("I cannot", "refusal")


def test_error_ends_the_stream_and_keeps_the_text():
    folded = fold(chunk(content="a"), {"error": {"code": 502, "message": "gone"}})
    assert (folded.finished, folded.reply.text, folded.reply.error) == (True, "a", "502: gone")


@pytest.mark.parametrize(
    ("extra", "usage"),
    [
        (
            {"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}},
            Usage(10, 60, 30, 5),
        ),
        ({"prompt_cache_hit_tokens": 60}, Usage(40, 60, 0, 5)),
        ({"cached_tokens": 60}, Usage(40, 60, 0, 5)),
        ({"prompt_tokens_details": {"cache_creation_input_tokens": 60}}, Usage(40, 0, 60, 5)),
        ({"cache_read_input_tokens": 600}, Usage(100, 600, 0, 5)),
        ({"total_tokens": 112}, Usage(100, 0, 0, 12, 7)),
        (
            {
                "total_tokens": 112,
                "cached_tokens": 7,
                "completion_tokens_details": {"reasoning_tokens": 7},
            },
            Usage(93, 7, 0, 12, 7),
        ),
    ],
)
def test_vendors_counts_are_normalised(extra, usage):
    counts = {"prompt_tokens": 100, "completion_tokens": 5} | extra
    assert (
        fold(chunk("stop"), {"choices": [], "usage": counts}, {"usage": None}).reply.usage == usage
    )


def test_service_tier_reaches_the_bill():
    message = {"model": "m", "service_tier": "flex", "usage": {"prompt_tokens": 1}}
    assert dialect_named("openai_chat").read_reply(message).bill == (
        Charge("m", Usage(1), "service_tier=flex"),
    )


def test_legacy_completion_is_read_and_folded():
    read = read_request("openai_completions", {"model": "m", "prompt": "def ", "suffix": "pass"})
    assert list(read.blocks()) == [Text("def "), Opaque("suffix", "pass")]
    assert list(read_request("openai_completions", {"prompt": [1, 2]}).blocks()) == [
        Opaque("tokens", [1, 2])
    ]
    events = [
        {"choices": [{"text": "f("}]},
        {"choices": [{"text": ")", "finish_reason": "length"}]},
    ]
    folded = Folded("openai_completions", events)
    assert folded.message == {
        "object": "text_completion",
        "choices": [{"index": 0, "text": "f()", "finish_reason": "length"}],
    }
    assert (folded.reply.text, folded.reply.stop, folded.streamed("text")) == (
        "f()",
        "max_tokens",
        ["f()"],
    )


def test_name_of_a_call_may_come_in_pieces():
    folded = fold(call(0, "", "x", "read_"), call(0, "{}", None, "file"))
    assert folded.reply.blocks == (ToolCall("x", "read_file", {}),)
