"""Real `tapd proxy` processes that are killed, stalled, crowded and kept busy."""

import asyncio
import base64
import os
import random
import signal
import subprocess
from contextlib import asynccontextmanager, closing, suppress
from functools import partial

import aiohttp
import orjson
import psutil
import pytest
import uvloop
from aiohttp import web

from tapd.bench.processes import free_port
from tapd.store import pruning
from tapd.store.checking import check
from tapd.store.history import Store
from tapd.store.search import search
from tests.support import waiting
from tests.support.launching import TAPD
from tests.support.recording import Planter, asking, saying, sse, streaming

EVENTS = streaming("Hello, ", "world ")
STREAM = sse(EVENTS)

until = partial(waiting.until, seconds=90, pause=0.05)  # each look opens the store


class Provider:
    """Streams one reply, and holds back its end from a request that says `hold`."""

    def __init__(self):
        self.held = 0
        self.release = asyncio.Event()

    async def answer(self, request):
        body = await request.read()
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(sse(EVENTS[:4]))
        if b'"hold"' in body[:200]:
            self.held += 1
            await self.release.wait()
        with suppress(ConnectionError):
            await response.write_eof(sse(EVENTS[4:]))
        return response


class Tap:
    def __init__(self, upstream, http):
        self.port = free_port()
        command = [*TAPD, "proxy", "--port", str(self.port), "--target", upstream]
        self.process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self._http = http

    async def ready(self):
        await asyncio.to_thread(self.process.stdout.readline)
        return self

    async def call(self, *messages):
        url = f"http://127.0.0.1:{self.port}/v1/messages"
        async with self._http.post(url, data=aiohttp.BytesPayload(_body(*messages))) as response:
            assert await response.read() == STREAM

    @property
    def recorder(self):
        return next(each for each in self.process.children() if "recorder" in str(each.cmdline()))

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            for each in [self.process, *self.process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        self.process.communicate()

    async def stop(self):
        self.process.terminate()
        _, said = await asyncio.to_thread(self.process.communicate)
        assert self.process.returncode == 0
        return said.decode()


def _body(*messages):
    return orjson.dumps(asking(*messages))


@asynccontextmanager
async def running(count=1):
    provider = Provider()
    application = web.Application(client_max_size=2**28)
    application.router.add_post("/v1/messages", provider.answer)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        taps = [Tap(f"http://127.0.0.1:{runner.addresses[0][1]}", http) for _ in range(count)]
        try:
            yield provider, *[await tap.ready() for tap in taps]
        finally:
            provider.release.set()
            for tap in taps:
                if tap.process.returncode is None:
                    tap.kill()
    await runner.cleanup()


def states():
    with closing(Store()) as store:
        return [row.state for each in store.session_ids() for row in store.session(each).rows()]


def finished():
    with closing(Store()) as store:
        return sum(row.totals.timed for row in store.sessions())


def test_kill_9_keeps_the_finished_turns_and_the_call_in_flight_reads_as_aborted():
    async def scenario():
        async with running() as (_, tap):
            for number in range(3):
                await tap.call(f"turn {number}")
            in_flight = asyncio.create_task(tap.call("hold"))
            await until(lambda: len(states()) == 4 and Store().turn("last:4").live_reply())
            tap.kill()
            with pytest.raises(aiohttp.ClientError):
                await in_flight
            await until(lambda: not Store().sessions()[0].running)

    uvloop.run(scenario())
    assert states() == ["complete"] * 3 + ["aborted"]
    assert Store().turn("last:4").live_reply()[0].text.startswith("Hello,")


@pytest.mark.parametrize("seed", range(3))
def test_kill_9_in_the_thick_of_writing_leaves_a_whole_store(seed):
    async def scenario():
        async with running() as (_, tap):

            async def talk():
                for number in range(10**6):
                    await tap.call(f"turn {number}")

            talking = asyncio.create_task(talk())
            await until(finished)
            await asyncio.sleep(random.Random(seed).random() / 4)
            seen = finished()
            tap.kill()
            await asyncio.gather(talking, return_exceptions=True)
            await until(lambda: not Store().sessions()[0].running)
            return seen

    seen = uvloop.run(scenario())
    turns = list(Store().session("last").turns())
    assert [turn.request_body for turn in turns] == [_body(f"turn {n}") for n in range(len(turns))]
    assert {turn.row.state for turn in turns[:seen]} == {"complete"}


def test_a_killed_recorder_is_replaced_in_the_same_session_and_the_gap_is_reported():
    async def scenario():
        async with running() as (provider, tap):
            in_flight = asyncio.create_task(tap.call("hold"))
            await until(states)
            recorder = tap.recorder
            recorder.kill()
            await until(lambda: not Store().sessions()[0].running)
            provider.release.set()
            await in_flight
            await tap.call("hold", "Hello, world ", "after")
            return await tap.stop()

    assert "the recorder died once" in uvloop.run(scenario())
    assert (states(), len(Store().sessions())) == (["aborted", "complete"], 1)
    assert Store().turn("last:2").row.parent == 1


def test_a_new_recorder_knows_the_secrets_that_the_dead_one_learnt():
    async def scenario():
        async with running() as (_, tap):
            await tap.call("DB_PASSWORD=" + "hunter22x")
            await until(finished)
            tap.recorder.kill()
            await until(lambda: not Store().sessions()[0].running)
            await tap.call("try hunter22x")
            await tap.stop()

    uvloop.run(scenario())
    assert b"try [masked:env-secret:" in Store().turn("last:2").request_body


def test_a_stalled_recorder_delays_no_call_and_then_catches_up():
    async def scenario():
        async with running() as (_, tap):
            await tap.call("before")
            await until(finished)
            tap.recorder.send_signal(signal.SIGSTOP)
            for number in range(50):
                await tap.call(f"{number} " * 50_000)
            tap.recorder.send_signal(signal.SIGCONT)
            await tap.stop()

    uvloop.run(scenario())
    assert states() == ["complete"] * 51


def test_500_streams_at_once_are_all_answered_and_all_recorded():
    async def scenario():
        async with running() as (provider, tap):
            calls = [asyncio.create_task(tap.call("hold", "ok", f"{n}")) for n in range(500)]
            await until(lambda: provider.held == 500)
            provider.release.set()
            await asyncio.gather(*calls)
            await tap.stop()

    uvloop.run(scenario())
    assert states() == ["complete"] * 500


def test_20_processes_write_one_store_while_it_is_read_and_pruned():
    def read_and_prune():
        with Planter(started=1) as old:
            old.call(asking("long ago"), saying("ok"))
        with closing(Store()) as store:
            assert all(hit.turn.request_json for hit in search(store, "turn 9"))
            assert pruning.delete(store, [row.id for row in store.sessions()]) == [old.id]

    async def scenario():
        async with running(20) as (_, *taps):

            async def talk(tap):
                for number in range(30):
                    await tap.call(f"turn {number}")
                    await asyncio.sleep(0.03)

            talking = asyncio.gather(*map(talk, taps))
            while not talking.done():
                await asyncio.to_thread(read_and_prune)
            await talking
            return await asyncio.gather(*(tap.stop() for tap in taps))

    assert all("recorded 30 turns" in said for said in uvloop.run(scenario()))
    store = Store()
    assert [check(store.session(each))[1:] for each in store.session_ids()] == [(30, [], [])] * 20
    assert len(list(search(store, "turn 29"))) == 20


def test_a_request_of_100_megabytes_passes_and_is_recorded():
    def image():
        data = base64.b64encode(os.urandom(3_750_000)).decode()
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": "image/png", "data": data},
        }

    messages = [[image()] for _ in range(21)]

    async def scenario():
        async with running() as (_, tap):
            await tap.call(*messages)
            await tap.stop()

    uvloop.run(scenario())
    turn = Store().turn("last:1")
    assert turn.request_body == _body(*messages)
    assert (turn.row.state, turn.lacks) == ("complete", [])


@pytest.mark.timeout(400)
def test_20000_calls_leave_memory_and_descriptors_flat():
    async def scenario():
        async with running() as (_, tap):

            async def after(first, last):
                for start in range(first, last, 1000):
                    for batch in range(start, start + 1000, 10):
                        await asyncio.gather(*(tap.call(f"{batch} {n}") for n in range(10)))
                    await until(lambda start=start: finished() == start + 1000)
                processes = tap.process, tap.recorder
                return [(each.memory_info().rss, each.num_fds()) for each in processes]

            return await after(0, 12_000), await after(12_000, 20_000)

    for (memory, descriptors), (memory_later, descriptors_later) in zip(
        *uvloop.run(scenario()), strict=True
    ):
        assert memory_later - memory < 4 * 2**20
        assert descriptors_later <= descriptors + 2
