import gzip
import zlib

import brotli
import orjson
import pytest
import zstandard

from tapd.llm.model import Usage
from tapd.record import answer, calls
from tapd.store.history import Store
from tapd.wire.relay import CLIENT_HUNG_UP
from tapd.wire.tee import Kind
from tests.support.frames import JSON, SSE, Relay
from tests.support.recording import asking, saying, sse, streaming

CODINGS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": zstandard.compress,
}


@pytest.fixture
def relay():
    return Relay()


def test_a_streamed_turn_has_its_reply_times_and_cost(relay):
    events = [sse([event]) for event in streaming("Hel", "lo")]
    relay.answer(relay.ask(asking("Say hello")), *events, headers=SSE)
    turn = relay.close().turn(1)
    assert turn.response.body == b"".join(events)
    assert (turn.reply.text, turn.reply.usage) == ("Hello", Usage(input=10, output=7))
    assert [ms for ms, _ in turn.events] == [40, 50, 60, 70, 80, 90, 100]
    row = turn.row
    assert (row.state, row.ttft_ms, row.duration_ms) == ("complete", 60, 110)
    assert (row.prompt, row.summary) == ("Say hello", "Hello")
    assert row.cost_usd == pytest.approx((10 * 3 + 7 * 15) / 1e6)


@pytest.mark.parametrize("coding", CODINGS)
def test_content_codings_are_undone_both_ways_a_byte_at_a_time(relay, coding):
    request, stream = orjson.dumps(asking("你好")), sse(streaming("再", "见"))
    coded = {"content-encoding": coding}
    call = relay.ask(CODINGS[coding](request), headers=JSON | coded)
    relay.answer(call, *(bytes([b]) for b in CODINGS[coding](stream)), headers=SSE | coded)
    turn = relay.close().turn(1)
    assert (turn.request_body, turn.response.body, turn.reply.text) == (request, stream, "再见")


def test_text_under_a_wrong_coding_is_kept(relay):
    headers = JSON | {"content-encoding": "gzip"}
    relay.answer(relay.ask(asking("hi")), saying("plain"), headers=headers)
    assert relay.close().turn(1).reply.text == "plain"


def test_a_request_and_its_growing_reply_can_be_read_before_the_end(relay):
    call = relay.ask(asking("hi"))
    relay.answer(call, sse(streaming("so far, ", "so good ")[:4]), headers=SSE, end=None)
    relay.recording.publish()
    turn = Store().turn("last:1")
    assert (turn.row.state, turn.session.row.running) == ("pending", True)
    assert turn.request_json == asking("hi")
    assert turn.live_reply()[0].text.startswith("so far, so good")
    relay.send(Kind.END, call, b"cut")
    assert relay.close().turn(1).live_reply() == []


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}
BEGUN = sse(streaming("part")[:3])


@pytest.mark.parametrize(
    ("status", "body", "end", "state", "error", "text"),
    [
        (200, BEGUN, CLIENT_HUNG_UP, "aborted", CLIENT_HUNG_UP, "part"),
        (200, BEGUN, "", "aborted", "the stream ended before the reply did", "part"),
        (200, BEGUN + sse([OVERLOADED]), "", "failed", "overloaded_error: Busy", "part"),
        (200, sse(streaming("all")), CLIENT_HUNG_UP, "complete", None, "all"),
        (529, OVERLOADED, "", "failed", "overloaded_error: Busy", ""),
        (502, b"<h1>Bad\n gateway</h1>", "", "failed", "HTTP 502: <h1>Bad gateway</h1>", None),
        (None, None, "cannot connect", "failed", "cannot connect", None),
        (None, None, CLIENT_HUNG_UP, "aborted", CLIENT_HUNG_UP, None),
    ],
)
def test_each_ending_is_a_record(relay, status, body, end, state, error, text):
    call = relay.ask(asking("hi"))
    if status:
        relay.answer(call, body, status=status, end=end)
    else:
        relay.send(Kind.END, call, end.encode())
    turn = relay.close().turn(1)
    assert (turn.row.state, turn.error, turn.reply and turn.reply.text) == (state, error, text)


def test_a_response_that_comes_during_the_upload_is_kept(relay):
    call = relay.open()
    relay.send(Kind.REQUEST_DATA, call, b'{"messages": [')
    relay.answer(call, b"too large", status=413)
    turn = relay.close().turn(1)
    assert (turn.request_body, turn.error) == (b'{"messages": [', "HTTP 413: too large")
    assert "ended during its upload" in turn.lacks[0]


def test_what_is_not_understood_is_kept_raw(relay):
    relay.answer(relay.ask(b"\x00\xff binary", path="/v9/infer"), b"\xfe reply")
    relay.answer(relay.ask({"messages": 7}), b"[1, 2]")
    first, second = relay.close().turns()
    assert (first.request_body, first.response.body) == (b"\x00\xff binary", b"\xfe reply")
    assert (second.request_json, second.response.body) == ({"messages": 7}, b"[1, 2]")
    assert (first.row.protocol, first.row.cost_usd, first.row.state) == (None, None, "complete")


