import asyncio
import signal

import orjson
import psutil

from tapd.net import tee as tee_module
from tapd.record import supervisor
from tapd.store.history import Store
from tapd.store.home import new_session_id
from tapd.wire.tee import Kind
from tests.support.recording import asking
from tests.support.waiting import wait_for


def test_a_recorder_that_is_slow_is_waited_for(home, monkeypatch):
    monkeypatch.setattr(tee_module, "CLOSE_PATIENCE", 0.05)
    monkeypatch.setattr(supervisor, "_PATIENCE", 0.05)
    recorder = supervisor.Recorder(home, new_session_id(), {})
    asked = []
    monkeypatch.setattr(recorder, "is_at_work", lambda: not asked.append(True))

    async def send():
        tee = tee_module.Tee(recorder.start)
        for _ in range(3):
            call = tee.begin("http://a", b"POST /v1/messages HTTP/1.1\r\n\r\n")
            tee.send(Kind.REQUEST_DATA, call, orjson.dumps(asking(*["hello"] * 20_000)))
            tee.send(Kind.REQUEST_END, call)
        await tee.close(recorder.is_at_work)
        return tee.problems()

    assert asyncio.run(send()) + recorder.finish() == []
    assert (Store().sessions()[0].totals.turns, bool(asked)) == (3, True)


def test_a_recorder_is_at_work_while_it_uses_the_processor_and_not_when_stopped(home, monkeypatch):
    monkeypatch.setattr(supervisor, "_PATIENCE", 0.2)
    recorder = supervisor.Recorder(home, new_session_id(), {})
    with recorder.start():
        [process] = [each for each in psutil.Process().children() if str(home) in each.cmdline()]
        wait_for(lambda: sum(process.cpu_times()[:2]))
        assert recorder.is_at_work()
        process.send_signal(signal.SIGSTOP)
    try:
        assert "is stuck" in recorder.finish()[0]
    finally:
        process.kill()
        recorder.finish()
