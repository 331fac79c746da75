import asyncio

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosedError

from tapd.net import server
from tests.support.net import OK, STREAM, flood, post, read_message, reset, trusting
from tests.support.waiting import until


async def say_ok(request, response):
    response.send(200, body=b"ok")


async def stream_ok(request, response):
    response.start(200)
    await response.write(b"ok")


async def exchange(net, request):
    """All that the server sends before it closes."""
    reader, writer = await net.connect()
    writer.write(request)
    return await reader.read()


@pytest.mark.parametrize("tls", [False, True])
async def test_pipelined_requests_are_answered_in_order(net, tls):
    async def handler(request, response):
        await asyncio.sleep(float(request.query["wait"]))
        response.send(200, {"Path": request.path, "Peer": request.peer}, request.body)

    await net.server(handler, tls=net.ours.server_context("127.0.0.1") if tls else None)
    reader, writer = await net.connect(ssl=trusting(net.ours) if tls else None)
    chunked = b"PUT /b?wait=0 HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"
    writer.write(post(b"y", "/a?wait=0%2E01") + chunked)
    for path, body in [(b"/a", b"y"), (b"/b", b"x")]:
        head = b"HTTP/1.1 200 OK\r\nPath: %b\r\nPeer: 127.0.0.1\r\nContent-Length: 1\r\n\r\n" % path
        assert await read_message(reader) == head + body


async def test_a_write_goes_out_while_the_handler_waits(net):
    async def handler(request, response):
        await stream_ok(request, response)
        await seen.wait()

    seen = asyncio.Event()
    await net.server(handler)
    reader, writer = await net.connect()
    writer.write(post())
    assert await reader.readuntil(b"ok\r\n") == STREAM + b"2\r\nok\r\n"
    seen.set()
    assert await reader.readexactly(5) == b"0\r\n\r\n"


@pytest.mark.parametrize("handler", [say_ok, stream_ok])
@pytest.mark.parametrize(("method", "body"), [(b"HEAD", b""), (b"GET", b"ok")])
async def test_head_gets_no_body_and_http_1_0_no_chunks(net, handler, method, body):
    await net.server(handler)
    assert (await exchange(net, method + b" / HTTP/1.0\r\n\r\n")).endswith(b"close\r\n\r\n" + body)


async def test_a_caller_that_expects_100_gets_it(net):
    await net.server(say_ok)
    reader, writer = await net.connect()
    writer.write(b"POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n")
    assert await read_message(reader) == b"HTTP/1.1 100 Continue\r\n\r\n"
    writer.write(b"x")
    writer.write_eof()
    assert await reader.read() == OK


@pytest.mark.parametrize("hang_up", [reset, lambda writer: writer.close()])
@pytest.mark.parametrize("writes", [False, True])
async def test_a_hang_up_cancels_the_handler(net, hang_up, writes):
    async def handler(request, response):
        response.start(200)
        try:
            while True:
                await (response.write(b"x" * 100) if writes else asyncio.Event().wait())
        finally:
            cancelled.set()

    cancelled = asyncio.Event()
    await net.server(handler)
    reader, writer = await net.connect()
    writer.write(post())
    await read_message(reader)
    hang_up(writer)
    await cancelled.wait()


async def test_a_slow_caller_makes_the_handler_wait(net):
    async def handler(request, response):
        response.start(200)
        for _ in range(400):
            await response.write(bytes(2**17))
            written.append(None)

    written = []
    await net.server(handler)
    reader, writer = await net.connect()
    writer.write(b"GET / HTTP/1.0\r\n\r\n")
    await read_message(reader)
    await asyncio.sleep(0.1)
    assert len(written) < 300
    assert len(await reader.read()) == 400 * 2**17


async def test_a_caller_that_sends_on_while_it_waits_is_held_back(net):
    await net.server(lambda *_: asyncio.Event().wait())
    _, writer = await net.connect()
    writer.write(post())
    assert await flood(writer) < 64 * 2**20


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (post(bytes(11))[:-11], b"413"),
        (b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nff\r\n" + bytes(11), b"413"),
        (b"GET / HTTP/1.1\r\nA: " + b"a" * 200_000, b"431"),
        (b"GET / HTTP/1.1\r\nA : b\r\n\r\n", b"400"),
        (b"CONNECT a:1 HTTP/1.1\r\n\r\n", b"400"),
    ],
    ids=["length", "chunks", "head", "field", "connect"],
)
async def test_a_bad_or_oversized_request_is_refused(net, request_bytes, status):
    await net.server(say_ok, max_body=10)
    assert (await exchange(net, request_bytes)).split()[1] == status


async def test_the_screen_refuses_before_the_body_is_read(net):
    await net.server(say_ok, screen=lambda request, response: response.send(401))
    assert (await exchange(net, post()[:-2])).startswith(b"HTTP/1.1 401 ")


async def test_only_a_connection_that_never_asks_is_closed(net, monkeypatch):
    monkeypatch.setattr(server, "OPENING_TIMEOUT", 0.2)
    await net.server(say_ok)
    reader, writer = await net.connect()
    writer.write(post())
    assert await exchange(net, b"GET") == b""
    writer.write(post())
    assert await reader.readexactly(2 * len(OK)) == OK * 2


@pytest.mark.parametrize("started", [False, True])
async def test_a_handler_that_fails_gives_a_500_or_a_cut_stream(net, started):
    async def handler(request, response):
        if started:
            await stream_ok(request, response)
        raise KeyError("private")

    await net.server(handler)
    reply = await exchange(net, post())
    assert reply == STREAM + b"2\r\nok\r\n" if started else reply.startswith(b"HTTP/1.1 500 ")
    assert b"private" not in reply
    assert isinstance(net.loop_errors.pop()["exception"], KeyError)


async def echo(request, response):
    socket = response.websocket()
    while (message := await socket.receive()) not in (None, "bye"):
        await socket.send(message)


@pytest.mark.parametrize("compression", [None, "deflate"])
async def test_a_websocket_carries_text_binary_fragments_and_pings(net, compression):
    await net.server(echo)
    async with connect(f"ws://127.0.0.1:{net.port}", compression=compression, max_size=None) as ws:
        assert bool(ws.protocol.extensions) is bool(compression)
        for sent, echoed in [("é", "é"), (bytes(3_000_000),) * 2, (["a", "b"], "ab"), ("", "")]:
            await ws.send(sent)
            assert await ws.recv() == echoed
        await (await ws.ping())
        await ws.send("bye")
        await ws.wait_closed()
    assert ws.close_code == 1000


async def test_a_websocket_handler_ends_when_the_caller_closes(net):
    async def handler(request, response):
        socket = response.websocket()
        received.extend([await socket.receive(), await socket.receive()])

    received = []
    await net.server(handler)
    async with connect(f"ws://127.0.0.1:{net.port}") as ws:
        await ws.send("last")
    await until(lambda: received == ["last", None])


async def test_text_that_is_not_utf8_closes_the_websocket(net):
    await net.server(echo)
    async with connect(f"ws://127.0.0.1:{net.port}") as ws:
        await ws.send(b"\xff", text=True)
        with pytest.raises(ConnectionClosedError, match="1007"):
            await ws.recv()


async def test_a_bad_websocket_handshake_gets_a_400(net):
    await net.server(echo)
    reply = await exchange(net, b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n")
    assert reply.startswith(b"HTTP/1.1 400 ")
