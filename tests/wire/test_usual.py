"""A head that arrives in two parts is read the long way, so each head can be read both ways."""

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tapd.wire.messages import RequestReader, ResponseReader
from tests.support.wire import read_messages

LINES = [
    b"Host: a",
    b"host:b",
    b"Content-Length: 2",
    b"CONTENT-LENGTH: 03",
    b"Content-Length: 2 ",
    b"Transfer-Encoding: chunked",
    b"Transfer-Encoding: chunked, gzip",
    b"Connection: Keep-Alive",
    b"Connection: keep-alive, close",
    b"Proxy-Authorization: x",
    b"Hostname: \xe9",
    b"A: b\nContent-Length: 1",
]
fields = st.lists(st.sampled_from(LINES), max_size=4)


def assert_both_ways_agree(reader_type, first_line, lines, describe):
    def read(parts):
        messages, _ = read_messages(reader_type(), parts)
        return [(h.raw, h.version, h.keeps_alive, describe(h), *body) for h, *body in messages]

    data = b"\r\n".join([first_line, *lines, b"", b"1\r\na\r\n0\r\n\r\n"])
    assert read([data]) == read([data[:1], data[1:]])


@settings(max_examples=300)
@given(st.lists(st.sampled_from(LINES), max_size=1), fields)
@example([], [b"Content-Length: 2"])
def test_a_request_reads_the_same_both_ways(before, after):
    def describe(head):
        return head.method, head.target, head.redirected("/", "h").lower()

    lines = [*before, b"Host: a", *after]
    assert_both_ways_agree(RequestReader, b"POST / HTTP/1.1", lines, describe)


@settings(max_examples=300)
@given(fields)
def test_a_response_reads_the_same_both_ways(lines):
    assert_both_ways_agree(
        ResponseReader, b"HTTP/1.1 200 OK", lines, lambda h: (h.status, h.reason)
    )


def test_what_agents_and_providers_send_is_usual():
    request = b"POST /v1 HTTP/1.1\r\nConnection: keep-alive\r\nHost: a\r\ncontent-length: 0\r\n\r\n"
    response = b"HTTP/1.1 200 OK\r\nDate: x\r\nTransfer-Encoding: chunked\r\nA: b\r\n\r\n0\r\n\r\n"
    for reader, data in [(RequestReader(), request), (ResponseReader(), response)]:
        [(head, _, _)], _ = read_messages(reader, [data])
        assert head.usual
