"""Whatever is written, tapd's own readers and the vendors' types read back the same."""

import orjson
import pytest
from anthropic.types import Message, RawMessageStreamEvent
from hypothesis import given
from hypothesis import strategies as st
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tapd.llm.dialects import dialect_for
from tapd.llm.model import Reply, Text, Thinking, ToolCall, Usage
from tapd.llm.streams import event_reader
from tapd.llm.writing import write_events, write_message, write_reply

STREAM = {"model": "m", "stream": True, "stream_options": {"include_usage": True}}
ENDPOINTS = [
    *(
        (path, request)
        for path in ("/v1/messages", "/v1/chat/completions", "/v1/responses")
        for request in ({"model": "m"}, STREAM)
    ),
    ("/model/anthropic.claude/invoke", {}),
    ("/model/anthropic.claude/invoke-with-response-stream", {}),
    ("/v1/publishers/anthropic/models/m:streamRawPredict", {}),
    ("/model/m/converse", {}),
    ("/model/m/converse-stream", {}),
    ("/v1beta/models/m:generateContent", {}),
    ("/v1beta/models/m:streamGenerateContent", {}),
    ("/v1beta/models/m:streamGenerateContent?alt=sse", {}),
    ("/v1internal:streamGenerateContent?alt=sse", {"model": "m", "request": {}}),
]
USAGE = Usage(input=11, cache_read=700, output=42)
REPLY = Reply(
    model="m",
    blocks=(Thinking("Hmm.", "sig"), Text("Looking."), ToolCall("a", "look", {"at": "x"})),
    usage=USAGE,
)


def read_back(path, request, reply):
    dialect = dialect_for(path)
    written = write_reply(dialect.name, path, request, reply)
    body = b"".join(written.pieces)
    reader = event_reader(written.content_type, body)
    assert bool(reader) == (request.get("stream") or "stream" in path)
    if not reader:
        return dialect.read_reply(orjson.loads(body))
    fold = dialect.fold()
    for event in reader.receive_data(body):
        if event.value:
            fold.feed(event.value)
    assert fold.finished
    return dialect.read_reply(fold.message())


@pytest.mark.parametrize(("path", "request_"), ENDPOINTS)
@given(
    text=st.text(min_size=1, max_size=120),
    inputs=st.lists(st.dictionaries(st.text(), st.text(max_size=60), max_size=2), max_size=2),
)
def test_a_reply_reads_back_as_it_was_written(path, request_, text, inputs):
    calls = [ToolCall(f"call_{n}", "look", value) for n, value in enumerate(inputs)]
    read = read_back(
        path, request_, Reply(blocks=(Thinking("Hm", "s"), Text(text), *calls), usage=USAGE)
    )
    assert (read.text, read.tool_calls, read.usage) == (text, calls, USAGE)
    assert (read.stop, read.blocks[0].text) == ("tool_use" if calls else "end_turn", "Hm")


@pytest.mark.parametrize("request_", [{"model": "m"}, STREAM])
def test_a_legacy_completion_is_its_text(request_):
    read = read_back("/v1/completions", request_, Reply(blocks=(Text("Hi"),), stop="max_tokens"))
    assert (read.text, read.stop, read.model) == ("Hi", "max_tokens", "m")


@pytest.mark.parametrize("path", ["/v1/responses", "/v1/chat/completions"])
@pytest.mark.parametrize("request_", [{"model": "m"}, STREAM])
def test_a_call_whose_input_is_text_is_a_free_form_one(path, request_):
    call = ToolCall("a", "exec", 'text("hi")')
    assert read_back(path, request_, Reply(blocks=(call,))).tool_calls == [call]


@pytest.mark.parametrize("request_", [{"model": "m"}, STREAM])
def test_anthropic_gets_redacted_thinking_whole_and_broken_input_wrapped(request_):
    redacted = Thinking("", "data", redacted=True)
    read = read_back(
        "/v1/messages", request_, Reply(blocks=(redacted, ToolCall("a", "n", '{"cut')))
    )
    assert read.blocks == (redacted, ToolCall("a", "n", {"INVALID_JSON": '{"cut'}))


@pytest.mark.parametrize(
    ("protocol", "whole", "event"),
    [
        ("anthropic", Message, RawMessageStreamEvent),
        ("openai_chat", ChatCompletion, ChatCompletionChunk),
        ("openai_responses", Response, ResponseStreamEvent),
        ("openai_completions", Completion, Completion),
    ],
)
def test_the_vendors_own_types_accept_what_is_written(protocol, whole, event):
    assert whole.model_validate(write_message(protocol, {}, REPLY)).model == "m"
    assert TypeAdapter(list[event]).validate_python(write_events(protocol, STREAM, REPLY))
