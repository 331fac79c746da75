import asyncio
import gc
import os
import socket
import threading

import pytest

from tapd.errors import TapdError
from tapd.net import acceptor
from tapd.net.listener import listen
from tapd.wire.tee import Kind
from tests.support.net import OK, STREAM, answer_ok, flood, post, read_message, reset
from tests.support.waiting import until

both_modes = pytest.mark.parametrize("mode", ["plain", "tls"])
KERNEL_AND_RELAY_BUFFERS = 64 * 2**20


def test_a_port_in_use_is_a_plain_error():
    with listen("127.0.0.1", 0) as first, pytest.raises(TapdError, match=r"port \d+ is in use"):
        listen("127.0.0.1", first.getsockname()[1])


def test_a_port_out_of_range_is_a_plain_error():
    with pytest.raises(TapdError, match="cannot listen"):
        listen("127.0.0.1", 70000)


async def test_an_unreachable_upstream_is_a_502_and_a_failed_call(net):
    port = net.closed_port()
    await net.proxy(f"http://127.0.0.1:{port}")
    reader, writer = await net.connect()
    writer.write(post(bytes(3_000_000)))
    reply, call = await reader.read(), await net.tee.ended()
    assert call[Kind.END] == b"cannot reach 127.0.0.1:%d: connection refused" % port
    assert reply.startswith(b"HTTP/1.1 502 ")
    assert call[Kind.END] in reply
    assert len(call[Kind.REQUEST_DATA]) == 3_000_000


async def test_a_bad_upstream_certificate_gets_no_request(net):
    port = await net.upstream(tls=net.ours.server_context("localhost"))
    await net.proxy(f"https://localhost:{port}")
    reader, writer = await net.connect()
    writer.write(post())
    assert b"its certificate is not trusted" in await reader.read()
    assert net.accepted == 0


@pytest.mark.parametrize(
    "answer", [b"", b"SSH-2.0\0", b"HTTP/1.1 200 OK\r\nContent-Length: x\r\n\r\n"]
)
async def test_an_upstream_that_gives_no_http_reply_is_a_502(net, answer):
    async def script(reader, writer):
        await read_message(reader)
        writer.write(answer)

    reader, writer = await net.relayed(script, "plain")
    writer.write(post())
    assert (await reader.read()).startswith(b"HTTP/1.1 502 ")


async def test_an_unframeable_request_gets_a_400_and_goes_nowhere(net):
    reader, writer = await net.relayed(answer_ok, "plain")
    writer.write(b"POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n")
    writer.write(bytes(3_000_000))
    assert (await reader.read()).startswith(b"HTTP/1.1 400 ")
    assert net.accepted == 0


@both_modes
async def test_an_upstream_reset_cuts_the_stream_after_what_was_sent(net, mode):
    async def script(reader, writer):
        await read_message(reader)
        writer.write(STREAM + b"1\r\na\r\n")
        await until(lambda: Kind.RESPONSE in net.tee.calls[0])
        reset(writer)

    reader, writer = await net.relayed(script, mode)
    writer.write(post())
    assert await reader.read() == STREAM + b"1\r\na\r\n"
    assert b"before the end of its reply" in (await net.tee.ended())[Kind.END]


@pytest.mark.parametrize("clean", [True, False])
async def test_an_unframed_body_over_tls_is_whole_only_after_close_notify(net, clean):
    async def script(reader, writer):
        await read_message(reader)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\nok")
        await until(lambda: Kind.RESPONSE in net.tee.calls[0])
        if not clean:
            writer.transport.abort()

    await net.proxy(f"https://localhost:{await net.upstream(script, tls=True)}")
    reader, writer = await net.connect()
    writer.write(post())
    [outcome] = await asyncio.gather(reader.read(), return_exceptions=True)
    assert isinstance(outcome, bytes if clean else ConnectionResetError)
    assert bool((await net.tee.ended())[Kind.END]) is not clean


@both_modes
@pytest.mark.parametrize("hang_up", [reset, lambda w: w.transport.abort(), lambda w: w.close()])
async def test_a_clients_hang_up_reaches_a_silent_upstream(net, mode, hang_up):
    asked, noticed = asyncio.Event(), asyncio.Event()

    async def script(reader, writer):
        await read_message(reader)
        asked.set()
        await asyncio.gather(reader.read(), return_exceptions=True)
        noticed.set()

    _, writer = await net.relayed(script, mode)
    writer.write(post())
    await asked.wait()
    hang_up(writer)
    await noticed.wait()
    assert (await net.tee.ended())[Kind.END] == b"the client hung up"


async def test_a_half_closed_client_still_gets_its_response(net):
    async def script(reader, writer):
        assert (await reader.read()).endswith(b"hi")
        writer.write(OK)

    reader, writer = await net.relayed(script, "plain")
    writer.write(post())
    writer.write_eof()
    assert (await reader.read(), (await net.tee.ended())[Kind.END]) == (OK, b"")


