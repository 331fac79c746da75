"""The record, and its way back into another store."""

import base64
import json

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.llm.jsontext import dumps
from tapd.record.scribe import Sent
from tapd.store.history import Store
from tests.support.agents import APIS, Agent
from tests.support.formats import NOON, exported, imported, records, save, tool_use
from tests.support.recording import MODEL, Planter, asking, saying, streaming


def nested(depth):
    return b"[" * depth + b"]" * depth


ODD_BODIES = {
    "spaced and escaped": json.dumps(asking("é 你好")).encode(),
    "on several lines": json.dumps(asking("hi"), indent=1).replace("\n", "\r\n").encode(),
    "a lone surrogate": b'{"model":"m","messages":[{"role":"user","content":"cut \\ud83d"}]}',
    "a huge integer": b'{"model":"m","seed":123456789012345678901234567890,"messages":[]}',
    "deep": b'{"model":"m","messages":[],"x":%b}' % nested(500),
    "too deep to read": b'{"model":"m","messages":[],"x":%b}' % nested(5000),
    "an array": b"[1, 2]",
    "a JSON string": b'"text"',
    "null": b"null",
    "text": b"a=1&b=2\n",
    "binary": b"\xff\x00\xfe",
    "empty": b"",
}


@pytest.fixture
def restore(tmp_path, monkeypatch, home):
    """Moves to a new store, with other prices, that has imported the export of this one."""

    def move():
        (tmp_path / "all.jsonl").write_bytes(before := exported())
        monkeypatch.setenv("TAPD_HOME", str(other := tmp_path / "other"))
        other.mkdir()
        (other / "config.toml").write_text((home / "config.toml").read_text().replace("15", "99"))
        assert imported(tmp_path / "all.jsonl")["said"] == ""
        return before

    return move


def test_a_record_has_the_documented_fields():
    with Planter(started=NOON) as planted:
        reply = saying("Looking.", tool_use("t1", path="a"), cache_read_input_tokens=700)
        planted.call(asking("hi"), reply, headers={"anthropic-version": "2023-06-01"})
    [record] = records()
    expected = {
        "session": planted.id,
        "turn": 1,
        "timestamp": "2026-09-21T14:13:20.000Z",
        "thread": "main",
        "parent": None,
        "state": "complete",
        "duration_ms": 1000,
        "ttft_ms": 500,
        "transport": "http",
        "upstream_base_url": "https://api.anthropic.com",
        "protocol": "anthropic",
        "model": MODEL,
        "usage": {"input": 10, "cache_read": 700, "cache_write": 0, "output": 5, "reasoning": 0},
        "cost_usd": pytest.approx(0.000315),
        "reply": {
            "text": "Looking.",
            "tool_calls": [{"id": "t1", "name": "Read", "input": {"path": "a"}}],
            "stop": "tool_use",
        },
        "request": {
            "method": "POST",
            "path": "/v1/messages",
            "headers": {"anthropic-version": "2023-06-01"},
            "body": asking("hi"),
        },
    }
    assert {name: record[name] for name in expected} == expected
    assert record["response"]["body"] == reply


@pytest.mark.parametrize("body", ODD_BODIES.values(), ids=ODD_BODIES)
def test_any_body_is_one_valid_line_and_comes_back_byte_for_byte(body, restore):
    with Planter() as planted:
        planted.call(body, body)
    assert len(records()) == 1
    restore()
    turn = Store().turn("last:1")
    assert (turn.request_body, turn.response.body) == (body, body)


def test_numbers_and_other_bodies_keep_their_value():
    with Planter() as planted:
        for name in ("a huge integer", "text", "binary"):
            planted.call(ODD_BODIES[name], saying("ok"))
    huge, text, binary = (record["request"] for record in records())
    assert huge["body"]["seed"] == 123456789012345678901234567890
    assert text["body"] == "a=1&b=2\n"
    assert base64.b64decode(binary["base64"]) == b"\xff\x00\xfe"


@pytest.mark.parametrize("name", ["jsonl", "json", "markdown", "har", "trace", "otlp", "flame"])
def test_every_format_takes_odd_and_unanswered_calls(name):
    with Planter() as planted:
        for body in ODD_BODIES.values():
            planted.call(body, body)
        reply = orjson.dumps(saying(tool_use("t", x="DEEP"))).replace(b'"DEEP"', nested(400))
        planted.call(asking("hi"), reply)
        planted.begin(asking("never answered"))
    output = exported(name, "last", "--content")
    if name in ("json", "har"):
        listed = json.loads(output)
        assert len(listed if name == "json" else listed["log"]["entries"]) == len(ODD_BODIES) + 2
    assert output.endswith(b"\n")


