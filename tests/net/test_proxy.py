import asyncio
import os
import shutil
import ssl
from contextlib import suppress

import pytest
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

from tapd.net import tunnel
from tapd.net.authority import Authority
from tapd.net.dial import LocalDialer
from tapd.net.proxy import Routes
from tapd.wire.tee import Kind
from tapd.wire.websocket import MessageReader
from tests.support.net import OK, STREAM, post, read_message, trusting
from tests.support.waiting import until


async def echo(reader, writer):
    while data := await reader.read(2**16):
        writer.write(data)
        await writer.drain()


@pytest.mark.parametrize("mode", ["plain", "tls"])
async def test_bodies_pass_byte_for_byte_on_one_kept_connection(net, mode):
    async def mirror(reader, writer):
        while request := await read_message(reader):
            writer.write(
                b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(request), request)
            )

    reader, writer = await net.relayed(mirror, mode)
    for index, body in enumerate([b"", os.urandom(5_000_000), b"x"]):
        writer.write(post(body))
        reply = await read_message(reader)
        assert reply.endswith(post(body) if mode == "tls" else b"\r\n\r\n" + body)
        call = await net.tee.ended(index)
        assert (call[Kind.REQUEST_DATA], call[Kind.END]) == (body, b"")
        assert call[Kind.RESPONSE] + call[Kind.RESPONSE_DATA] == reply
    assert net.accepted == 1


@pytest.mark.parametrize("mode", ["plain", "tls"])
async def test_each_event_is_passed_on_before_the_next_is_written(net, mode):
    received = asyncio.Queue()

    async def trickle(reader, writer):
        await read_message(reader)
        for piece in pieces:
            writer.write(piece)
            await received.get()

    pieces = [STREAM, b"1\r\na\r\n", b"2\r", b"\nb", b"c\r\n0\r\n\r\n"]
    reader, writer = await net.relayed(trickle, mode)
    writer.write(post())
    for piece in pieces:
        assert await reader.readexactly(len(piece)) == piece
        received.put_nowait(None)
    assert (await net.tee.ended())[Kind.RESPONSE_DATA] == b"abc"


async def test_other_hosts_keep_their_own_certificate_and_are_counted(net):
    port = await net.upstream(tls=True)
    proxy = await net.proxy(intercept=["api.test"])
    reader, writer = await net.tunnel(f"localhost:{port}", trusting(net.theirs))
    writer.write(post())
    assert await read_message(reader) == OK
    assert (net.tee.calls, proxy.unread_hosts) == ([], {f"localhost:{port}": 1})


async def test_a_hello_in_the_same_read_as_the_connect_is_answered(net):
    port = await net.upstream(tls=True)
    await net.proxy()
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = trusting(net.ours).wrap_bio(incoming, outgoing, server_hostname="localhost")
    with suppress(ssl.SSLWantReadError):
        tls.do_handshake()
    reader, writer = await net.connect()
    writer.write(b"CONNECT localhost:%d HTTP/1.1\r\n\r\n%b" % (port, outgoing.read()))
    await read_message(reader)
    while not tls.version():
        incoming.write(await reader.read(2**16))
        with suppress(ssl.SSLWantReadError):
            tls.do_handshake()
    tls.write(post())  # goes out with the handshake's last message
    writer.write(outgoing.read())
    assert (await net.tee.ended())[Kind.RESPONSE_DATA] == b"ok"


@pytest.mark.parametrize("name", ["127.0.0.1", "api.test"])
async def test_the_certificate_is_for_the_sni_or_else_the_connect_host(net, name):
    port = await net.upstream(tls=True)
    await net.proxy(intercept=["127.0.0.1"])
    reader, writer = await net.tunnel(f"127.0.0.1:{port}", trusting(net.ours), name)
    writer.write(post())
    assert await read_message(reader) == OK


async def test_the_upstream_must_hold_the_name_that_the_client_asked_for(net):
    port = await net.upstream(tls=True)
    await net.proxy()
    reader, writer = await net.tunnel(f"localhost:{port}", trusting(net.ours), "bank.test")
    writer.write(post())
    assert b"Hostname mismatch" in await read_message(reader)


async def test_plain_http_inside_connect_is_recorded(net):
    port = await net.upstream()
    await net.proxy()
    reader, writer = await net.tunnel(f"localhost:{port}")
    writer.write(post())
    assert await read_message(reader) == OK
    assert (await net.tee.ended())[Kind.REQUEST].startswith(b"http://localhost:%d POST" % port)


async def test_a_client_that_offers_only_h2_is_passed_through(net):
    port = await net.upstream(echo, tls=True)
    await net.proxy()
    context = trusting(net.theirs)
    context.set_alpn_protocols(["h2"])
    reader, writer = await net.tunnel(f"localhost:{port}", context)
    writer.write(b"PRI")
    assert await reader.readexactly(3) == b"PRI"


async def test_another_protocol_is_passed_through_with_its_half_close(net):
    port = await net.upstream(echo)
    await net.proxy()
    reader, writer = await net.tunnel(f"localhost:{port}")
    writer.write(b"SSH-2.0\r\n")
    writer.write_eof()
    assert await reader.read() == b"SSH-2.0\r\n"


