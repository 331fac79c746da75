import asyncio
import gzip

import orjson
import uvloop
from websockets.asyncio.client import connect

from tapd.net.client import Client
from tapd.net.dial import Dialer
from tapd.net.listener import listen
from tapd.net.server import Server
from tapd.playback.capture import Capture
from tests.support.recording import asking


def served(talk):
    async def run():
        server, listener = Server(Capture().handle), listen("127.0.0.1", 0)
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        await server.start(listener)
        try:
            return await asyncio.wait_for(talk(address), 20)
        finally:
            await server.close()

    return uvloop.run(run())


def test_each_call_on_a_socket_is_answered_in_its_own_lane():
    async def talk(address):
        ends = {}
        async with connect(f"ws://{address}/v1/responses", proxy=None) as socket:
            for lane, more in (("a", {"generate": False}), ("b", {})):
                call = {"type": "response.create", "model": "m", "input": "hi", "stream_id": lane}
                await socket.send(orjson.dumps(call | more).decode())
            while len(ends) < 2:
                if (event := orjson.loads(await socket.recv()))["type"] == "response.completed":
                    ends[event["stream_id"]] = event["response"]["output"]
        return ends

    ends = served(talk)
    assert ends["a"] == []
    assert ends["b"][0]["content"][0]["text"] == "captured"


def test_a_compressed_request_is_read_and_a_broken_one_refused():
    async def talk(address):
        client, statuses = Client(Dialer.from_environment({})), []
        url, headers = f"http://{address}/v1/messages", {"content-encoding": "gzip"}
        for body in (gzip.compress(orjson.dumps(asking("hi"))), b"not gzip", gzip.compress(b"[")):
            with await client.request("POST", url, headers, body) as reply:
                statuses.append(reply.status)
        client.close()
        return statuses

    assert served(talk) == [200, 400, 400]