async def test_a_half_closed_client_gets_its_response_from_a_tls_upstream_that_answers(net):
    def serve():
        context = net.theirs.server_context("localhost")
        with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
            while connection.recv(2**16):
                pass
            connection.sendall(OK)

    listener = net.enter_context(listen("127.0.0.1", 0))
    threading.Thread(target=serve, daemon=True).start()
    await net.proxy(f"https://localhost:{listener.getsockname()[1]}")
    reader, writer = await net.connect()
    writer.write(post())
    writer.write_eof()
    assert await reader.read() == OK


@both_modes
async def test_a_post_on_a_stale_connection_is_not_sent_again(net, mode):
    async def script(reader, writer):
        await read_message(reader)
        writer.write(OK)
        await read_message(reader)

    reader, writer = await net.relayed(script, mode)
    writer.write(post() * 2)
    assert await reader.read() == OK
    assert b"without a reply" in (await net.tee.ended(1))[Kind.END]
    assert net.accepted == 1


async def test_a_refusal_mid_upload_arrives_although_the_upstream_then_resets(net):
    async def script(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(refusal)
        await asyncio.sleep(0)
        reset(writer)

    refusal = b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n"
    reader, writer = await net.relayed(script, "plain")
    writer.write(post(bytes(20_000_000)))
    assert await read_message(reader) == refusal


@both_modes
async def test_a_stalled_reader_stalls_the_upstream_and_loses_nothing(net, mode):
    stalled = asyncio.get_running_loop().create_future()

    async def script(reader, writer):
        await read_message(reader)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        stalled.set_result(await flood(writer))
        await writer.drain()

    reader, writer = await net.relayed(script, mode)
    writer.write(post())
    await read_message(reader)
    assert await stalled < KERNEL_AND_RELAY_BUFFERS
    assert len(await reader.read()) == await stalled


@pytest.mark.parametrize("mode", ["plain", "tls", "blind"])
async def test_a_stalled_upstream_stalls_the_upload(net, mode):
    async def stall(reader, writer):
        await asyncio.Event().wait()

    if mode == "blind":
        await net.proxy()
        _, writer = await net.tunnel(f"127.0.0.1:{await net.upstream(stall)}")
    else:
        _, writer = await net.relayed(stall, mode)
    writer.write(b"POST / HTTP/1.1\r\nContent-Length: 999999999999\r\n\r\n")
    assert await flood(writer) < KERNEL_AND_RELAY_BUFFERS


async def test_500_streams_at_once_are_all_answered_and_leave_no_descriptor(net):
    everyone = asyncio.Barrier(500)

    async def script(reader, writer):
        body = (await read_message(reader))[-3:]
        writer.write(STREAM)
        await everyone.wait()
        writer.write(b"3\r\n%b\r\n0\r\n\r\n" % body)

    async def call(body):
        reader, writer = await net.connect()
        writer.write(post(body))
        assert await reader.read() == STREAM + b"3\r\n%b\r\n0\r\n\r\n" % body
        writer.close()

    await net.proxy(f"http://127.0.0.1:{await net.upstream(script)}")
    gc.collect()
    before = len(os.listdir("/dev/fd"))
    await asyncio.gather(*(call(b"%03d" % number) for number in range(500)))
    assert sum(c[Kind.REQUEST_DATA] == c[Kind.RESPONSE_DATA] for c in net.tee.calls) == 500
    await until(lambda: len(os.listdir("/dev/fd")) <= before + 2)  # the loop keeps a spare


async def test_connections_past_the_limit_get_a_503_until_one_leaves(net, monkeypatch):
    monkeypatch.setattr(acceptor, "MAX_CONNECTIONS", 1)
    _, first = await net.relayed(answer_ok, "plain")
    reader, writer = await net.connect()
    assert (await reader.read()).startswith(b"HTTP/1.1 503 ")
    first.close()
    writer.close()
    await asyncio.sleep(0.05)
    reader, writer = await net.connect()
    writer.write(post())
    assert await read_message(reader) == OK


async def test_ipv6_works_on_both_sides(net):
    try:
        listen("::1", 0).close()
    except (TapdError, OSError):
        pytest.skip("this machine has no IPv6 loopback")
    port = await net.upstream(tls=True, host="::1")
    await net.proxy(f"https://[::1]:{port}", host="::1")
    reader, writer = await net.connect("::1", family=socket.AF_INET6)
    writer.write(post())
    assert await read_message(reader) == OK
    assert b"Host: [::1]:%d\r\n" % port in net.tee.calls[0][Kind.REQUEST]


async def test_closing_the_proxy_ends_the_calls_in_flight(net):
    proxy = await net.proxy(f"http://127.0.0.1:{await net.upstream()}")
    _, writer = await net.connect()
    writer.write(post()[:-1])
    await until(lambda: net.tee.calls)
    await proxy.close()
    assert net.tee.calls[0][Kind.END] == b"tapd stopped before the call ended"
