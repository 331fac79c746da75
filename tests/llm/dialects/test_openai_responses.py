import pytest

from tapd.llm.dialects import dialect_named
from tapd.llm.model import Message, Opaque, Text, Thinking, ToolCall, ToolResult, Usage
from tests.support.replies import Folded, digests, read_request

NAME = "openai_responses"
DIALECT = dialect_named(NAME)
CALL = {"type": "custom_tool_call", "id": "i", "call_id": "c", "name": "exec", "input": "ls -l"}


def event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def said(text):
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
    }


def test_tools_and_instructions_may_travel_as_items():
    group = {"type": "namespace", "name": "shell", "tools": [{"type": "custom", "name": "exec"}]}
    items = [
        {"type": "additional_tools", "role": "developer", "tools": [group]},
        {"role": "developer", "content": "Two."},
        {"role": "user", "content": "Go."},
        CALL,
        {"type": "custom_tool_call_output", "call_id": "c", "output": "x.py"},
        {"type": "compaction_trigger"},
    ]
    request = {"type": "response.create", "instructions": "One.", "tools": [{"type": "web_search"}]}
    read = read_request(NAME, request | {"input": items})
    assert [(tool.namespace, tool.name) for tool in read.tools] == [
        ("", "web_search"),
        ("shell", "exec"),
    ]
    assert (read.system, read.parameters) == ((Text("One."), Text("Two.")), {})
    assert read.messages[1:] == (
        Message("assistant", (ToolCall("c", "exec", "ls -l"),)),
        Message("user", (ToolResult("c", (Text("x.py"),)),)),
        Message("user", (Opaque("compaction_trigger", {}),)),
    )


def test_continued_request_gets_its_context_back():
    request = {"previous_response_id": "r1", "input": [{"role": "user", "content": "More."}]}
    assert DIALECT.continues(request) == "r1"
    earlier = {"instructions": "Not carried over.", "input": "Hi."}
    whole = DIALECT.rebuild(earlier, {"output": [said("Hello.")]}, request)
    assert list(read_request(NAME, whole).blocks()) == [Text("Hi."), Text("Hello."), Text("More.")]
    assert DIALECT.continues(whole) is None


def test_only_a_request_that_generates_nothing_is_a_warm_up():
    assert DIALECT.is_warm_up({"generate": False})
    assert not DIALECT.is_warm_up({"input": []})


def test_cut_stream_keeps_what_its_deltas_gave():
    folded = Folded(
        NAME,
        [
            event("created", response={"id": "r", "status": "in_progress", "output": []}),
            event("reasoning_summary_text.delta", output_index=0, summary_index=0, delta="a"),
            event("reasoning_summary_text.delta", output_index=0, summary_index=1, delta="b"),
            event("output_item.added", output_index=1, item=CALL | {"input": "l"}),
            event("custom_tool_call_input.delta", output_index=1, delta="s"),
        ],
    )
    assert folded.reply.blocks == (Thinking("a\n\nb"), ToolCall("c", "exec", "ls"))
    assert (folded.finished, folded.reply.stop) == (False, None)
    assert (folded.opened, folded.streamed("tool_input")) == ([("c", "exec")], ["ls"])


def test_end_without_output_uses_the_items_even_if_they_have_no_index():
    folded = Folded(
        NAME,
        [
            event("output_item.added", item=said("")),
            event("output_text.delta", delta="Hel"),
            event("output_item.done", item=said("Hello")),
            event("output_item.done", item=CALL),
            {"type": "codex.rate_limits"},
            event("completed", response={"output": [], "usage": {"input_tokens": 3}}),
        ],
    )
    assert folded.reply.blocks == (Text("Hello"), ToolCall("c", "exec", "ls -l"))
    assert (folded.reply.stop, folded.reply.usage) == ("tool_use", Usage(3))
    assert (folded.streamed("text"), folded.streamed("tool_input")) == (["Hello"], ["ls -l"])


def test_hidden_reasoning_has_the_digest_of_what_the_client_sends_back():
    item = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "first"}
    folded = Folded(
        NAME,
        [
            event("output_item.done", output_index=0, item=item),
            event("completed", response={"output": [item | {"encrypted_content": "second"}]}),
        ],
    )
    resent = read_request(NAME, {"input": [item | {"id": None, "content": None}]})
    assert digests(resent.blocks()) == digests(folded.reply.blocks)


def test_compaction_is_the_reply_and_the_repeated_messages_are_not():
    item = {"type": "compaction", "encrypted_content": "e"}
    output = [{"type": "message", "role": "user", "content": "Go."}, item | {"id": "cmp"}]
    reply = DIALECT.read_reply({"object": "response.compaction", "output": output})
    assert (reply.text, reply.stop) == ("", "end_turn")
    assert digests(reply.blocks) == digests(read_request(NAME, {"input": [item]}).blocks())


def test_providers_own_calls_are_not_the_clients_and_only_searches_are_billed():
    output = [
        {"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page")
    ]
    output.append({"type": "local_shell_call", "call_id": "c", "action": {}})
    reply = DIALECT.read_reply({"output": output, "usage": {"input_tokens": 1}})
    assert [call.name for call in reply.tool_calls] == ["local_shell"]
    assert reply.bill[0].searches == 1


def test_unknown_deltas_are_covered():
    shell = "shell_call_output_content.delta"
    events = [event(shell, output_index=0, delta={"stdout": text}) for text in "ab"]
    assert Folded(NAME, [*events, event("new.delta", delta="c")]).streamed("other") == ["ab", "c"]


@pytest.mark.parametrize(
    ("end", "stop", "error"),
    [
        (
            event("incomplete", response={"incomplete_details": {"reason": "max_output_tokens"}}),
            "max_tokens",
            None,
        ),
        (event("failed", response={"error": {"code": "bad", "message": "no"}}), None, "bad: no"),
        ({"type": "error", "code": "bad", "message": "no"}, None, "bad: no"),
        (
            {"type": "error", "status": 400, "error": {"type": "bad", "message": "no"}},
            None,
            "bad: no",
        ),
    ],
)
def test_each_kind_of_end_finishes_the_stream(end, stop, error):
    folded = Folded(NAME, [event("output_text.delta", delta="a"), end])
    reply = folded.reply
    assert (folded.finished, reply.text, reply.stop, reply.error) == (True, "a", stop, error)
