import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.wire.sse import EventTooLarge, SseReader, encode, replace_data
from tests.support.replies import cut, read_events

PLACES = st.lists(st.integers(0, 500))
LINE = st.text("a :é\u2028", max_size=8).map(str.encode)
DATA = st.lists(LINE, min_size=1, max_size=3).map(b"\n".join)
SOUP = st.lists(st.sampled_from([b"\r", b"\n", b"data:", b"event: e", b":", b"x", b"\xff"])).map(
    b"".join
)


def meaning(events):
    return [(event.name, event.data) for event in events if event.name or event.data]


@given(st.lists(DATA), st.sampled_from([b"\n", b"\r\n", b"\r"]), PLACES)
def test_events_come_back_with_any_line_end_and_any_split(payloads, ending, places):
    body = b"".join(encode("e", data) for data in payloads).replace(b"\n", ending)
    assert meaning(read_events(SseReader(), cut(body, places))) == [
        ("e", data) for data in payloads
    ]


@given(SOUP, PLACES)
def test_no_byte_is_lost_and_the_split_changes_no_meaning(body, places):
    events = read_events(SseReader(), cut(body, places))
    assert b"".join(event.raw for event in events) == body
    assert meaning(events) == meaning(read_events(SseReader(), [body]))


@given(DATA, DATA)
def test_data_is_replaced_and_other_lines_stay(old, new):
    raw = replace_data(b": note\n" + encode("e", old), new)
    assert raw == b": note\n" + encode("e", new)


def test_bom_comments_and_an_unfinished_event_are_read():
    body = b"\xef\xbb\xbfdata:a\n\n: ping\n\nid: 1\ndata:  b"
    assert [event.data for event in read_events(SseReader(), [body])] == [b"a", b"", b" b"]


def test_event_past_the_limit_is_refused_and_given_back():
    reader = SseReader(limit=20)
    assert len(reader.receive_data(b"data: a\n\n" * 10 + b"data: ")) == 10
    with pytest.raises(EventTooLarge):
        reader.receive_data(b"x" * 15)
    assert reader.receive_eof()[0].data == b"x" * 15
