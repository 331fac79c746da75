import pytest

from tapd.llm.dialect import Memo
from tapd.llm.dialects import dialect_named
from tapd.llm.model import Charge, Text, Thinking, ToolCall, Usage
from tests.support.replies import Folded, digests, read_request

DIALECT = dialect_named("anthropic")
HELLO = {"role": "user", "content": "Hello"}


def start(**usage):
    return {"type": "message_start", "message": {"id": "m1", "model": "m", "usage": usage}}


def opens(index, **block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def grow(index, kind, **delta):
    return {
        "type": "content_block_delta",
        "index": index,
        "delta": {"type": f"{kind}_delta", **delta},
    }


def test_stream_folds_and_the_last_count_wins():
    written = {"cache_creation_input_tokens": 9, "cache_creation": {"ephemeral_1h_input_tokens": 7}}
    counts = {"input_tokens": None, "cache_read_input_tokens": 0, "output_tokens": 5}
    folded = Folded(
        "anthropic",
        [
            start(input_tokens=2, cache_read_input_tokens=50, output_tokens=1, **written),
            opens(0, type="thinking", thinking=""),
            grow(0, "thinking", thinking="hm"),
            grow(0, "signature", signature="s"),
            opens(1, type="tool_use", id="t", name="ls", input={}),
            grow(1, "input_json", partial_json='{"a"'),
            grow(1, "input_json", partial_json=":1}"),
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": counts},
            {"type": "message_stop"},
        ],
    )
    assert folded.reply.blocks == (Thinking("hm", "s"), ToolCall("t", "ls", {"a": 1}))
    assert (folded.finished, folded.reply.usage) == (True, Usage(2, 0, 9, 5, 0, 7))


def test_error_ends_the_stream_and_keeps_the_text():
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "busy"}}
    folded = Folded("anthropic", [start(), grow(0, "text", text="a"), error])
    assert (folded.finished, folded.reply.text, folded.reply.error) == (
        True,
        "a",
        "overloaded_error: busy",
    )


def test_cache_mark_and_spelling_leave_the_digest_alone():
    block = {"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    read = read_request("anthropic", {"messages": [HELLO, {"role": "user", "content": [block]}]})
    assert len(set(digests(read.messages))) == 1
    assert [each.cache_mark for each in read.blocks()] == [None, "1h"]


def test_item_is_read_once_but_anew_in_another_place():
    memo = Memo()
    first = DIALECT.read_request("", {"messages": [HELLO]}, memo)
    second = DIALECT.read_request("", {"system": [HELLO], "messages": [HELLO]}, memo)
    assert second.messages[0] is first.messages[0]
    assert second.system[0] != first.messages[0]


def test_continued_thread_gets_its_context_back():
    request = {"thread": {"type": "continue", "previous_message_id": "m1"}, "messages": [HELLO]}
    assert DIALECT.continues(request) == "m1"
    reply = {"content": [{"type": "text", "text": "Hi"}]}
    whole = DIALECT.rebuild({"system": "S", "messages": [HELLO]}, reply, request)
    assert list(read_request("anthropic", whole).blocks()) == list(
        map(Text, ["S", "Hello", "Hi", "Hello"])
    )


@pytest.mark.parametrize(
    ("limit", "prompt", "warm"), [(0, "x", True), (1, "quota", True), (1, "x", False)]
)
def test_warm_ups_are_told_from_short_turns(limit, prompt, warm):
    request = {"max_tokens": limit, "messages": [{"role": "user", "content": prompt}]}
    assert DIALECT.is_warm_up(request) is warm


@pytest.mark.parametrize(
    ("fields", "usage", "bill"),
    [
        ({"stop_reason": "refusal"}, {}, [Charge("m", Usage())]),
        ({}, {"speed": "fast"}, [Charge("m", Usage(3), "speed=fast")]),
        ({}, {"server_tool_use": {"web_search_requests": 2}}, [Charge("m", Usage(3), searches=2)]),
        (
            {},
            {"iterations": [{"model": "advisor", "input_tokens": 9}, {"input_tokens": 3}]},
            [Charge("advisor", Usage(9)), Charge("m", Usage(3))],
        ),
    ],
)
def test_bill_can_differ_from_the_usage(fields, usage, bill):
    reply = DIALECT.read_reply({"model": "m", "usage": {"input_tokens": 3} | usage} | fields)
    assert (reply.usage, list(reply.bill)) == (Usage(3), bill)