@pytest.mark.parametrize("api", APIS)
def test_a_restored_session_exports_the_same_bytes(api, restore):
    with Agent(api, command=["agent", "-p"], user="ada", host="box") as agent:
        agent.step()
        agent.fail()
        agent.step(reply_headers=[("x-one", "1")])
        agent.answer()
    before = restore()
    assert exported() == before


def test_streams_cut_calls_and_repeated_headers_are_restored(restore):
    with Planter(user="ada", host="box") as planted:
        planted.call(asking("one"), streaming("a", "b"))
        planted.call(asking("two"), streaming("a", "b")[:3], error="the upstream hung up")
        headers = [("accept", "a"), ("accept", "b")]
        sent = Sent(planted.now, "POST", "https://h", "/v1/messages", headers, b"{}")
        planted.scribe.finish(planted.scribe.begin(sent), planted.now + 1, "no route")
    before = restore()
    assert exported() == before
    assert [record["state"] for record in records()] == ["complete", "aborted", "failed"]
    assert Store().turn("last:3").request.headers == headers


def test_a_context_is_beside_its_request_and_needs_no_warm_up_to_be_restored(restore):
    first, second = ({"role": "user", "content": text} for text in ("set up", "go"))
    with Planter(user="ada", host="box") as planted:
        warm_up = {"model": "gpt-4.1", "generate": False, "input": [first]}
        planted.call(warm_up, {"id": "r1", "output": []}, path="/v1/responses")
        request = {"model": "gpt-4.1", "previous_response_id": "r1", "input": [second]}
        planted.call(request, {"id": "r2", "output": []}, path="/v1/responses")
    [record] = records()
    assert (record["request"]["body"], record["context"]["input"]) == (request, [first, second])
    before = restore()
    assert exported() == before


def test_the_gateways_attempts_and_trace_are_restored(restore):
    with Planter(mode="gateway", user="ada", host="box") as planted:
        scribe, now = planted.scribe, planted.now
        call = planted.begin(asking("hi"), origin="http://127.0.0.1:3000")
        sent = Sent(now, "POST", "https://up", "/v1/messages", [], orjson.dumps(asking("hi!")))
        attempt = scribe.begin(sent, upstream=True)
        for each in (attempt, call):
            each.answer.begin(200, [], now)
            each.answer.receive(json.dumps(saying("ok")).encode(), now)
        scribe.finish(attempt, now + 1)
        scribe.finish(call, now + 1, trace={"rules": ["r"], "stages": []}, attempts=[attempt])
    before = restore()
    assert exported() == before
    assert Store().turn("last:1").attempts[0].request_json == asking("hi!")


@pytest.mark.parametrize("name", ["jsonl", "json", "har"])
def test_an_export_adds_nothing_to_the_store_that_it_came_from(name, tmp_path):
    with Agent() as agent:
        agent.step()
        agent.fail()
    (tmp_path / "export").write_bytes(exported(name))
    outcome = imported(tmp_path / "export")
    assert (outcome["turns"], outcome["known"]) == (0, 2)


def test_a_session_id_cannot_lead_out_of_the_store(tmp_path, home):
    with Planter(started=NOON) as planted:
        planted.call(asking("hi"), saying("ok"))
    moved = records()[0] | {"session": "../../out", "timestamp": "2026-01-01T00:00:00Z"}
    [session] = imported(save(tmp_path / "t.jsonl", [moved]))["sessions"]
    assert {path.parent for path in tmp_path.rglob("*.seg")} == {home / "sessions"}
    assert session.isalnum()


@given(st.integers(0, 900), st.text())
def test_values_are_written_at_any_depth_that_is_read(depth, text):
    document = b'{"a":' * depth + orjson.dumps([text]) + b"}" * depth
    assert dumps(orjson.loads(document)) == document


def test_calls_that_overlapped_come_back_in_their_places(restore):
    with Planter() as planted:
        slow = planted.begin(asking("hi"))
        planted.call(asking("hi"), saying("hello"))
        planted.scribe.finish(slow, planted.now, "the client hung up")
    restore()
    places = [(each["thread"], each["retry_of"]) for each in records()]
    assert places == [("main", None), ("main-2", None)]
