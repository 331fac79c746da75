import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tapd.wire.bodies import BodyUntilClose
from tapd.wire.http import MAX_HEAD_SIZE, ProtocolError
from tapd.wire.messages import RequestReader, ResponseReader
from tests.support.wire import read_messages, read_with_h11, split

CHUNKED = b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"

cuts = st.lists(st.integers(0, 999), max_size=20)
values = st.text("ab ,;:\t\xe9", max_size=8).map(lambda text: text.encode("latin-1"))
fields = st.lists(
    st.tuples(st.sampled_from([b"X-A", b"x-a", b"Accept", b"!#"]), values), max_size=3
)
contents = st.lists(st.binary(min_size=1) | st.just(b"\r\n0\r\n\r\n"), max_size=4)


def lines(pairs):
    return b"".join(b"%b:%b\r\n" % pair for pair in pairs)


@st.composite
def messages(draw, first_line):
    head, chunks = draw(first_line) + b"\r\nHost: a\r\n" + lines(draw(fields)), draw(contents)
    if draw(st.booleans()):
        content = b"".join(chunks)
        return b"%bcontent-length: %d\r\n\r\n%b" % (head, len(content), content)
    size = st.sampled_from([b"%x", b"00%X", b"%x;a=b", b'%x;a="\t"'])
    body = b"".join(draw(size) % len(chunk) + b"\r\n" + chunk + b"\r\n" for chunk in chunks)
    return b"%bTransfer-Encoding: Chunked\r\n\r\n%b0\r\n%b\r\n" % (head, body, lines(draw(fields)))


requests = messages(st.sampled_from([b"POST /a?b=%3A HTTP/1.1", b"PURGE * HTTP/1.1"]))
responses = messages(st.sampled_from([b"HTTP/1.1 200 OK", b"HTTP/1.1 529 ", b"HTTP/1.1 404"]))


def assert_h11_agrees(message, data, method=None):
    head, raw, content = message
    event, expected, rest = read_with_h11(data, method)
    assert (content, head.raw + raw + rest) == (expected, data)
    ours = [(name.lower(), value.lower()) for name, value in head.headers]
    assert ours == [(n.decode(), v.decode("latin-1").lower()) for n, v in event.headers]
    return rest


@given(st.lists(requests, min_size=1, max_size=3), cuts)
def test_requests_read_as_h11_reads_them_however_they_are_split(sent, cuts):
    data = b"".join(sent)
    read, failed = read_messages(RequestReader(), split(data, cuts))
    for message in read:
        data = assert_h11_agrees(message, data)
    assert (data, failed) == (b"", False)


@given(st.lists(responses, min_size=1, max_size=3), cuts)
def test_responses_read_as_h11_reads_them_however_they_are_split(sent, cuts):
    data = b"".join(sent)
    read, failed = read_messages(ResponseReader(), split(data, cuts))
    for message in read:
        data = assert_h11_agrees(message, data, "GET")
    assert (data, failed) == (b"", False)


@settings(max_examples=200)
@given(requests, st.integers(0, 999), st.sampled_from(list(b"\r\n\0 :;01+x")), st.booleans())
def test_a_damaged_request_is_never_framed_differently_from_h11(data, place, byte, replace):
    place %= len(data)
    data = data[:place] + bytes([byte]) + data[place + replace :] + b"GET / HTTP/1.1\r\n\r\n"
    (ours, _), theirs = read_messages(RequestReader(), [data]), read_with_h11(data)
    if ours and theirs:
        head, raw, content = ours[0]
        assert (content, head.raw + raw + theirs[2]) == (theirs[1], data)


@pytest.mark.parametrize(
    "data",
    [
        *(
            b"POST / HTTP/1.1\r\n%b\r\n\r\n" % fields
            for fields in [
                b"Content-Length: +1_0",
                b"Content-Length: -1",
                b"Content-Length:",
                b"Content-Length: \xb2",
                b"Content-Length: " + b"9" * 5000,
                b"Content-Length: 1\r\nContent-Length: 2",
                b"Content-Length: 1\r\nTransfer-Encoding: chunked",
                b"Transfer-Encoding: chunked, gzip",
                b"Transfer-Encoding: chunked, chunked",
                b"Transfer-Encoding:",
            ]
        ),
        b"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        *(CHUNKED + size + b"\r\n" for size in [b"0x10", b"-1", b"1_0", b"", b" 1", b"f" * 17]),
        CHUNKED + b"1\na\r\n",
        CHUNKED + b"1\r\nabcd",
        CHUNKED + b"1;" + b"x" * 9000,
        CHUNKED + b"0\r\nno colon\r\n",
        CHUNKED + b"0\r\n" + b"A: b\r\n" * 30000,
        b"GET / HTTP/1.1\nHost: a\n\n",
        b"\x16\x03\x01\x02",
        b"PRI * HTTP/2.0\r\n\r\n",
    ],
    ids=lambda data: repr(data[-40:]),
)
def test_a_request_that_cannot_be_framed_safely_is_refused_at_once(data):
    assert read_messages(RequestReader(), [data]) == ([], True)


def test_a_head_past_the_limit_is_refused_without_waiting_for_its_end():
    reader = RequestReader()
    reader.receive_data(b"GET / HTTP/1.1\r\nA: " + b"x" * MAX_HEAD_SIZE)
    with pytest.raises(ProtocolError) as refusal:
        reader.next_head()
    assert refusal.value.status == 431


def test_blank_lines_and_repeated_lengths_are_accepted():
    data = b"\r\nPOST / HTTP/1.1\r\nContent-Length: 2, 2\r\ncontent-length: 2\r\n\r\nab"
    [(_, _, content)], _ = read_messages(RequestReader(), split(data, range(99)))
    assert content == b"ab"


@pytest.mark.parametrize(
    ("method", "status"),
    [("HEAD", 200), ("GET", 204), ("GET", 304), ("CONNECT", 200), ("GET", 103)],
)
def test_some_responses_have_no_body_whatever_their_fields_say(method, status):
    data = b"HTTP/1.1 %d X\r\nContent-Length: 5\r\n\r\n" % status
    [(head, raw, _)], _ = read_messages(ResponseReader(), [data], method)
    assert (head.raw, raw) == (data, b"")


@pytest.mark.parametrize("fields", [b"", b"Transfer-Encoding: gzip\r\n"])
def test_a_response_without_framing_runs_to_the_close(fields):
    reader = ResponseReader()
    assert read_messages(reader, [b"HTTP/1.1 200 OK\r\n%b\r\nabc" % fields]) == ([], False)
    assert isinstance(reader.body, BodyUntilClose)


def test_a_length_beside_chunked_is_dropped_from_a_response():
    data = b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"
    [(head, _, _)], _ = read_messages(ResponseReader(), [data])
    assert head.raw == b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