async def test_a_server_may_speak_first(net, monkeypatch):
    async def greet(reader, writer):
        writer.write(b"220 ")
        await echo(reader, writer)

    monkeypatch.setattr(tunnel, "SILENCE", 0.01)
    port = await net.upstream(greet)
    await net.proxy()
    reader, writer = await net.tunnel(f"localhost:{port}")
    assert await reader.readexactly(4) == b"220 "
    writer.write(b"HELO")
    assert await reader.readexactly(4) == b"HELO"


async def test_a_client_that_is_slow_to_speak_is_still_recorded(net, monkeypatch):
    monkeypatch.setattr(tunnel, "SILENCE", 0.01)
    port = await net.upstream()
    await net.proxy()
    _, writer = await net.tunnel(f"localhost:{port}")
    await until(lambda: net.accepted)
    writer.write(post())
    assert (await net.tee.ended())[Kind.RESPONSE_DATA] == b"ok"


async def test_a_client_that_rejects_our_certificate_is_counted(net):
    proxy = await net.proxy()
    address = f"localhost:{await net.upstream(tls=True)}"
    with pytest.raises(ssl.SSLCertVerificationError):
        await net.tunnel(address, trusting(net.theirs))
    await until(lambda: proxy.rejected_certificates == {address: 1})


NODE_CLIENT = """
const [port, path] = process.argv.slice(1);
require("http").request({host: "127.0.0.1", port, path, method: "CONNECT"})
  .on("connect", (_, socket) => require("https")
    .get({host: "localhost", createConnection: () =>
      require("tls").connect({socket, servername: "localhost"})}, reply => {
        reply.on("data", data => { console.log(String(data)); process.exit() }) })
    .on("error", error => console.log(error.code)))
  .end();
"""


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize("trusts", [True, False])
async def test_node_accepts_the_certificate_or_is_counted(net, trusts):
    proxy = await net.proxy()
    address = f"localhost:{await net.upstream(tls=True)}"
    environ = {"NODE_EXTRA_CA_CERTS": str(net.ours.certificate_path)} if trusts else {}
    command = [shutil.which("node"), "-e", NODE_CLIENT, str(net.port), address]
    node = await asyncio.create_subprocess_exec(*command, env=environ, stdout=-1)
    output, _ = await node.communicate()
    assert output == (b"ok\n" if trusts else b"UNABLE_TO_VERIFY_LEAF_SIGNATURE\n")
    await until(lambda: proxy.rejected_certificates == ({} if trusts else {address: 1}))


async def test_a_ca_that_cannot_be_written_costs_the_record_and_not_the_call(net, tmp_path):
    (tmp_path / "file").touch()
    net.ours = Authority(tmp_path / "file" / "ca")
    port = await net.upstream(tls=True)
    proxy = await net.proxy()
    reader, writer = await net.tunnel(f"localhost:{port}", trusting(net.theirs))
    writer.write(post())
    assert (await read_message(reader), len(proxy.unread_hosts)) == (OK, 1)


async def test_with_no_ca_or_new_routes_tls_passes_unread(net):
    address = f"localhost:{await net.upstream(tls=True)}"
    rerouted = await net.proxy()
    rerouted.routes = Routes()
    await net.tunnel(address, trusting(net.theirs))
    net.ours = None
    without_ca = await net.proxy()
    await net.tunnel(address, trusting(net.theirs))
    assert (rerouted.open_connections, without_ca.open_connections) == (1, 1)


async def test_a_websocket_passes_raw_and_is_teed(net):
    async def shout(socket):
        async for message in socket:
            await socket.send(message.upper())

    async with serve(shout, "127.0.0.1", 0) as upstream:
        await net.proxy(f"http://127.0.0.1:{upstream.sockets[0].getsockname()[1]}")
        async with connect(f"ws://127.0.0.1:{net.port}/v1/responses") as socket:
            await socket.send("hello")
            assert await socket.recv() == "HELLO"
    call = await net.tee.ended()
    sides = [call[Kind.REQUEST_DATA], call[Kind.RESPONSE_DATA]]
    assert [MessageReader(True).receive_data(side) for side in sides] == [[b"hello"], [b"HELLO"]]
    assert call[Kind.END] == b""


async def test_with_a_local_dialer_nothing_reaches_an_upstream(net):
    async def handler(request, response):
        response.send(200, body=str(request.origin).encode())

    port = await net.upstream()
    await net.proxy(f"http://127.0.0.1:{port}", dialer=LocalDialer(handler))
    cases = [
        (await net.connect(), "/", "http://127.0.0.1"),
        (await net.connect(), f"http://127.0.0.1:{port}/", "http://127.0.0.1"),
        (await net.tunnel(f"localhost:{port}", trusting(net.ours)), "/", "https://localhost"),
    ]
    for (reader, writer), target, origin in cases:
        writer.write(post(target=target))
        assert (await read_message(reader)).endswith(f"{origin}:{port}".encode())
    reader, writer = await net.connect()
    writer.write(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % port)
    assert b"this run is offline" in await reader.read()
    reader, writer = await net.tunnel(f"localhost:{port}")
    writer.write(b"\0not HTTP")
    assert (await reader.read(), net.accepted) == (b"", 0)
