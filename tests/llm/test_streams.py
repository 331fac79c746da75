import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.llm.jsontext import loads
from tapd.llm.streams import event_reader
from tapd.wire import eventstream, sse
from tests.support.replies import cut, read_events

AWS = "application/vnd.amazon.eventstream"


def chunk_frame(data):
    payload = b'{"bytes":"%b"}' % base64.b64encode(data)
    return eventstream.encode({":event-type": "chunk"}, payload)


FRAMINGS = {
    "sse": ("text/plain", lambda events: b"".join(sse.encode("", data) for data in events)),
    "wrapped": (
        "text/event-stream",
        lambda events: b"".join(
            sse.encode("", json.dumps({"body": data.decode()}).encode()) for data in events
        ),
    ),
    "lines": ("application/x-ndjson", lambda events: b"\n".join(events) + b"\n"),
    "array": ("application/json", lambda events: b"[" + b",\r\n".join(events) + b"]"),
    "aws": (AWS, lambda events: b"".join(map(chunk_frame, events))),
}


@pytest.mark.parametrize("framing", FRAMINGS)
@given(st.lists(st.text('a{}[]"\\\né'), min_size=1, max_size=4), st.lists(st.integers(0, 400)))
def test_events_are_read_and_rewritten_in_every_framing(framing, texts, places):
    content_type, frame = FRAMINGS[framing]
    values = [{"a": {"text": text}} for text in texts]
    body = frame([json.dumps(value).encode() for value in values])
    pieces = cut(body, places)
    events = read_events(event_reader(content_type, pieces[0]), pieces)
    assert [event.value for event in events if event.value] == values
    assert b"".join(event.raw for event in events) == body

    body = b"".join(event.with_data(b'{"b":1}') if event.value else event.raw for event in events)
    events = read_events(event_reader(content_type, body), [body])
    assert [event.value for event in events if event.value] == [{"b": 1}] * len(values)


def test_json_body_is_no_stream_whatever_its_type_says():
    assert event_reader("text/event-stream", b'{"error": {}}') is None


def test_aws_exception_is_an_event_under_its_name():
    body = eventstream.encode({":exception-type": "throttlingException"}, b'{"message":"slow"}')
    [event] = read_events(event_reader(AWS, body), [body])
    assert event.value == {"throttlingException": {"message": "slow"}}


def test_torn_aws_frame_shows_what_its_base64_holds():
    body = chunk_frame(b'{"text":"hidden words and more"}')[:-12]
    [event] = read_events(event_reader(AWS, body), [body])
    assert b"hidden words" in event.data


@pytest.mark.parametrize("framing", ["lines", "array"])
def test_event_past_the_limit_is_refused(framing, monkeypatch):
    monkeypatch.setattr(sse, "MAX_EVENT", 100)
    content_type, frame = FRAMINGS[framing]
    body = frame([b'{"a":"%b"}' % (b"x" * 200)])
    with pytest.raises(sse.EventTooLarge):
        event_reader(content_type, body).receive_data(body[:150])


def test_half_of_a_surrogate_pair_is_read_as_a_replacement():
    assert loads(rb'"\ud83d \ud83d\ude00 \\ud83d"') == "\ufffd \U0001f600 \\ud83d"
