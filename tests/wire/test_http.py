import json

import pytest

from tapd.wire.http import (
    ProtocolError,
    parse_request_head,
    parse_response_head,
    write_refusal,
    write_request_head,
    write_response_head,
)


def test_fields_keep_their_case_and_repeats_are_joined():
    head = parse_request_head(b"GET / HTTP/1.1\r\nX-A: \xc9 \r\nB:\r\nx-a:\t2\r\nY: x-a: 3\r\n\r\n")
    assert head.headers == [("X-A", "\xc9"), ("B", ""), ("x-a", "2"), ("Y", "x-a: 3")]
    assert (head.get("x-A"), head.get("b"), head.get("a")) == ("\xc9, 2", "", None)


@pytest.mark.parametrize(
    "fields", [b"A : 1", b"A: 1\r\n b", b"A: 1\rB: 2", b"A: 1\nB: 2", b"A: \0", b": 1", b"A"]
)
def test_a_request_field_that_parsers_could_read_differently_is_refused(fields):
    with pytest.raises(ProtocolError):
        parse_request_head(b"GET / HTTP/1.1\r\n" + fields + b"\r\n\r\n")


def test_space_before_a_colon_is_taken_out_of_a_response():
    head = parse_response_head(b"HTTP/1.1 200\r\nA \t: b : c\r\n\r\n")
    assert (head.raw, head.reason) == (b"HTTP/1.1 200\r\nA: b : c\r\n\r\n", "")


@pytest.mark.parametrize(
    ("version", "field", "expected"),
    [
        ("1.1", "A: b", True),
        ("1.1", "Connection: te, Close", False),
        ("1.0", "A: b", False),
        ("1.0", "Connection: Keep-Alive", True),
    ],
)
def test_keep_alive_follows_the_version_and_the_connection_field(version, field, expected):
    head = parse_request_head(f"GET / HTTP/{version}\r\n{field}\r\n\r\n".encode())
    assert head.keeps_alive is expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"A:1\r\nhost:  h\r\n", b"A:1\r\nhost:  h\r\n"),
        (b"A:1\r\nhost: x\r\nB: 2\r\nHOST: y\r\n", b"A:1\r\nHost: h\r\nB: 2\r\n"),
        (b"Proxy-A: 1\r\nPROXY-B: 2\r\nX-Proxy-C: 3\r\n", b"Host: h\r\nX-Proxy-C: 3\r\n"),
        (b"", b"Host: h\r\n"),
    ],
)
def test_redirecting_changes_only_the_target_the_host_and_proxy_fields(before, after):
    head = parse_request_head(b"GET http://x/ HTTP/1.1\r\n" + before + b"\r\n")
    assert head.redirected("/", "h") == b"GET / HTTP/1.1\r\n" + after + b"\r\n"


@pytest.mark.parametrize("field", [("A", "1\r\nB: 2"), ("A\r\nB", "1"), ("A", "\0"), ("A", "汉")])
def test_a_written_field_cannot_smuggle_another(field):
    with pytest.raises(ValueError, match="does not allow"):
        write_response_head(200, [field])


@pytest.mark.parametrize("target", ["/ x", "/ HTTP/1.1\r\nA: b\r\nC: ", "/\n"])
def test_a_written_target_cannot_smuggle_a_field(target):
    with pytest.raises(ValueError, match="does not allow"):
        write_request_head("GET", target, (), "")


def test_framing_fields_of_the_caller_are_left_out():
    head = write_response_head(200, {"content-length": "9", "A": "b"}, "Content-Length: 1\r\n")
    assert head == b"HTTP/1.1 200 OK\r\nA: b\r\nContent-Length: 1\r\n\r\n"


def test_a_refusal_names_its_cause_in_json():
    head, body = write_refusal(502, 'no "way"').split(b"\r\n\r\n")
    assert b"Content-Length: %d\r\n" % len(body) in head
    assert json.loads(body)["error"]["message"] == 'tapd: no "way"'
