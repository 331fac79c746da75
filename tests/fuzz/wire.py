"""Fuzzes the parsers of tapd.wire. Needs atheris; keep each finding as a test.

python -m tests.fuzz.wire -max_total_time=60
"""

import gzip
import ssl
import sys
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tapd"]):
    from tapd.wire import coding, eventstream, hello, sse, websocket
    from tapd.wire.http import parse_request_head, parse_response_head
    from tapd.wire.messages import RequestReader, ResponseReader
    from tapd.wire.relay import Ending
    from tapd.wire.tee import Kind
    from tests.support.wire import Playbook, read_messages, read_with_h11, split

LIMIT = 2**16


def http(data, parts, reader_type=RequestReader, method=None):
    def read(parts):
        messages, _ = read_messages(reader_type(), parts)
        return [(head.raw, raw, content) for head, raw, content in messages]

    ours, theirs = read([data]), read_with_h11(data, method)
    assert ours == read(parts)
    if ours and theirs and not ours[0][0].startswith(b"HTTP/1.1 1"):
        _, raw, content = ours[0]
        assert content == theirs[1]
        assert data.endswith(b"\r\n\r\n" + raw + theirs[2])


def responses(data, parts):
    http(data, parts, ResponseReader, None if data.startswith(b"HTTP/1.0 1") else "GET")


def relay(data, parts):
    """Any order of facts ends each teed call once, and tees only heads that parse."""
    book = Playbook()
    for step in data.split(b"|"):
        names = [command[0] for command in book.commands]
        if "close" in names or "tunnel" in names:
            break
        _play(book, step[:1], step[1:], names)
    book.relay.close("stopped")
    frames = [command for command in book.commands if isinstance(command[0], Kind)]
    bounds = [kind for kind, _ in frames if kind in (Kind.REQUEST, Kind.END)]
    assert bounds == [Kind.REQUEST, Kind.END] * (len(bounds) // 2)
    for kind, payload in frames:
        if kind is Kind.REQUEST:
            assert parse_request_head(payload.partition(b" ")[2]).target.startswith("/")
        elif kind is Kind.RESPONSE:
            parse_response_head(payload)


def _play(book, letter, data, names):
    links = [name for name in names if name in ("dial", "up", "down")]
    state, ending = links[-1] if links else "down", list(Ending)[len(data) % 3]
    if letter == b"c" and "ended" not in names:
        book.relay.client_data(data)
    elif letter == b"C":
        book.commands.append(("ended",))
        book.relay.client_ended(ending)
    elif letter == b"d" and state == "dial":
        book.commands.append(("down" if data else "up",))
        book.relay.upstream_unreachable("why") if data else book.relay.upstream_connected()
    elif letter == b"u" and state == "up":
        book.relay.upstream_data(data)
    elif letter == b"U" and state == "up":
        book.relay.upstream_ended(ending)


def opening(data, parts):
    verdict, early = hello.sniff(data), hello.sniff(parts[0] if parts else b"")
    assert early in (hello.Speaks.UNDECIDED, verdict)


def events(data, parts):
    def read(parts):
        reader = sse.SseReader()
        return [
            event for part in parts for event in reader.receive_data(part)
        ] + reader.receive_eof()

    assert b"".join(event.raw for event in read(parts)) == data
    assert read(parts) == read([data])


def same_however_split(make_reader, error):
    def check(data, parts):
        def read(parts):
            receive, output = make_reader(), []
            with suppress(error):
                for part in parts:
                    output += receive(part)
            return output

        assert read(parts) == read([data])

    return check


def decoding(name):
    def check(data, parts):
        decoder = coding.Decoder(name, LIMIT)
        with suppress(coding.CodingError):
            assert sum(len(decoder.decode(part)) for part in parts) <= LIMIT

    return check


def _client_hello():
    context, outgoing = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.set_alpn_protocols(["h2", "http/1.1"])
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="api.test").do_handshake()
    return outgoing.read()


_CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n2;a\r\nhi\r\n0\r\nT: 1\r\n\r\n"
_SIZED = b"Content-Length: 2\r\n\r\nhi"
_POST, _OK = b"POST /v1 HTTP/1.1\r\nHost: a\r\n", b"HTTP/1.1 200 OK\r\n"
_UPGRADE = b"cGET http://api.test/ HTTP/1.1\r\nUpgrade: w\r\n\r\n|d|uHTTP/1.1 101\r\n\r\nx|cy|C"
TARGETS = [
    (http, [_POST + _CHUNKED, _POST + _SIZED]),
    (responses, [_OK + _CHUNKED, _OK + _SIZED]),
    (relay, [b"c%b|d|u%b|c%b|C|U" % (_POST + _SIZED, _OK + _CHUNKED, _POST + _CHUNKED), _UPGRADE]),
    (opening, [_client_hello(), _POST]),
    (events, [b"event: a\r\ndata: 1\r\n\r\n: c\n\ndata: 2\r\r"]),
    (
        same_however_split(lambda: eventstream.FrameReader().receive_data, eventstream.FrameError),
        [eventstream.encode({":event-type": "chunk"}, b"{}") * 2],
    ),
    (
        same_however_split(
            lambda: websocket.MessageReader(True, LIMIT).receive_data, websocket.WebSocketError
        ),
        [b"\x01\x01a\x89\0\x80\x81\1\2\3\4b", b"\xc1\x07\xf2\x48\xcd\xc9\xc9\x07\0\x88\0"],
    ),
    (decoding("gzip"), [gzip.compress(b"abc" * 99)]),
    (decoding("deflate"), [zlib.compress(b"abc" * 99)]),
    (decoding("zstd"), [b"(\xb5/\xfd \x02\x11\0\0hi"]),
    (decoding("br"), [b"\x8b\0\x80hi\x03"]),
]


def fuzz(data):
    """The first byte picks the target, and the next three say where the input is split."""
    if len(data) > 4:
        TARGETS[data[0] % len(TARGETS)][0](data[4:], split(data[4:], data[1:4]))


if __name__ == "__main__":
    corpus = Path(tempfile.mkdtemp(prefix="tapd-fuzz-"))
    for index, (_, seeds) in enumerate(TARGETS):
        for number, seed in enumerate(seeds):
            (corpus / f"{index}-{number}").write_bytes(bytes([index, 3, 20, 50]) + seed)
    atheris.Setup([*sys.argv, f"-artifact_prefix={corpus}/", "-max_len=1024", str(corpus)], fuzz)
    atheris.Fuzz()
