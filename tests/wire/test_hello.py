import ssl
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.wire.hello import MAX_OPENING, ClientHello, Speaks, sniff
from tests.support.wire import split


def hello(name, protocols=()):
    context, outgoing = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    if protocols:
        context.set_alpn_protocols(protocols)
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    return outgoing.read()


HELLO = hello("API.test", ["h2", "http/1.1"])
READ = ClientHello("api.test", (b"h2", b"http/1.1"))


def test_a_hello_is_undecided_until_its_last_byte():
    assert {sniff(HELLO[:size]) for size in range(len(HELLO))} == {Speaks.UNDECIDED}
    assert sniff(HELLO) == sniff(HELLO + b"early data") == READ


@pytest.mark.parametrize(
    ("cuts", "verdict"), [([1, 3], READ), (range(0, 500, 100), READ), (range(99), Speaks.OTHER)]
)
def test_a_hello_may_be_spread_over_a_few_records(cuts, verdict):
    records = (HELLO[:3] + len(part).to_bytes(2) + part for part in split(HELLO[5:], cuts))
    assert sniff(b"".join(records)) == verdict


def test_a_hello_to_an_address_has_no_name():
    assert sniff(hello("127.0.0.1")) == ClientHello(None, ())


@pytest.mark.parametrize(("offer", "allowed"), [([], True), (["h2"], False), (["http/1.1"], True)])
def test_only_a_client_that_rules_http1_out_cannot_be_read(offer, allowed):
    assert sniff(hello("a", offer)).allows_http1 is allowed


def test_a_server_name_that_is_no_host_name_is_not_trusted():
    assert sniff(HELLO.replace(b"API.test", b"../../.x")) is Speaks.OTHER


def test_plain_http_is_known_by_its_request_line():
    line = b"POST /v1/messages HTTP/1.1\r\n"
    assert {sniff(line[:size]) for size in range(len(line))} == {Speaks.UNDECIDED}
    assert sniff(line) is Speaks.HTTP


@pytest.mark.parametrize(
    "opening",
    [b"SSH-2.0-x\r\n", b"PRI * HTTP/2.0\r\n", b"\0", b"\x16\x03\x01\0\0", b"A" * (MAX_OPENING + 1)],
    ids=["ssh", "h2c", "binary", "empty record", "endless"],
)
def test_anything_else_is_other(opening):
    assert sniff(opening) is Speaks.OTHER


@given(st.integers(0, len(HELLO) - 1), st.integers(0, 255))
def test_a_damaged_hello_gets_a_verdict(place, byte):
    assert isinstance(
        sniff(HELLO[:place] + bytes([byte]) + HELLO[place + 1 :]), ClientHello | Speaks
    )
