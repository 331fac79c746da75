"""Playbooks: `>>` tells the relay a fact, and `<<` lists the commands that must follow."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapd.wire.http import write_refusal
from tapd.wire.origin import NextProxy, Origin
from tapd.wire.relay import MAX_HELD, STOPPED, Ending
from tapd.wire.tee import Kind
from tests.support.wire import Playbook, split

POST = b"POST /v1 HTTP/1.1\r\nHost: api.test\r\nContent-Length: 2\r\n\r\n"
GET = b"GET / HTTP/1.1\r\nHost: api.test\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n"
STREAM = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
DIAL, CLOSE, END = ("dial", "http://api.test"), ("close", Ending.CLOSED), (Kind.END, b"")
SENT = (Kind.REQUEST_END, b"")
ANSWERED = [("client", OK + b"ok"), (Kind.RESPONSE, OK), (Kind.RESPONSE_DATA, b"ok")]
HUNG_UP = (Kind.END, b"the client hung up")


def begun(head):
    return Kind.REQUEST, b"http://api.test " + head


def after(*facts, request=POST + b"hi"):
    """A playbook in which `request` has gone upstream, and then `facts` happened."""
    book = Playbook()
    for fact in [("client_data", request), "upstream_connected", *facts]:
        (book >> fact).commands.clear()
    return book


def test_calls_share_one_upstream_and_are_forwarded_before_they_are_teed():
    book = Playbook()
    book >> ("client_data", POST + b"h") << [DIAL, begun(POST), (Kind.REQUEST_DATA, b"h")]
    book >> "upstream_connected" << [("upstream", POST + b"h")]
    book >> ("client_data", b"i") << [("upstream", b"i"), (Kind.REQUEST_DATA, b"i"), SENT]
    book >> ("upstream_data", OK + b"ok") << [*ANSWERED, END]
    book >> ("client_data", GET) << [("upstream", GET), begun(GET), SENT]


def test_a_host_that_is_not_intercepted_is_relayed_and_not_teed():
    book = after(("upstream_data", OK + b"ok"))
    request = b"GET http://other/ HTTP/1.1\r\nProxy-Connection: x\r\n\r\n"
    book >> ("client_data", request) << [("dial", "http://other")]
    book >> "upstream_connected" << [("upstream", b"GET / HTTP/1.1\r\nHost: other\r\n\r\n")]
    book >> ("upstream_data", OK + b"ok") << [("client", OK + b"ok")]


def test_connect_hands_over_the_bytes_that_came_with_it():
    request = b"CONNECT [::1]:443 HTTP/1.1\r\n\r\n\x16\x03"
    Playbook() >> ("client_data", request) << [("tunnel", "[::1]:443", b"\x16\x03")]


def test_connect_needs_a_port():
    refusal = write_refusal(400, "the port is missing or out of range")
    Playbook() >> ("client_data", b"CONNECT a HTTP/1.1\r\n\r\n") << [("client", refusal), CLOSE]


def test_a_pipelined_request_waits_for_the_response_before_it():
    book = after(request=POST + b"hi" + GET)
    book >> ("upstream_data", OK + b"ok") << [*ANSWERED, END, ("upstream", GET), begun(GET), SENT]


def test_interim_responses_are_forwarded_and_not_teed():
    interim = b"HTTP/1.1 100 Continue\r\n\r\n"
    after(request=POST) >> ("upstream_data", interim * 2) << [("client", interim)] * 2


def test_a_response_that_comes_mid_upload_is_forwarded_at_once():
    book = after(request=POST)
    book >> ("upstream_data", OK + b"ok") << ANSWERED
    book >> ("client_data", b"hi") << [("upstream", b"hi"), (Kind.REQUEST_DATA, b"hi"), SENT, END]


def test_an_unreachable_upstream_is_a_502_once_the_whole_request_is_teed():
    book = Playbook()
    book >> ("client_data", POST) << [DIAL, begun(POST)]
    book >> ("upstream_unreachable", "why") << []
    failure = [("client", write_refusal(502, "why")), CLOSE, (Kind.END, b"why")]
    book >> ("client_data", b"hi") << [(Kind.REQUEST_DATA, b"hi"), SENT, *failure]


def test_a_client_that_expects_100_is_not_left_waiting_for_its_502():
    head = POST[:-2] + b"Expect: 100-Continue\r\n\r\n"
    book = Playbook() >> ("client_data", head) << [DIAL, begun(head)]
    failure = [("client", write_refusal(502, "why")), CLOSE, (Kind.END, b"why")]
    book >> ("upstream_unreachable", "why") << failure


def test_an_early_dial_that_failed_is_tried_again_for_the_request():
    book = Playbook() >> ("dial", Origin("http", "api.test", 80)) << [DIAL]
    book >> ("upstream_unreachable", "why") >> ("client_data", GET) << [DIAL, begun(GET), SENT]


def test_a_stale_connection_is_closed_and_the_post_is_not_sent_again():
    book = after(("upstream_data", OK + b"ok"), ("client_data", POST + b"hi"))
    cause = b"http://api.test reset the connection without a reply"
    book >> ("upstream_ended", Ending.RESET) << [CLOSE, (Kind.END, cause)]


@pytest.mark.parametrize("fact", [("upstream_ended", Ending.CLOSED), ("upstream_data", b"HTTP")])
def test_an_idle_upstream_that_closes_or_speaks_ends_the_client_too(fact):
    after(("upstream_data", OK + b"ok")) >> fact << [CLOSE]


def test_a_cut_stream_gets_no_ending():
    book = after(("upstream_data", STREAM + b"2\r\nok\r\n"))
    cause = b"http://api.test closed the connection before the end of its reply"
    book >> ("upstream_ended", Ending.CLOSED) << [CLOSE, (Kind.END, cause)]


def test_chunks_before_a_damaged_one_still_arrive():
    book = after(("upstream_data", STREAM))
    cause = b"http://api.test sent a reply that cannot be read: malformed chunk size"
    good = [("client", b"2\r\nok\r\n"), (Kind.RESPONSE_DATA, b"ok")]
    book >> ("upstream_data", b"2\r\nok\r\nzz\r\n") << [*good, CLOSE, (Kind.END, cause)]


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (Ending.CLOSED, b""),
        (Ending.TRUNCATED, b"http://api.test closed the connection"),
        (Ending.RESET, b"http://api.test reset the connection"),
    ],
)
def test_a_body_that_runs_to_the_close_is_whole_only_after_a_clean_one(ending, cause):
    book = after(("upstream_data", b"HTTP/1.1 200 OK\r\n\r\nok"))
    book >> ("upstream_ended", ending) << [("close", ending), (Kind.END, cause)]


def test_a_half_close_is_passed_on_and_the_response_still_arrives():
    book = after() >> ("client_ended", Ending.CLOSED) << [("half-close",)]
    book >> ("upstream_data", OK + b"ok") << [*ANSWERED, END, CLOSE]


def test_a_close_in_answer_to_the_clients_is_recorded_as_the_clients():
    after(("client_ended", Ending.CLOSED)) >> ("upstream_ended", Ending.CLOSED) << [CLOSE, HUNG_UP]


def test_a_hang_up_that_the_upstream_ignores_is_still_the_cause_when_tapd_stops():
    after(("client_ended", Ending.CLOSED)) >> ("close", STOPPED) << [CLOSE, HUNG_UP]


def test_a_reset_or_a_request_left_unfinished_hangs_up_at_once():
    after() >> ("client_ended", Ending.RESET) << [CLOSE, HUNG_UP]
    after(request=POST) >> ("client_ended", Ending.CLOSED) << [CLOSE, HUNG_UP]


def test_a_call_whose_client_left_during_the_dial_is_never_sent():
    book = Playbook() >> ("client_data", GET) << [DIAL, begun(GET), SENT]
    book >> ("client_ended", Ending.RESET) << [CLOSE, HUNG_UP]


def test_connection_close_is_honoured():
    (
        after(request=GET[:-2] + b"Connection: close\r\n\r\n")
        >> (
            "upstream_data",
            OK + b"ok",
        )
        << [*ANSWERED, CLOSE, END]
    )


def test_after_a_101_bytes_pass_raw_even_from_the_same_read():
    switch = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n"
    book = after(request=GET[:-2] + b"Upgrade: websocket\r\n\r\nearly")
    (
        book
        >> ("upstream_data", switch + b"\x81\0")
        << [
            *[("client", switch), (Kind.RESPONSE, switch)],
            *[("client", b"\x81\0"), (Kind.RESPONSE_DATA, b"\x81\0")],
            *[("upstream", b"early"), (Kind.REQUEST_DATA, b"early")],
        ]
    )
    book >> ("client_data", b"\n\n") << [("upstream", b"\n\n"), (Kind.REQUEST_DATA, b"\n\n")]
    book >> ("upstream_ended", Ending.CLOSED) << [CLOSE, END]


def test_a_client_is_not_read_while_too_much_waits_for_the_dial():
    book = Playbook()
    book.relay.client_data(b"POST http://b/ HTTP/1.1\r\nContent-Length: 9999999\r\n\r\n")
    book << [("dial", "http://b")] >> ("client_data", bytes(MAX_HELD)) << [("hold", True)]
    assert (book >> "upstream_connected").commands[-1] == ("hold", False)


def test_a_next_proxy_gets_the_absolute_form_and_its_password_is_not_teed():
    book = Playbook() >> ("client_data", GET) << [DIAL, begun(GET), SENT]
    proxy = NextProxy(Origin("http", "api.test", 80), "Proxy-Authorization: x\r\n")
    sent = b"GET http://api.test/ HTTP/1.1\r\nHost: api.test\r\nProxy-Authorization: x\r\n\r\n"
    book >> ("upstream_connected", proxy) << [("upstream", sent)]
    book >> ("upstream_data", OK[:-2] + b"Proxy-Connection: x\r\n\r\nok") << [*ANSWERED, END]
    book >> ("client_data", GET) << [("upstream", sent), begun(GET), SENT]


@given(st.lists(st.integers(0, 200)), st.lists(st.integers(0, 200)))
def test_bytes_pass_unchanged_and_the_tee_is_unchunked_however_they_are_split(ups, downs):
    body = b"2;x=y\r\nab\r\n01\r\nc\r\n0\r\nT: 1\r\n\r\n"
    request = b"POST / HTTP/1.1\r\nhost:api.test\r\nTransfer-Encoding: chunked\r\n\r\n" + body
    book = Playbook()
    for part in split(request, ups):
        book.relay.client_data(part)
    book.relay.upstream_connected()
    for part in split(STREAM + body, downs):
        book.relay.upstream_data(part)
    kinds = ["upstream", "client", Kind.REQUEST_DATA, Kind.RESPONSE_DATA]
    joined = [b"".join(data for name, data in book.commands if name == kind) for kind in kinds]
    assert joined == [request, STREAM + body, b"abc", b"abc"]
    assert book.commands[-1] == END
