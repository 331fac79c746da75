import asyncio
import socket
from base64 import b64encode

import pytest

from tapd.net import dial, tcp
from tapd.net.client import Client
from tapd.net.dial import Dialer, DialError
from tapd.net.listener import listen
from tapd.wire.origin import Origin
from tapd.wire.tee import Kind
from tests.support.net import OK, post, read_message, trusting

CREDENTIALS = b"Proxy-Authorization: Basic %b\r\n" % b64encode(b"me:p@ss")


async def corporate_proxy(
    net, *, tls=False, answer=b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"
):
    """Sets the variables for a proxy whose tunnels all lead to one TLS upstream."""

    async def pipe(reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)

    async def script(reader, writer):
        heads.append(await read_message(reader))
        writer.write(answer)
        if heads[-1].startswith(b"CONNECT") and b" 200 " in answer:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", upstream)
            net.callback(far_writer.close)
            await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    heads, upstream = [], await net.upstream(tls=True)
    port = await net.upstream(script, tls=tls)
    url = f"{'https' if tls else 'http'}://me:p%40ss@localhost:{port}"
    net.environ |= {"HTTPS_PROXY": url, "HTTP_PROXY": url}
    return heads


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("intercept", [["api.test"], []])
async def test_calls_and_tunnels_go_through_the_corporate_proxy(net, tls, intercept):
    heads = await corporate_proxy(net, tls=tls)
    await net.proxy(intercept=intercept)
    context = trusting(net.ours if intercept else net.theirs)
    reader, writer = await net.tunnel("api.test:443", context, "api.test")
    writer.write(post(bytes(2_000_000)))
    assert await read_message(reader) == OK
    assert heads == [b"CONNECT api.test:443 HTTP/1.1\r\nHost: api.test:443\r\n%b\r\n" % CREDENTIALS]


async def test_a_hang_up_passes_through_an_https_proxy(net):
    async def script(reader, writer):
        await read_message(reader)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        passed.set_result(await reader.read())

    passed = asyncio.get_running_loop().create_future()
    net.environ["HTTPS_PROXY"] = f"https://localhost:{await net.upstream(script, tls=True)}"
    await net.proxy()
    _, writer = await net.tunnel("api.test:22")
    writer.write(b"bye")
    writer.close()
    assert await passed == b"bye"


async def test_a_plain_request_goes_to_the_corporate_proxy_in_absolute_form(net):
    heads = await corporate_proxy(net, answer=OK)
    await net.proxy("http://api.test")
    reader, writer = await net.connect()
    writer.write(post())
    assert await read_message(reader) == OK
    assert heads[0].startswith(b"POST http://api.test/v1/messages ")
    assert CREDENTIALS in heads[0]
    assert b"Proxy" not in net.tee.calls[0][Kind.REQUEST]


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_407_is_reported_as_the_corporate_proxys_refusal(net, scheme):
    await corporate_proxy(net, answer=b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
    await net.proxy(f"{scheme}://api.test")
    reader, writer = await net.connect()
    writer.write(post())
    reply = await reader.read()
    assert reply.startswith(b"HTTP/1.1 502 ")
    assert b"the proxy refused the credentials (407)" in reply
    assert b"p%40ss" not in reply


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE"])
async def test_a_private_ca_is_trusted_from_any_agents_variable(net, variable):
    url = f"https://localhost:{await net.upstream(tls=True)}"
    client = Client(Dialer.from_environment({variable: str(net.theirs.certificate_path)}))
    net.callback(client.close)
    assert (await client.request("GET", url)).status == 200


async def test_a_ca_file_that_is_missing_is_named_and_verification_stays_on(net, tmp_path):
    origin = Origin("https", "localhost", await net.upstream(tls=True))
    with pytest.raises(DialError, match="no certificate could be read from SSL_CERT_FILE"):
        await Dialer.from_environment({"SSL_CERT_FILE": str(tmp_path / "gone")}).open(origin)


@pytest.mark.parametrize(
    "alias", ["127.0.0.1", "localhost", "0.0.0.0", "[::ffff:127.0.0.1]", "127.1"]
)
async def test_tapds_own_ports_are_refused_under_any_name(net, alias):
    viewer = await net.upstream()
    await net.proxy(dialer=Dialer.from_environment({}, lambda: [viewer]), intercept=[])
    for port in (viewer, net.port):
        for line in (f"CONNECT {alias}:{port}", f"GET http://{alias}:{port}/"):
            reader, writer = await net.connect()
            writer.write(f"{line} HTTP/1.1\r\n\r\n".encode())
            assert b"one of tapd's own ports" in await reader.read()
    assert net.accepted == 0


def resolve_to(monkeypatch, ports):
    real = tcp._resolve

    async def resolve(host, port):
        if host != "api.test":
            return await real(host, port)
        return [(socket.AF_INET, ("127.0.0.1", each)) for each in ports]

    monkeypatch.setattr(tcp, "_resolve", resolve)


async def test_a_proxy_variable_that_names_tapd_itself_is_ignored(net, monkeypatch):
    resolve_to(monkeypatch, [await net.upstream()])
    own = net.closed_port()
    client = Client(Dialer.from_environment({"HTTP_PROXY": f"127.0.0.1:{own}"}, lambda: [own]))
    net.callback(client.close)
    assert (await client.request("GET", "http://api.test/")).status == 200


async def test_an_address_that_refuses_or_hangs_does_not_keep_the_next_waiting(net, monkeypatch):
    full = net.enter_context(listen("127.0.0.1", 0))
    full.listen(0)
    net.enter_context(socket.create_connection(full.getsockname()))
    resolve_to(monkeypatch, [net.closed_port(), full.getsockname()[1], await net.upstream()])
    monkeypatch.setattr(tcp, "NEXT_ATTEMPT_DELAY", 0.02)
    link = await Dialer({}).open(Origin("http", "api.test", 80))
    net.callback(link.abort)
    link.write([post()])
    assert await link.read() == OK


async def test_a_handshake_that_never_ends_is_given_up(net, monkeypatch):
    monkeypatch.setattr(dial, "DIAL_TIMEOUT", 0.1)
    port = await net.upstream(lambda reader, _: reader.read())
    with pytest.raises(DialError, match=r"no connection within 0\.1 s"):
        await Dialer(net.environ).open(Origin("https", "127.0.0.1", port))
