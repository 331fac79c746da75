from tapd.llm.model import Media, Text, Thinking, ToolCall, Usage
from tests.support.replies import Folded, read_request

NAME = "bedrock_converse"


def grow(index, **delta):
    return {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta, "p": "abc"}}


def test_cache_points_mark_what_stands_before_them():
    point = {"cachePoint": {"type": "default"}}
    image = {"image": {"format": "png", "source": {"bytes": "AA"}}}
    request = {
        "system": [{"text": "Be brief."}, {"cachePoint": {"ttl": "1h"}}],
        "toolConfig": {"tools": [{"toolSpec": {"name": "ls"}}, point], "toolChoice": {"any": {}}},
        "messages": [{"role": "user", "content": [{"text": "Look."}, image, point]}],
    }
    read = read_request(NAME, request, "/model/us.amazon.nova-pro-v1%3A0/converse")
    assert read.model == "us.amazon.nova-pro-v1:0"
    assert list(read.blocks()) == [Text("Be brief."), Text("Look."), Media("image/png", "AA")]
    assert [each.cache_mark for each in (*read.tools, *read.blocks())] == ["5m", "1h", None, "5m"]
    assert read.parameters == {"toolConfig": {"toolChoice": {"any": {}}}}


def test_stream_folds_with_the_usage_that_follows_its_end():
    usage = {
        "inputTokens": 1,
        "cacheWriteInputTokens": 9,
        "cacheDetails": [{"ttl": "1h", "inputTokens": 7}],
    }
    start = {"toolUse": {"toolUseId": "t", "name": "ls"}}
    folded = Folded(
        NAME,
        [
            grow(0, reasoningContent={"text": "hm"}),
            grow(0, reasoningContent={"signature": "s"}),
            grow(1, text="See"),
            grow(1, citation={"title": "a"}),
            {"contentBlockStart": {"contentBlockIndex": 2, "start": start}},
            grow(2, toolUse={"input": '{"a"'}),
            grow(2, toolUse={"input": ":1}"}),
            {"messageStop": {"stopReason": "tool_use"}},
            {"metadata": {"usage": usage}},
        ],
    )
    assert folded.reply.blocks == (Thinking("hm", "s"), Text("See"), ToolCall("t", "ls", {"a": 1}))
    assert (folded.finished, folded.reply.usage) == (True, Usage(1, 0, 9, cache_write_1h=7))
    assert (folded.opened, folded.streamed("tool_input")) == ([("t", "ls")], ['{"a":1}'])


def test_exception_ends_the_stream():
    folded = Folded(NAME, [grow(0, text="a"), {"throttlingException": {"message": "slow"}}])
    assert (folded.finished, folded.reply.text) == (True, "a")
    assert folded.reply.error == "throttlingException: slow"
