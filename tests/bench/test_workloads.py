"""The workloads must be what they claim, or the figures say nothing about real sessions."""

import base64

import orjson
import pytest

from tapd.bench.workloads import SHAPES, agent_session, small_calls
from tapd.bench.workloads.script import write_script
from tapd.llm.dialect import Memo
from tapd.llm.dialects import dialect_for
from tapd.llm.model import Media, ToolResult
from tapd.llm.streams import event_reader

WHOLE_HISTORY = [shape for shape in SHAPES if shape != "codex"]


def reply_to(call):
    events = call.answer.events
    if call.websocket:
        values = map(orjson.loads, events)
    else:
        reader = event_reader(call.answer.content_type, events[0])
        values = (event.value for event in reader.receive_data(b"".join(events)) if event.value)
    dialect = dialect_for(call.path)
    fold = dialect.fold()
    for value in values:
        fold.feed(value)
    assert fold.finished
    return dialect.read_reply(fold.message())


def conversation_of(call):
    return dialect_for(call.path).read_request(call.path, orjson.loads(call.body), Memo())


@pytest.mark.parametrize("shape", SHAPES)
def test_each_reply_folds_to_what_the_script_says(shape):
    steps = write_script(16, 150_000, 0, 0).steps
    for step, call in zip(steps, agent_session(shape, turns=16, size=150_000), strict=True):
        reply = reply_to(call)
        assert reply.text == step.text
        assert [each.input for each in reply.tool_calls] == ([step.call.input] if step.call else [])
        assert (reply.usage.prompt, reply.usage.output) == (step.usage.prompt, step.usage.output)
        assert reply.usage.cache_read == step.usage.cache_read


@pytest.mark.parametrize("shape", WHOLE_HISTORY)
def test_the_usual_session_grows_to_about_900_kb_in_150_turns(shape):
    sizes = [len(call.body) for call in agent_session(shape)]
    assert len(sizes) == 150
    assert sizes == sorted(sizes)
    assert 850_000 < sizes[-1] < 950_000


@pytest.mark.parametrize("shape", WHOLE_HISTORY)
def test_a_turn_resends_the_history_with_the_last_reply_and_every_screenshot(shape):
    *_, before, last = agent_session(shape, turns=7, size=100_000, images=3)
    earlier, later = conversation_of(before), conversation_of(last)
    assert later.messages[: len(earlier.messages)] == earlier.messages
    blocks = list(later.blocks())
    results = [block.call_id for block in blocks if isinstance(block, ToolResult)]
    assert results[-1] == reply_to(before).tool_calls[0].id
    images = [base64.b64decode(block.data) for block in blocks if isinstance(block, Media)]
    assert [image[:4] for image in images] == [b"\x89PNG"] * 3


def test_claude_code_changes_both_ends_of_its_request_on_each_turn():
    first, second = (orjson.loads(call.body) for call in agent_session(turns=2, size=100_000))
    assert list(second)[:4] == ["model", "messages", "system", "tools"]
    assert first["system"][0] != second["system"][0]
    assert first["system"][1:] == second["system"][1:]
    marked = ["cache_control" in message["content"][-1] for message in second["messages"]]
    assert marked == [False, False, True]
    assert "cache_control" in first["messages"][0]["content"][-1]


def test_codex_sends_only_what_is_new_over_its_websocket():
    *_, before, last = agent_session("codex", turns=3, size=100_000)
    request = orjson.loads(last.body)
    assert request["previous_response_id"] == reply_to(before).id
    assert [item["type"] for item in request["input"]] == ["function_call_output"]


def test_a_seed_fixes_the_bytes():
    def session(seed):
        return list(agent_session(turns=3, size=50_000, seed=seed))

    assert session(1) == session(1) != session(2)


def test_small_calls_are_small_and_all_different():
    bodies = {call.body for call in small_calls(5)}
    assert len(bodies) == 5
    assert max(map(len, bodies)) < 2000
