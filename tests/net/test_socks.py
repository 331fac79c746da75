import asyncio

import pytest

from tests.support.net import OK, post, read_message, trusting

LOGIN = b"\x01\x02me\x04p@ss"
CONNECTED = b"\x05\x00\x00\x03\x04host\x00\x50"


async def socks_proxy(net, url, *answers, tls=False):
    """Gives `answers` in turn, a byte at a time, and then joins the client to an upstream."""

    async def pipe(reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)

    async def script(reader, writer):
        for answer in answers:
            heard.append(await reader.read(2**10))
            for byte in answer:
                writer.write(bytes([byte]))
                await asyncio.sleep(0.001)
        if answers[-1] == CONNECTED:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", upstream)
            net.callback(far_writer.close)
            await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    heard, upstream = [], await net.upstream(tls=tls)
    net.environ["ALL_PROXY"] = f"{url}localhost:{await net.upstream(script)}"
    return heard


@pytest.mark.parametrize("intercept", [["api.test"], []])
async def test_calls_and_tunnels_go_through_a_socks_proxy_with_a_password(net, intercept):
    answers = b"\x05\x02", b"\x01\x00", CONNECTED
    heard = await socks_proxy(net, "socks5h://me:p%40ss@", *answers, tls=True)
    await net.proxy(intercept=intercept)
    context = trusting(net.ours if intercept else net.theirs)
    reader, writer = await net.tunnel("api.test:443", context, "api.test")
    writer.write(post())
    assert await read_message(reader) == OK
    assert heard == [b"\x05\x02\x00\x02", LOGIN, b"\x05\x01\x00\x03\x08api.test\x01\xbb"]


async def test_a_plain_request_to_an_address_goes_through_an_open_socks_proxy(net):
    heard = await socks_proxy(net, "socks5://", b"\x05\x00", CONNECTED)
    await net.proxy("http://192.0.2.7")
    reader, writer = await net.connect()
    writer.write(post())
    assert await read_message(reader) == OK
    assert heard == [b"\x05\x01\x00", b"\x05\x01\x00\x01\xc0\x00\x02\x07\x00\x50"]


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ([b"\x05\xff"], b"wants credentials"),
        ([b"\x05\x02", b"\x01\x01"], b"refused the credentials"),
        ([b"\x05\x00", b"\x05\x05\x00\x01"], b"the host refused the connection"),
        ([b"HT"], b"does not speak SOCKS5"),
    ],
)
async def test_a_socks_proxys_refusal_is_named(net, answers, cause):
    await socks_proxy(net, "socks5://me:p%40ss@", *answers)
    await net.proxy("http://api.test")
    reader, writer = await net.connect()
    writer.write(post())
    reply = await reader.read()
    assert reply.startswith(b"HTTP/1.1 502 ") and cause in reply