def test_asides_are_kept_and_add_nothing(relay):
    vendor = {"origin": "https://api.anthropic.com"}
    for path, body in [
        ("/v1/messages/count_tokens", asking("needle")),
        ("/api/event_logging/batch", {"events": ["x" * 20_000]}),
        ("/api/something_new", {}),
        ("/v1/messages", asking("quota", max_tokens=1)),
    ]:
        relay.answer(relay.ask(body, path=path, **vendor), saying("aside"))
    relay.answer(relay.ask(asking("needle"), **vendor), saying("turn"))
    session = relay.close()
    assert (session.row.totals.turns, session.row.totals.input) == (1, 10)
    assert [bool(aside.lacks) for aside in session.asides()] == [False, True, False, False]
    assert session.row.prompt == "needle"


def test_a_prompt_is_listed_each_time_it_is_typed_but_not_when_it_is_retried(relay):
    tagged = [
        {"type": "text", "text": text} for text in ("go", "<system-reminder>x</system-reminder>")
    ]
    relay.answer(relay.ask(asking(tagged)), saying("done"))
    relay.answer(relay.ask(asking(tagged, "done", "go")), OVERLOADED, status=529)
    relay.answer(relay.ask(asking(tagged, "done", "go")), saying("done"))
    assert [row.prompt for row in relay.close().rows()] == ["go", "go", ""]


def test_a_command_that_makes_no_call_leaves_no_session(relay):
    assert relay.recording.close() == []
    assert Store().sessions() == []


def test_a_gap_is_told_in_the_record(relay):
    call = relay.ask(asking("hi"))
    relay.answer(call, BEGUN, headers=SSE, end=None)
    relay.send(Kind.GAP, call)
    relay.send(Kind.END, call)
    assert relay.close().turn(1).lacks == ["the rest of the call: the recorder fell behind"]


def test_a_body_that_inflates_past_the_limit_costs_only_itself(relay, monkeypatch):
    monkeypatch.setattr(calls, "MAX_BODY", 2**20)
    bomb = zstandard.compress(bytes(2**26))
    relay.answer(relay.ask(bomb, headers={"content-encoding": "zstd"}), saying("fine"))
    turn = relay.close().turn(1)
    assert "longer than 1,048,576 bytes" in turn.lacks[0]
    assert turn.reply.text == "fine"


def test_a_stream_of_too_many_events_keeps_its_start(relay, monkeypatch):
    monkeypatch.setattr(answer, "MAX_EVENTS", 5)
    monkeypatch.setattr(answer, "_BATCH_PIECES", 2)
    events = [sse([event]) for event in streaming(*"abcdefgh")]
    relay.answer(relay.ask(asking("hi")), *events, headers=SSE)
    turn = relay.close().turn(1)
    assert (turn.reply.text, "more than 5 events" in turn.lacks[0]) == ("abcd", True)


def test_the_gateways_calls_upstream_go_into_the_callers_turn(relay):
    caller = relay.ask({"model": "alias", "messages": []}, path="/v1/chat/completions")
    for status, reply in [(529, OVERLOADED), (200, saying("hi"))]:
        upstream = relay.open()
        relay.send(Kind.NOTE, upstream, orjson.dumps({"upstream_of": caller}))
        relay.answer(relay.ask(asking("sent"), upstream), reply, status=status)
    relay.send(Kind.NOTE, caller, b'{"rules": ["a"]}')
    relay.answer(caller, {"choices": []})
    session = relay.close()
    [turn] = session.turns()
    assert [attempt.response.status for attempt in turn.attempts] == [529, 200]
    assert (turn.attempts[1].request_json, turn.trace) == (asking("sent"), {"rules": ["a"]})
    assert (turn.row.model, session.row.totals.retries) == ("claude-sonnet-4-5", 1)
    assert list(session.asides()) == []


@pytest.mark.parametrize("body", [b"", b": waiting\n\n", sse([{"type": "ping"}] * 3)])
def test_a_stream_that_ends_before_any_reply_is_cut_off(relay, body):
    relay.answer(relay.ask(asking("hi")), body, headers=SSE)
    row = relay.close().turn(1).row
    assert (row.state, row.error) == ("aborted", "the response ended before the reply began")


def test_a_disk_that_is_full_from_the_start_leaves_no_empty_session(relay, home, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.pwrite", refuse)
    relay.answer(relay.ask(asking("hi")), saying("hello"))
    assert "1 call could not be stored" in relay.recording.close()[0]
    assert not list(home.glob("sessions/*"))


@pytest.mark.parametrize(
    ("system", "prompt", "kind"),
    [
        ("Generate only a title. Answer through the tool.", "Fix the bug", "side"),
        ("Your task is generating the session title.", "Fix the bug", "side"),
        ("You edit web pages.", "Write a better title", "main"),
    ],
)
def test_a_title_that_is_asked_for_through_a_lone_tool_is_a_side_call(relay, system, prompt, kind):
    relay.answer(relay.ask(asking(prompt, system=system, tools=[{"name": "put"}])), saying("ok"))
    assert relay.close().turn(1).row.kind == kind


def test_a_prompt_is_found_among_what_a_client_adds_to_it(relay):
    relay.ask(asking("<current_datetime>2027-01-04</current_datetime>\n\nFix the bug"))
    blocks = ["Fix the bug", "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nNo sessions"]
    relay.ask(asking([{"type": "text", "text": text} for text in blocks]))
    assert [row.prompt for row in relay.close().rows()] == ["Fix the bug"] * 2
